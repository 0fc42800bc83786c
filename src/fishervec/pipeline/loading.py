"""Reading a saved model."""

import os
from pathlib import Path
from typing import Any

from fishervec.pipeline.classifier import ImageClassifier
from fishervec.pipeline.components import CLASSIFIERS, DESCRIPTORS, ENCODERS, OTHERS
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.storage.model_file import read_model

_TYPES = (ImageClassifier, ImageEncoder, *DESCRIPTORS, *ENCODERS, *CLASSIFIERS, *OTHERS)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator written by ``save`` or ``fishervec train``. Nothing in the file is run."""
    return read_model(Path(path), {kind.__name__: kind for kind in _TYPES})
