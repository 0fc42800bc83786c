"""From images to signatures, through all of a recipe's channels."""

import copy
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_kind, check_whole
from fishervec.data.images import ImageLike, as_images, check_pixels
from fishervec.data.levels import DEPTHS
from fishervec.data.reader import ImageReader, Notes, Rows, leave_out, raising
from fishervec.descriptors.base import Descriptor, Member
from fishervec.descriptors.batching import map_images
from fishervec.descriptors.layout import POSITION_SIZE
from fishervec.descriptors.sets import DescriptorSet, Sets, concatenate
from fishervec.encoders.base import MAX_SIGNATURE, SetEncoder
from fishervec.errors import InputError, UnreadableImagesError, logger, naming
from fishervec.execution import map_ordered
from fishervec.kernels.compiler import Floats
from fishervec.pipeline.recipe import MAX_CHANNELS, Channels, RecipeLike, read_recipe
from fishervec.storage.component import Component, RandomState, make_rng

# The images that vocabularies are learnt from are decoded once, and held for all channels.
_SAMPLE_PIXELS = 20_000_000
_SAMPLE_IMAGES = (20, 1000)


class ImageEncoder(TransformerMixin, Component):
    """Turn each image into one signature: those of the recipe's channels, side by side.

    Parameters
    ----------
    recipe : str, path or dict
        The name of a built-in recipe, a TOML file, or the contents of one.
    random_state : int, optional
    n_jobs : int, optional
        Threads; -1 is all cores. The result does not depend on it.

    Attributes
    ----------
    descriptors_, encoders_ : dict
        Each channel's parts, by its name. Grey images leave out the colour channels.
    columns_ : dict of slice
        Where each channel lies in a signature.
    depth_ : int or None
        The bits that the training images fill, if they have over 8. Dimmer ones keep that scale.
    n_features_out_ : int
    """

    _learnt = ("pixels_", "depth_", "descriptors_", "encoders_")

    def __init__(
        self,
        recipe: RecipeLike = "default",
        *,
        random_state: RandomState = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.recipe = recipe
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, images: Iterable[ImageLike], y: object = None) -> Self:
        """Learn each channel's filters, projection and density from a sample of the images."""
        return self.learn(images)

    def learn(self, images: Iterable[ImageLike], skipping: bool = False) -> Self:
        """With ``skipping``, unreadable images are passed over in silence."""
        recipe, rng = read_recipe(self.recipe), make_rng(self.random_state)
        noting = ImageReader(images, recipe.pixels, noting=True)
        sample = noting.take(_choose_sample(noting, rng)).held(self.n_jobs, skipping)
        sample.depth, in_color = _depth_and_color(sample.notes)
        if len(set(sample.notes.depths.tolist()) - {0}) > 1:
            sample = sample.held(self.n_jobs)
        whole = ImageReader(noting.images, recipe.pixels, sample.depth)
        if skipping and any(getattr(own, "passes", 0) for _, own in recipe.channels.values()):
            faults = whole.find_unreadable(self.n_jobs)
            whole = whole.take(leave_out(faults, len(whole), allowed=True, quietly=True))
        descriptors: dict[str, Descriptor] = {}
        for name, (descriptor, encoder) in recipe.channels.items():
            seed = int(rng.integers(2**31))
            for part in (descriptor, encoder):
                given = {"random_state": seed, "n_jobs": self.n_jobs}
                part.set_params(**{key: own for key, own in given.items() if hasattr(part, key)})
            if in_color or not descriptor.uses_color:
                with naming(f"channel {name}"):
                    descriptors[name] = descriptor.fit(sample)
        _check_any_left(descriptors)
        encoders: dict[str, SetEncoder[Any]] = {}
        for name, sets in _describe_sample(descriptors, sample, self.n_jobs).items():
            with naming(f"channel {name}"):
                encoders[name] = recipe.channels[name][1].learn(
                    sets, descriptors[name].transform(whole)
                )
        self.pixels_, self.descriptors_, self.encoders_ = recipe.pixels, descriptors, encoders
        self.depth_: int | None = sample.depth
        self._prepare()
        return self

    def fit_transform(self, images: Iterable[ImageLike], y: object = None) -> Floats:
        """Fit, then transform."""
        images = as_images(images)  # an iterator can be read only once
        return self.fit(images).transform(images)

    def transform(self, images: Iterable[ImageLike]) -> Floats:
        """Return one float32 signature for each image, as the rows of a matrix."""
        check_is_fitted(self)
        return self.encode_all(self.reader(images))

    def reader(self, images: Iterable[ImageLike], **options: bool) -> ImageReader:
        return ImageReader(images, self.pixels_, self.depth_, **options)

    def encode_all(self, images: ImageReader) -> Floats:
        signatures = np.empty((len(images), self.n_features_out_), np.float32)
        for row, signature in enumerate(raising(self.encode_each(images))):
            signatures[row] = signature
        return signatures

    def encode_each(
        self, images: ImageReader, rows: Rows | None = None
    ) -> Iterator[Floats | UnreadableImagesError]:
        descriptors = self.descriptors_.values()
        return map_images(self.encode, images, descriptors, self.n_jobs, "Encoding", rows=rows)

    def encode_readable(
        self, images: ImageReader, rows: NDArray[np.intp], faults: dict[int, str]
    ) -> Iterator[tuple[int, Floats]]:
        """Yield rows with their signatures. What is wrong with the others goes into ``faults``."""
        for result, row in zip(self.encode_each(images, rows), rows.tolist(), strict=True):
            if isinstance(result, UnreadableImagesError):
                faults[row] = str(result)
            else:
                yield row, result

    def encode(self, image: Member, channels: Iterable[str] | None = None) -> Floats:
        """Return a signature, or some of its channels with zeros for the others."""
        out = np.zeros(self.n_features_out_, np.float32)
        for name in self.columns_ if channels is None else channels:
            blocks = self.descriptors_[name].blocks(image)
            self.encoders_[name].encode(blocks, out[self.columns_[name]])
        return out

    def channels(self) -> Channels:
        return {name: (self.descriptors_[name], own) for name, own in self.encoders_.items()}

    def follows(self, recipe: RecipeLike) -> bool:
        """Whether the recipe has these channels, and at most colour ones besides."""
        wanted = read_recipe(recipe)
        channels = {
            name: parts
            for name, parts in wanted.channels.items()
            if name in self.encoders_ or not parts[0].uses_color
        }
        return replace(wanted, channels=channels).encodes_like(self.pixels_, self.channels())

    def on_threads(self, n_jobs: int | None) -> Self:
        return copy.deepcopy(self).set_params(n_jobs=n_jobs)

    def copy_for(self, images: ImageReader, seed: int, n_jobs: int | None) -> Self:
        """Return a fitted copy for other images. If they are grey, it has no colour channels."""
        encoder = self.on_threads(n_jobs)
        chosen = _choose_sample(images, make_rng(seed))
        unread = [index for index in chosen if not images.noted[index]]
        deque(map_ordered(images.__getitem__, unread, n_jobs, "Reading"), maxlen=0)
        encoder.depth_, in_color = _depth_and_color(images.notes.take(chosen))
        if in_color:
            self.warn_if_color_blind()
        else:
            for name, descriptor in self.descriptors_.items():
                if descriptor.uses_color:
                    del encoder.descriptors_[name], encoder.encoders_[name]
        _check_any_left(encoder.descriptors_)
        encoder._prepare()
        return encoder

    def warn_if_color_blind(self) -> None:
        if not any(part.sees_color for part in self.descriptors_.values()):
            logger.warning("The vocabulary has no colour channel, so colour will not be used")

    def picture(self, images: Iterable[ImageLike]) -> Image.Image:
        """Draw each channel's words as the patches of these images that they like best."""
        from fishervec.report.words import draw_words

        check_is_fitted(self)
        return draw_words(self.channels(), self.reader(images), self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _prepare(self) -> None:
        check_pixels(self.pixels_)
        if self.depth_ is not None:
            check_whole("the images' depth", self.depth_, DEPTHS[0], DEPTHS[-1])
        if not self.encoders_ or list(self.encoders_) != list(self.descriptors_):
            raise InputError("each channel needs one descriptor and one encoder")
        check_whole("the number of channels", len(self.encoders_), 1, MAX_CHANNELS)
        for name, descriptor in self.descriptors_.items():
            check_kind("a channel's descriptor", descriptor, Descriptor)
            check_kind("a channel's encoder", self.encoders_[name], SetEncoder)
            self.encoders_[name].check_inputs(descriptor.dimension, POSITION_SIZE)
        sizes = {name: encoder.n_features_out_ for name, encoder in self.encoders_.items()}
        self.columns_, self.n_features_out_ = side_by_side(sizes)


def side_by_side(sizes: Mapping[str, int]) -> tuple[dict[str, slice], int]:
    """Return where each channel lies in a signature, and the signature's length."""
    columns, end = {}, 0
    for name, size in sizes.items():
        columns[name], end = slice(end, end + size), end + size
    check_whole("the length of a signature", end, 1, MAX_SIGNATURE)
    return columns, end


def _describe_sample(
    descriptors: Mapping[str, Descriptor], sample: ImageReader, n_jobs: int | None
) -> dict[str, Sets]:
    """A network's tokens are dear and few, so they are computed once for all channels, and held."""
    dear = {name: own for name, own in descriptors.items() if own.is_dear}

    def describe(image: Member) -> list[DescriptorSet]:
        return [concatenate(list(own.blocks(image))) for own in dear.values()]

    rows = (
        raising(map_images(describe, sample, dear.values(), n_jobs, "Describing")) if dear else ()
    )
    held = dict(zip(dear, zip(*rows, strict=True), strict=True))
    return {name: held.get(name) or own.transform(sample) for name, own in descriptors.items()}


def _choose_sample(images: ImageReader, rng: np.random.Generator) -> list[int]:
    if not len(images):
        raise InputError("there are no images to learn from")
    count = np.clip(_SAMPLE_PIXELS // images.pixels, *_SAMPLE_IMAGES)
    return sorted(rng.permutation(len(images))[:count].tolist())


def _depth_and_color(sample: Notes) -> tuple[int | None, bool]:
    """Return the depth that holds all of the images, and whether any has colour."""
    return int(sample.depths.max()) or None, bool(sample.colored.any())


def _check_any_left(channels: Collection[str]) -> None:
    if not channels:
        raise InputError("the images are grey, and the recipe has only colour channels")
