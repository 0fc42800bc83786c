"""Reading a saved model."""

import os
from pathlib import Path

from fishervec.errors import InputError
from fishervec.pipeline.classifier import ImageClassifier
from fishervec.pipeline.components import CLASSIFIERS, DESCRIPTORS, ENCODERS, INNER_PARTS
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.storage.model_file import read_model

_TYPES = (ImageClassifier, ImageEncoder, *DESCRIPTORS, *ENCODERS, *CLASSIFIERS, *INNER_PARTS)


def load(path: str | os.PathLike[str]) -> ImageClassifier | ImageEncoder:
    """Read a model written by ``save`` or ``fishervec train``. Nothing in the file is run."""
    model = read_model(Path(path), {kind.__name__: kind for kind in _TYPES})
    if not isinstance(model, ImageClassifier | ImageEncoder):
        raise InputError(f"{path}: holds a {type(model).__name__}, which is only part of a model")
    return model
