"""Fisher vectors for images and for any sets of local descriptors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.6.0"

if TYPE_CHECKING:
    from fishervec.classifiers.boosting import SharedBoosting as SharedBoosting
    from fishervec.cluster import on_cluster as on_cluster
    from fishervec.data.datasets import read_dataset as read_dataset
    from fishervec.data.images import read_image as read_image
    from fishervec.data.labels import Tags as Tags
    from fishervec.densities.gaussian import GaussianVocabulary as GaussianVocabulary
    from fishervec.densities.logspline import Logspline as Logspline
    from fishervec.descriptors.color import ColorStatistics as ColorStatistics
    from fishervec.descriptors.deep import DeepTokens as DeepTokens
    from fishervec.descriptors.filters import IcaFilters as IcaFilters
    from fishervec.descriptors.patches import PixelPatches as PixelPatches
    from fishervec.descriptors.sets import DescriptorSet as DescriptorSet
    from fishervec.descriptors.sift import DenseSift as DenseSift
    from fishervec.encoders.fisher import FisherVector as FisherVector
    from fishervec.encoders.per_class import PerClassEncoder as PerClassEncoder
    from fishervec.encoders.spline import SplineFisherVector as SplineFisherVector
    from fishervec.encoders.vlad import Vlad as Vlad
    from fishervec.encoders.words import BagOfWords as BagOfWords
    from fishervec.encoders.words import LogLikelihood as LogLikelihood
    from fishervec.errors import ClusterError as ClusterError
    from fishervec.errors import InputError as InputError
    from fishervec.pipeline.classifier import ImageClassifier as ImageClassifier
    from fishervec.pipeline.collection import encode as encode
    from fishervec.pipeline.encoder import ImageEncoder as ImageEncoder
    from fishervec.pipeline.index import ImageIndex as ImageIndex
    from fishervec.pipeline.loading import load as load

# Imported on first use: Numba and scikit-learn take a second, which `--help` should not pay.
_MODULES = {
    "BagOfWords": "encoders.words",
    "ClusterError": "errors",
    "ColorStatistics": "descriptors.color",
    "DeepTokens": "descriptors.deep",
    "DenseSift": "descriptors.sift",
    "DescriptorSet": "descriptors.sets",
    "FisherVector": "encoders.fisher",
    "GaussianVocabulary": "densities.gaussian",
    "IcaFilters": "descriptors.filters",
    "ImageClassifier": "pipeline.classifier",
    "ImageEncoder": "pipeline.encoder",
    "ImageIndex": "pipeline.index",
    "InputError": "errors",
    "LogLikelihood": "encoders.words",
    "Logspline": "densities.logspline",
    "PerClassEncoder": "encoders.per_class",
    "PixelPatches": "descriptors.patches",
    "SharedBoosting": "classifiers.boosting",
    "SplineFisherVector": "encoders.spline",
    "Tags": "data.labels",
    "Vlad": "encoders.vlad",
    "encode": "pipeline.collection",
    "load": "pipeline.loading",
    "on_cluster": "cluster",
    "read_dataset": "data.datasets",
    "read_image": "data.images",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
