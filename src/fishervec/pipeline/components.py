"""The parts that recipes and model files may name."""

from typing import Any

from fishervec.classifiers.boosting import SharedBoosting
from fishervec.classifiers.linear import MapDecoder
from fishervec.classifiers.logistic import SparseLogisticRegression
from fishervec.classifiers.svm import LinearSvm
from fishervec.densities.gaussian import Codebook, GaussianVocabulary
from fishervec.densities.logspline import Logspline
from fishervec.descriptors.base import Descriptor
from fishervec.descriptors.ica import Ica
from fishervec.descriptors.projection import Pca
from fishervec.encoders.base import SetEncoder
from fishervec.encoders.per_class import PerClassEncoder
from fishervec.exports import public_subclasses

Kinds = tuple[type[Any], ...]

DESCRIPTORS: Kinds = public_subclasses(Descriptor, "fishervec.descriptors")
ENCODERS: Kinds = public_subclasses(SetEncoder, "fishervec.encoders")
CLASSIFIERS: Kinds = (LinearSvm, SparseLogisticRegression, MapDecoder, SharedBoosting)
OTHERS: Kinds = (GaussianVocabulary, Codebook, Logspline, Pca, Ica, PerClassEncoder)
