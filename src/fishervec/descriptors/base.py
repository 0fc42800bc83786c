"""What all descriptors of images share: laziness, and images that are described together."""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fishervec.data.images import ImageLike, as_images, check_pixels, read_image
from fishervec.data.parts import Part
from fishervec.data.raster import Pixels
from fishervec.data.reader import ImageReader
from fishervec.descriptors.layout import POSITION_SIZE
from fishervec.descriptors.sets import DescriptorSet, LazySets, Opener, concatenate
from fishervec.storage.component import Component


@dataclass(eq=False)
class Batch:
    """Images from `read_image`, and the work on them that channels can share."""

    images: Sequence[Pixels]
    n_jobs: int | None = 1
    shared: dict[Any, Any] = field(default_factory=dict)

    def __iter__(self) -> Iterator["Member"]:
        return (Member(self, number) for number in range(len(self.images)))


class Member(NamedTuple):
    """One image of a batch."""

    batch: Batch
    number: int

    @classmethod
    def alone(cls, image: Pixels, n_jobs: int | None = 1) -> Self:
        return cls(Batch([image], n_jobs), 0)

    @property
    def image(self) -> Pixels:
        return self.batch.images[self.number]


class Descriptor(TransformerMixin, Component, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """From an image to a set of local descriptors with positions."""

    uses_color: ClassVar[bool] = False  # so much that it is left out for grey images
    is_dear: ClassVar[bool] = False  # to compute, against the memory that its sets take
    batch_size = 1  # images that are best described together
    pixels: int | None = None  # that an image is brought to first

    @property
    def sees_color(self) -> bool:
        """Whether colour changes its values. It may still serve grey images."""
        return self.uses_color

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of values in one descriptor."""

    @abstractmethod
    def _sized_blocks(self, member: Member) -> Iterator[DescriptorSet]:
        """Yield the descriptors of an image that already has its size, in bounded pieces."""

    def fit(self, images: Iterable[ImageLike], y: object = None) -> Self:
        """Check the settings. There is nothing to learn."""
        self._check_settings()
        return self

    def fit_transform(self, images: Iterable[ImageLike], y: object = None) -> LazySets:
        """Fit, then transform."""
        images = as_images(images)  # an iterator can be read only once
        return self.fit(images).transform(images)

    def transform(self, images: Iterable[ImageLike]) -> LazySets:
        """Return one `DescriptorSet` for each image, computed only when it is read."""
        return _DescribedImages(self._frozen(), as_images(images))

    def describe(self, image: ImageLike) -> DescriptorSet:
        """Return all descriptors of one image: scale by scale, each in reading order."""
        return self._frozen()._describe(image)

    def blocks(self, member: Member) -> Iterator[DescriptorSet]:
        """Yield the same descriptors in pieces of bounded size."""
        if self.pixels is None:
            return self._sized_blocks(member)
        batch, key = member.batch, ("resized", self.pixels)
        if key not in batch.shared:
            batch.shared[key] = Batch(
                [read_image(own, self.pixels) for own in batch.images], batch.n_jobs
            )
        return self._sized_blocks(Member(batch.shared[key], member.number))

    def _frozen(self) -> Self:
        """Return a checked copy, which later changes to the settings do not reach."""
        self._check_settings()
        check_is_fitted(self)
        return copy.deepcopy(self)  # which also prepares it for its present settings

    def _describe(self, image: ImageLike) -> DescriptorSet:
        return self._join(self._blocks_of([image])[0])

    def _blocks_of(self, images: Sequence[ImageLike]) -> list[Iterator[DescriptorSet]]:
        batch = Batch([read_image(own, self.pixels) for own in images], getattr(self, "n_jobs", 1))
        return list(map(self._sized_blocks, batch))

    def _join(self, blocks: Iterable[DescriptorSet]) -> DescriptorSet:
        if len(parts := list(blocks)):
            return parts[0] if len(parts) == 1 else concatenate(parts)
        return DescriptorSet(
            *(np.empty((0, size), np.float32) for size in (self.dimension, POSITION_SIZE))
        )

    def _check_settings(self) -> None:
        if self.pixels is not None:
            check_pixels(self.pixels)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.requires_fit = False, bool(self._learnt)
        return tags


class _DescribedImages(LazySets):
    def __init__(self, descriptor: Descriptor, images: Sequence[ImageLike]) -> None:
        self._descriptor, self._images = descriptor, images
        self.batch_size = int(descriptor.batch_size)

    def __len__(self) -> int:
        return len(self._images)

    @property
    def shape(self) -> tuple[int]:
        """With this, scikit-learn takes a fold by indexing, and does not compute all its sets."""
        return (len(self),)

    def __getitem__(self, index: Any) -> Any:
        index = index[0] if isinstance(index, tuple) else index
        if not isinstance(index, slice) and not np.ndim(index):
            return self._descriptor._describe(self._images[index])
        return _DescribedImages(self._descriptor, list(self.sources(np.arange(len(self))[index])))

    def __iter__(self) -> Iterator[DescriptorSet]:
        if self.batch_size == 1:
            yield from map(self.__getitem__, range(len(self)))
            return
        for start in range(0, len(self), self.batch_size):
            indices = range(len(self))[start : start + self.batch_size]
            yield from map(self._descriptor._join, self.blocks(indices))

    def sources(self, indices: Any) -> Sequence[ImageLike]:
        images = self._images
        return images.take(indices) if isinstance(images, ImageReader) else Part(images, indices)

    @property
    def opener(self) -> Opener:
        return self._descriptor._blocks_of
