"""The parts that recipes and model files may name. A new part gets one entry here."""

from fishervec.classifiers.boosting import SharedBoosting
from fishervec.classifiers.linear import MapDecoder
from fishervec.classifiers.logistic import SparseLogisticRegression
from fishervec.classifiers.svm import LinearSvm
from fishervec.densities.gaussian import Codebook, GaussianVocabulary
from fishervec.densities.logspline import Logspline
from fishervec.descriptors.color import ColorStatistics
from fishervec.descriptors.deep import DeepTokens
from fishervec.descriptors.filters import IcaFilters
from fishervec.descriptors.ica import Ica
from fishervec.descriptors.patches import PixelPatches
from fishervec.descriptors.projection import Pca
from fishervec.descriptors.sift import DenseSift
from fishervec.encoders.fisher import FisherVector
from fishervec.encoders.per_class import PerClassEncoder
from fishervec.encoders.spline import SplineFisherVector
from fishervec.encoders.vlad import Vlad
from fishervec.encoders.words import BagOfWords, LogLikelihood

DESCRIPTORS = (DenseSift, PixelPatches, ColorStatistics, IcaFilters, DeepTokens)
ENCODERS = (FisherVector, Vlad, BagOfWords, LogLikelihood, SplineFisherVector)
CLASSIFIERS = (LinearSvm, SparseLogisticRegression, MapDecoder, SharedBoosting)
OTHERS = (GaussianVocabulary, Codebook, Logspline, Pca, Ica, PerClassEncoder)
