"""Reading a saved model."""

import os
from pathlib import Path
from typing import Any

from fishervec.pipeline.classifier import ImageClassifier
from fishervec.pipeline.components import CLASSIFIERS, DESCRIPTORS, ENCODERS, OTHERS
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.pipeline.index import ImageIndex
from fishervec.search.catalog import Catalog
from fishervec.search.compression import Compressor
from fishervec.search.neighbours import Lists
from fishervec.storage.model_file import read_model

_INDEX = (ImageIndex, Catalog, Compressor, Lists)
_TYPES = (ImageClassifier, ImageEncoder, *_INDEX, *DESCRIPTORS, *ENCODERS, *CLASSIFIERS, *OTHERS)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator written by ``save`` or by a command. Nothing in the file is run."""
    return read_model(Path(path), {kind.__name__: kind for kind in _TYPES})
