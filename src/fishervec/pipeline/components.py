"""The parts that recipes and model files may name. A new part gets one entry here."""

from fishervec.classifiers.boosting import SharedBoosting
from fishervec.classifiers.linear import MapDecoder
from fishervec.classifiers.logistic import SparseLogisticRegression
from fishervec.classifiers.svm import LinearSvm
from fishervec.densities.gaussian import GaussianVocabulary
from fishervec.descriptors.color import ColorStatistics
from fishervec.descriptors.filters import IcaFilters
from fishervec.descriptors.ica import Ica
from fishervec.descriptors.patches import PixelPatches
from fishervec.descriptors.projection import Pca
from fishervec.descriptors.sift import DenseSift
from fishervec.encoders.fisher import FisherVector
from fishervec.encoders.spline import SplineFisherVector
from fishervec.encoders.words import BagOfWords, LogLikelihood

DESCRIPTORS = (DenseSift, PixelPatches, ColorStatistics, IcaFilters)
ENCODERS = (FisherVector, BagOfWords, LogLikelihood, SplineFisherVector)
CLASSIFIERS = (LinearSvm, SparseLogisticRegression, MapDecoder, SharedBoosting)
INNER_PARTS = (GaussianVocabulary, Pca, Ica)
