"""The parts that recipes and model files may name. A new part gets one entry here."""

from fishervec.classifiers.svm import LinearSvm
from fishervec.densities.gaussian import GaussianVocabulary
from fishervec.descriptors.color import ColorStatistics
from fishervec.descriptors.patches import PixelPatches
from fishervec.descriptors.sift import DenseSift
from fishervec.encoders.fisher import FisherVector
from fishervec.encoders.projection import Pca

DESCRIPTORS = (DenseSift, PixelPatches, ColorStatistics)
ENCODERS = (FisherVector,)
CLASSIFIERS = (LinearSvm,)
INNER_PARTS = (GaussianVocabulary, Pca)
