"""The parts that recipes and model files may name. A new part gets one entry here."""

from fishervec.classifiers.linear import MapDecoder
from fishervec.classifiers.logistic import SparseLogisticRegression
from fishervec.classifiers.svm import LinearSvm
from fishervec.densities.gaussian import GaussianVocabulary
from fishervec.descriptors.color import ColorStatistics
from fishervec.descriptors.patches import PixelPatches
from fishervec.descriptors.sift import DenseSift
from fishervec.encoders.fisher import FisherVector
from fishervec.encoders.projection import Pca
from fishervec.encoders.words import BagOfWords, LogLikelihood

DESCRIPTORS = (DenseSift, PixelPatches, ColorStatistics)
ENCODERS = (FisherVector, BagOfWords, LogLikelihood)
CLASSIFIERS = (LinearSvm, SparseLogisticRegression, MapDecoder)
INNER_PARTS = (GaussianVocabulary, Pca)
