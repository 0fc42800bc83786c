"""Reading a file that must be of one kind."""

from pathlib import Path
from typing import TYPE_CHECKING

import fishervec as fv

if TYPE_CHECKING:
    from fishervec.pipeline.classifier import ImageClassifier
    from fishervec.pipeline.index import ImageIndex


def load_classifier(path: Path, jobs: int) -> "ImageClassifier":
    model = fv.load(path)
    if not isinstance(model, fv.ImageClassifier):
        raise fv.InputError(
            f"{path}: holds a fitted {type(model).__name__}, which labels no images"
        )
    return model.set_params(n_jobs=jobs)


def load_index(path: Path, jobs: int) -> "ImageIndex":
    loaded = fv.load(path)
    if not isinstance(loaded, fv.ImageIndex):
        raise fv.InputError(f"{path}: is a model, not an index; make one with fishervec index")
    return loaded.set_params(n_jobs=jobs)
