"""The patch tokens of a pretrained vision transformer."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from fishervec.checks import check_kind, check_list, check_whole
from fishervec.data.images import ImageLike, to_rgb
from fishervec.data.raster import from_floats
from fishervec.data.resizing import resize
from fishervec.descriptors.base import Batch, Descriptor, Member
from fishervec.descriptors.grid import check_scales
from fishervec.descriptors.layout import Block, Grid, PatchSize, find_positions
from fishervec.descriptors.network import Network, open_network
from fishervec.descriptors.sets import DescriptorSet
from fishervec.errors import InputError

MAX_TOKENS = 16_384  # of one image at one scale: attention takes the square of their number

_MOST_LAYERS = 16


@dataclass(eq=False, repr=False)
class DeepTokens(Descriptor):
    """One token for each patch of an image, from a pretrained network. It needs the extra ``deep``.

    The image keeps its proportions, to the nearest whole patch. Only safetensors weights are read,
    and no code that comes with a model is run.

    Parameters
    ----------
    model : str or path
        A name on the Hugging Face hub, or a folder: DINOv2, DINOv3, ViT, DeiT, CLIP or SigLIP.
    revision : str, optional
        A branch, tag or commit on the hub.
    layers : sequence of int
        Whose tokens are put side by side. 1 is the first block, and -1 the last.
    scales : sequence of float
        The factors by which the image is reduced. Each adds its own tokens.
    pixels : int, optional
        Bring each image to about this many pixels first.
    batch_size : int
        Of this many images, those of one size go through the network together.
    device : str, optional
        A torch device. The default is "cuda" if there is one, or else "cpu". It is not saved.
    n_jobs : int, optional
        Torch's threads; -1 is all cores. They and the batches change the result only by rounding.

    Attributes
    ----------
    digest_ : str
        A hash of the weights. Once fitted, it refuses to work with any others.
    commit_ : str or None
        Where the hub has them, whatever is published under that name later.
    """

    _learnt = ("digest_", "commit_", "width_")
    is_dear = True

    model: str | os.PathLike[str] = "facebook/dinov2-small"
    _: KW_ONLY
    revision: str | None = None
    layers: Sequence[int] = (-1,)
    scales: Sequence[float] = (1,)
    pixels: int | None = None
    batch_size: int = 8
    device: str | None = None
    n_jobs: int | None = -1

    @property
    def sees_color(self) -> bool:
        return True

    @property
    def dimension(self) -> int:
        return self.width_ * len(self.layers)

    def fit(self, images: Iterable[ImageLike] = (), y: object = None) -> Self:
        """Load the network, and note which weights it has. The images are not read."""
        self._check_settings()
        network = self._open(self.revision)
        self.digest_: str = network.digest
        self.commit_: str | None = network.commit
        self.width_: int = network.width
        return self

    def _frozen(self) -> Self:
        # As with the other descriptors, a user need not call `fit`.
        ready = self if self.__sklearn_is_fitted__() else clone(self).fit()
        return Descriptor._frozen(ready)

    def _open(self, revision: str | None) -> Network:
        network = open_network(os.fspath(self.model), revision, self.device)
        for layer in self.layers:
            check_whole("each of layers", layer, -network.depth, network.depth)
        return network

    def _sized_blocks(self, member: Member) -> Iterator[DescriptorSet]:
        batch = member.batch
        if (source := (self.model, self.commit_, self.device)) not in batch.shared:
            batch.shared[source] = self._open(self.commit_)
        if (network := batch.shared[source]).digest != self.digest_:
            raise InputError(
                f"{self.model}: has the weights {network.digest}, and this was fitted with "
                f"{self.digest_}; restore those, or fit again"
            )
        for scale in self.scales:
            if (network, scale) not in batch.shared:
                batch.shared[network, scale] = _run(network, batch, scale)
            if member.number not in batch.shared[network, scale]:
                raise InputError(
                    f"the image has over {MAX_TOKENS:,} tokens; reduce it, as with pixels={224**2}"
                )
            states, row, positions = batch.shared[network, scale][member.number]
            values = np.hstack([network.tokens(states[layer][row]) for layer in self.layers])
            yield DescriptorSet(values, positions)

    def _check_settings(self) -> None:
        super()._check_settings()
        if not isinstance(self.model, os.PathLike):
            check_kind("model", self.model, str)
        check_kind("revision", self.revision or "", str)
        check_list("layers", self.layers, _MOST_LAYERS)
        for layer in self.layers:
            check_whole("each of layers", layer, -1000, 1000)
        check_scales(self.scales)
        check_whole("batch_size", self.batch_size, 1, 4096)

    def _prepare(self) -> None:
        check_kind("the hash of the weights", self.digest_, str)
        check_kind("the commit of the weights", self.commit_ or "", str)
        check_whole("the width of a token", self.width_, 1, 2**16)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


def _run(network: Network, batch: Batch, scale: float) -> dict[int, tuple[Any, int, Any]]:
    """For each image that is not too large: its group's states, its row, and the positions."""
    patch, groups, found = network.patch, defaultdict(list), {}
    for member in batch:
        if math.prod(size := _size(member.image, scale, patch)) <= MAX_TOKENS * patch**2:
            groups[size].append(member)
    for size, members in groups.items():
        states = network.run(
            np.array([_stretch(own.image, *size) for own in members]), batch.n_jobs
        )
        for row, member in enumerate(members):
            reduction = math.sqrt(math.prod(member.image.shape[:2]) / math.prod(size))
            grid = Grid(size[0], size[1], patch, PatchSize(patch, patch, patch), reduction)
            found[member.number] = states, row, find_positions(Block((grid,), 0, grid.rows))
    return found


def _size(image: Any, scale: float, patch: int) -> tuple[int, ...]:
    return tuple(max(round(side / float(scale) / patch), 1) * patch for side in image.shape[:2])


def _stretch(image: Any, height: int, width: int) -> Any:
    resized = resize(from_floats(np.atleast_3d(image)), height, width)
    return to_rgb(resized[..., 0] if image.ndim == 2 else resized)
