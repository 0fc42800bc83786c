"""A decoded image, whose parts become floats only as they are read."""

import functools
import io
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fishervec.data.levels import BYTES, Levels, file_levels

Pixels = NDArray[np.float32]
Reader = Callable[[slice, slice], Pixels]

ALL = slice(None)
ORIENTATION = 0x0112  # the tag, in EXIF and TIFF
STRIP_VALUES = 2**20  # held as floats at one time

_PHOTOMETRIC = 262  # the TIFF tag that is 0 where 0 is white


class Raster(NamedTuple):
    shape: tuple[int, ...]  # height, width, and 1 or 3 bands
    read: Reader  # rows and columns, in [0, 1] and on white
    orientation: object = 1  # as in EXIF; not yet applied
    full_size: tuple[int, int] | None = None  # height and width, if decoded at reduced size
    reduction: int = 1  # and by what factor, which need not divide them
    depth: int | None = None  # the bits of its samples, if they were inferred from their values
    reader_at: Callable[[int], Reader] | None = None  # `read`, had they been more

    def at_depth(self, depth: int | None) -> "Raster":
        """Take it for a dim picture from a camera of this depth, if it can be one."""
        if self.reader_at and self.depth and depth and depth > self.depth:
            return self._replace(read=self.reader_at(depth), depth=depth)
        return self

    def converted(self) -> "Raster":
        """Return one that is quick to read twice, if it is small."""
        if math.prod(self.shape) > STRIP_VALUES:
            return self
        return self._replace(read=from_floats(self.read(ALL, ALL)).read)


def from_floats(pixels: Pixels) -> Raster:
    """``pixels`` is (H, W, 1 or 3), and already in [0, 1]."""
    return Raster(pixels.shape, lambda rows, columns: pixels[rows, columns])


def from_samples(
    samples: NDArray[Any],
    find_levels: Callable[[NDArray[Any]], Levels] = file_levels,
    *,
    inverted: bool = False,
    premultiplied: bool = False,
) -> Raster:
    """``samples`` is grey or RGB, with or without alpha."""
    samples = np.atleast_3d(samples)
    bands = 1 if samples.shape[2] < 3 else 3
    levels = opacity = find_levels(samples[..., :bands])
    # Colours may come with an alpha of another depth.
    if samples.shape[2] > bands and (
        (top := samples[..., bands].max()) == 255 or not top <= levels.white
    ):
        opacity = find_levels(samples[..., bands])

    def reader(own: Levels) -> Reader:
        own = Levels(own.white, own.black) if inverted else own
        return lambda rows, columns: _on_white(samples[rows, columns], own, opacity, premultiplied)

    return Raster(
        (*samples.shape[:2], bands),
        reader(levels),
        depth=levels.depth,
        reader_at=lambda depth: reader(Levels.inferred(depth, signed=levels.black < 0)),
    )


def from_pil(image: Image.Image) -> Raster:
    image.load()  # which turns a TIFF upright
    orientation = read_orientation(image)
    if image.mode.startswith(("I", "F")):  # `convert` would clip these to 8 bits
        samples = np.asarray(image)
        if (clear := image.info.get("transparency")) is not None:
            samples = np.dstack([samples, np.where(samples == clear, 0, 255).astype(samples.dtype)])
        inverted = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == 0
        return from_samples(samples, inverted=inverted)._replace(orientation=orientation)
    is_grey = image.mode in ("1", "L", "LA", "La")
    mode = ("L" if is_grey else "RGB") + "A" * image.has_transparency_data
    profile = image.info.get("icc_profile") if image.mode == "CMYK" else None
    inks = _ink_transform(profile) if profile else None

    def read(rows: slice, columns: slice) -> Pixels:
        top, bottom, _ = rows.indices(image.height)
        left, right, _ = columns.indices(image.width)
        part = image
        if (right - left, bottom - top) != image.size:
            part = image.crop((left, top, right, bottom))
        if part.mode != mode:
            part = inks.apply(part) if inks else part.convert(mode)
        return _on_white(np.atleast_3d(np.asarray(part)), BYTES, BYTES, premultiplied=False)

    return Raster((image.height, image.width, 1 if is_grey else 3), read, orientation)


def read_orientation(image: Image.Image) -> object:
    """Damaged EXIF data count as none, as in any viewer."""
    with suppress(Exception):
        return Image.Image.getexif(image).get(ORIENTATION, 1)  # a PNG's own would decode it
    return 1


def turn_upright(image: Pixels, orientation: object) -> Pixels:
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        image = image[:, ::-1]
    if orientation in (3, 4, 7, 8):
        image = image[::-1]
    return np.ascontiguousarray(image)


def _on_white(
    samples: NDArray[Any], levels: Levels, opacity: Levels, premultiplied: bool
) -> Pixels:
    if samples.shape[2] in (1, 3):
        return levels.to_unit(samples)
    color, alpha = levels.to_unit(samples[..., :-1]), opacity.to_unit(samples[..., -1:])
    return (np.minimum(color, alpha) if premultiplied else color * alpha) + (1 - alpha)


@functools.lru_cache(maxsize=4)
def _ink_transform(profile: bytes) -> Any:
    """What a press's profile says that its inks look like, or None if it cannot be used."""
    from PIL import ImageCms

    with suppress(ImageCms.PyCMSError):
        screen, shared = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE  # between threads
        return ImageCms.buildTransform(io.BytesIO(profile), screen, "CMYK", "RGB", flags=shared)
    return None
