# The public names. `exports.py` reads this file when the package is imported.
# isort: skip_file

# Descriptors and encoders. A line here also lets recipes and model files name one.
from fishervec.descriptors.sift import DenseSift as DenseSift
from fishervec.descriptors.patches import PixelPatches as PixelPatches
from fishervec.descriptors.color import ColorStatistics as ColorStatistics
from fishervec.descriptors.color_patches import ColorPatches as ColorPatches
from fishervec.descriptors.filters import IcaFilters as IcaFilters
from fishervec.descriptors.deep import DeepTokens as DeepTokens

from fishervec.encoders.fisher import FisherVector as FisherVector
from fishervec.encoders.vlad import Vlad as Vlad
from fishervec.encoders.words import BagOfWords as BagOfWords
from fishervec.encoders.words import LogLikelihood as LogLikelihood
from fishervec.encoders.spline import SplineFisherVector as SplineFisherVector

# All else.
from fishervec.classifiers.boosting import SharedBoosting as SharedBoosting
from fishervec.cluster import on_cluster as on_cluster
from fishervec.data.datasets import read_dataset as read_dataset
from fishervec.data.images import read_image as read_image
from fishervec.data.labels import Tags as Tags
from fishervec.densities.gaussian import GaussianVocabulary as GaussianVocabulary
from fishervec.densities.logspline import Logspline as Logspline
from fishervec.descriptors.sets import DescriptorSet as DescriptorSet
from fishervec.encoders.per_class import PerClassEncoder as PerClassEncoder
from fishervec.errors import ClusterError as ClusterError
from fishervec.errors import InputError as InputError
from fishervec.pipeline.classifier import ImageClassifier as ImageClassifier
from fishervec.pipeline.collection import encode as encode
from fishervec.pipeline.encoder import ImageEncoder as ImageEncoder
from fishervec.pipeline.index import ImageIndex as ImageIndex
from fishervec.pipeline.loading import load as load

__version__: str
