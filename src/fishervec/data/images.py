"""Reading any image as upright floats in [0, 1], optionally at a given number of pixels."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fishervec.checks import as_array, check_whole
from fishervec.data.decoding import decode_file, decode_pil
from fishervec.data.levels import array_levels
from fishervec.data.raster import Pixels, Raster, from_samples, turn_upright
from fishervec.data.resizing import fit_size, resize
from fishervec.errors import InputError, naming

ImageLike = str | os.PathLike[str] | NDArray[Any] | Image.Image

_TINT = 2.5 / 255  # bands that differ by less are grey, give or take compression
_BANDS_ALIKE = 0.5  # in the correlation of their edges
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as in JPEG and Pillow


def read_image(image: ImageLike, pixels: int | None = None) -> Pixels:
    """Return an image as upright float32 in [0, 1], of shape (H, W) or (H, W, 3).

    Parameters
    ----------
    image : path, PIL image or array
        Arrays are (H, W) or (H, W, bands), of uint8, uint16, bool, or floats in [0, 1].
        Transparent parts become white.
    pixels : int, optional
        Enlarge or reduce the image to about this many pixels.
    """
    if pixels is not None:
        check_pixels(pixels)
    return to_pixels(decode(image, pixels), pixels)


def is_path(image: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(image, str | os.PathLike)


def decode(image: ImageLike, pixels: int | None) -> Raster:
    if is_path(image):
        with naming(os.fspath(image)):
            raster = decode_file(image, partial(fit_size, pixels=pixels))
    else:
        raster = decode_pil(image) if isinstance(image, Image.Image) else _from_array(image)
    if not min(raster.shape):
        raise InputError("the image has no pixels")
    return raster


def to_pixels(raster: Raster, pixels: int | None) -> Pixels:
    height, width = raster.full_size or raster.shape[:2]
    resized = resize(raster, *fit_size(height, width, pixels))
    return turn_upright(resized[..., 0] if raster.shape[2] == 1 else resized, raster.orientation)


def as_images(images: Iterable[ImageLike]) -> Sequence[ImageLike]:
    """Return an indexable sequence, refusing one image given in place of several."""
    is_one_array = isinstance(images, np.ndarray) and (
        images.ndim == 2 or (images.ndim == 3 and images.shape[2] in (1, 3, 4))
    )
    if is_one_array or isinstance(images, str | os.PathLike | Image.Image):
        raise InputError(
            "expected a list of images: put a single image in a list, "
            "and read a folder with fishervec.read_dataset"
        )
    if isinstance(images, np.ndarray) and _is_like_bands(images):
        raise InputError(
            "the array looks like one image with its bands first: give "
            "[np.moveaxis(image, 0, -1)], or list(images) if they are three grey images"
        )
    return images if isinstance(images, Sequence | np.ndarray) else list(images)  # type: ignore[return-value]


def as_files_or_pixels(images: Any) -> Sequence[Any]:
    """Return either paths, of which one may be given by itself, or images in memory."""
    found = as_images([images] if is_path(images) else images)
    if isinstance(found, list | tuple) and len(set(map(is_path, found))) > 1:
        raise InputError("give either files and folders, or arrays and PIL images, not both")
    return found


def check_pixels(pixels: object) -> None:
    check_whole("pixels", pixels, 64, 2**24)


def to_grey(image: Pixels) -> Pixels:
    return image if image.ndim == 2 else image @ _LUMA


def to_rgb(image: Pixels) -> Pixels:
    return image if image.ndim == 3 else np.dstack([image] * 3)


def has_color(image: Pixels) -> bool:
    parts = (image[::16, ::16], image) if image.ndim == 3 else ()  # the first mostly settles it
    return any(np.abs(part[..., b] - part[..., 1]).max() > _TINT for part in parts for b in (0, 2))


def _is_like_bands(stack: NDArray[Any]) -> bool:
    """The red, green and blue of a picture are alike, as three pictures seldom are."""
    if stack.ndim != 3 or len(stack) != 3 or stack.dtype.kind not in "uf" or stack[0].size < 3:
        return False
    with np.errstate(all="ignore"):
        edges = np.diff(stack.reshape(3, -1)[:, : 2**20].astype(np.float32))
        return bool(np.corrcoef(edges).min() > _BANDS_ALIKE)


def _from_array(given: object) -> Raster:
    array = as_array("an image", given)
    if array.ndim not in (2, 3) or np.atleast_3d(array).shape[2] > 4 or not array.size:
        is_channels_first = array.ndim == 3 and 1 <= len(array) <= 4
        raise InputError(
            "an image must have the shape (height, width) or (height, width, bands), with 1 to 4 "
            f"bands, not {array.shape}"
            + "; if its bands come first, use np.moveaxis(image, 0, -1)"
            * is_channels_first
        )
    return from_samples(array, array_levels)
