"""A class's score, shared among an image's patches and drawn over it."""

import math
import os
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from fishervec.data.images import to_grey
from fishervec.data.raster import Pixels
from fishervec.descriptors.layout import patch_boxes
from fishervec.encoders.shares import Shares
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.report.pictures import to_picture, write_picture

_FOR, _AGAINST = np.array([[0.95, 0.25, 0.05], [0.05, 0.4, 0.95]], np.float32)
_BLUR = 0.02  # of the image's side
_FULL_COLOR = 99  # the percentile of the evidence at which the colour is strongest
_OPACITY = 0.75
_LEAST_PIXELS = 512 * 512


@dataclass(frozen=True, eq=False)
class Explanation:
    """The shares of all patches and the bias add up to the score.

    Attributes
    ----------
    label, probability
        The class, and what `ImageClassifier.predict_proba` gives it.
    score : float
        Its logit, of which the probability is the softmax or the sigmoid.
    bias : float
        The part of the score that is no patch's.
    positions, shares : dict of arrays of shapes (T, 3) and (T,)
        Each channel's patches, as in `DescriptorSet`. A channel of weight 0 has none.
    image : array
        As the model saw it: upright, and at its own size.
    """

    label: Any
    probability: float
    score: float
    bias: float
    image: Pixels = field(repr=False)
    _channels: dict[str, Shares] = field(repr=False)

    @property
    def positions(self) -> dict[str, Floats]:
        return {name: own.positions for name, own in self._channels.items()}

    @property
    def shares(self) -> dict[str, Doubles]:
        return {name: own.shares for name, own in self._channels.items()}

    @cached_property
    def heatmap(self) -> Doubles:
        """The evidence at each pixel of `image`. It adds up to the score.

        A patch's share is spread over the pixels that it covers. The bias, and the mean share of
        each channel and pyramid cell, are spread over all: they may be large and cancel.
        """
        height, width = self.image.shape[:2]
        corners = np.zeros((height + 1) * (width + 1))
        for channel in self._channels.values():
            left, top, right, bottom = patch_boxes(channel.positions, (height, width))
            density = channel.local / (right - left) / (bottom - top)
            for (rows, down), (columns, across) in product(
                ((top, 1), (bottom, -1)), ((left, 1), (right, -1))
            ):
                corners += np.bincount(
                    rows * (width + 1) + columns, down * across * density, len(corners)
                )
        spread = corners.reshape(height + 1, -1).cumsum(axis=0).cumsum(axis=1)[:-1, :-1]
        return spread + self.score / spread.size

    def picture(self) -> Image.Image:
        """Draw the image in grey, with the evidence for the class in red and against it in blue."""
        heat = gaussian_filter(self.heatmap, _BLUR * math.sqrt(self.heatmap.size))
        heat /= np.percentile(np.abs(heat), _FULL_COLOR) or 1
        cover = _OPACITY * np.abs(heat).clip(max=1)[..., None]
        grey = 0.2 + 0.7 * to_grey(self.image)[..., None]
        colors = np.where(heat[..., None] > 0, _FOR, _AGAINST) * (0.6 + 0.6 * grey)
        picture = to_picture(grey * (1 - cover) + colors * cover)
        zoom = max(math.sqrt(_LEAST_PIXELS / heat.size), 1)
        size = round(picture.width * zoom), round(picture.height * zoom)
        return picture.resize(size, Image.Resampling.BICUBIC)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `picture` as a PNG file."""
        write_picture(Path(path), self.picture())
