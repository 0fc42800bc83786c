"""Reading any image as upright floats in [0, 1], optionally at a given number of pixels."""

import math
import os
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from fishervec.checks import check_whole
from fishervec.errors import InputError, naming
from fishervec.kernels.resample import Taps, cubic_taps, plan_resampling, resample

ImageLike = str | os.PathLike[str] | NDArray[Any] | Image.Image
Pixels = NDArray[np.float32]

# Decoders for photographs only. Pillow would hand EPS files to Ghostscript, which runs them.
SUFFIXES = {
    "AVIF": (".avif",),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "JPEG2000": (".jp2",),
    "PNG": (".png",),
    "PPM": (".ppm", ".pgm", ".pbm", ".pnm"),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
}

_CLOSE_ENOUGH = 1.15  # resampling blurs, so an area within this factor is left alone
_MAX_ASPECT = 32  # a longer image is squeezed, so that patches still fit across it
_STRIP_ROWS, _STRIP_VALUES = 16, 2**20
_OVERSHOOT = 0.5  # how far filters and noise may take floats outside [0, 1]
_TINT = 2.5 / 255  # bands that differ by less are grey, give or take compression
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
    if isinstance(image, str | os.PathLike):
        with naming(os.fspath(image)):
            return _scale(_decode(image, pixels), pixels)
    array = _decode(image, pixels) if isinstance(image, Image.Image) else np.asarray(image)
    return _scale(array, pixels)


def read_nth(images: Sequence[ImageLike], index: int, pixels: int | None) -> Pixels:
    """Read one of several images. An error names its path or, if it has none, its number."""
    image = images[index]
    with nullcontext() if isinstance(image, str | os.PathLike) else naming(f"image {index}"):
        return read_image(image, pixels)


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
    return images if isinstance(images, Sequence | np.ndarray) else list(images)  # type: ignore[return-value]


def check_pixels(pixels: object) -> None:
    check_whole("pixels", pixels, 64, 2**24)


def to_grey(image: Pixels) -> Pixels:
    return image if image.ndim == 2 else image @ _LUMA


def to_rgb(image: Pixels) -> Pixels:
    return image if image.ndim == 3 else np.dstack([image] * 3)


def has_color(image: Pixels) -> bool:
    return image.ndim == 3 and bool(np.abs(image[..., ::2] - image[..., 1:2]).max() > _TINT)


def resize(image: NDArray[Any], height: int, width: int) -> Pixels:
    """Resample an array of any accepted type and bands with an antialiased cubic."""
    down, across = cubic_taps(image.shape[0], height), cubic_taps(image.shape[1], width)
    out = np.empty((height, width, 1 if image.shape[2] < 3 else 3), np.float32)
    # In strips, so that a large photograph is never held as floats.
    strip = max(_STRIP_ROWS, _STRIP_VALUES * height // image.size)
    for top in range(0, height, strip):
        starts, weights = down.starts[top : top + strip], down.weights[top : top + strip]
        rows = _to_pixels(image[starts[0] : starts[-1] + weights.shape[1]])
        plan = plan_resampling([(Taps(starts - starts[0], weights), across)])
        resample(rows, plan, out[top : top + strip].reshape(-1, out.shape[2]))
    return _without_single_band(out)


def _decode(source: str | os.PathLike[str] | Image.Image, pixels: int | None) -> NDArray[Any]:
    try:
        if isinstance(source, Image.Image):  # may still be undecoded
            return _from_pil(source)
        with Image.open(source, formats=list(SUFFIXES)) as image:
            if pixels is not None:
                # JPEG decodes at 1/2, 1/4 or 1/8 size for less. The last halving is left to us.
                width, height = _fit(*image.size, pixels)
                image.draft(None, (2 * width, 2 * height))
            return _from_pil(image)
    except UnidentifiedImageError as error:
        empty = isinstance(source, str | os.PathLike) and not Path(source).stat().st_size
        raise InputError("the file is empty" if empty else "not a readable image") from error
    # Pillow's decoders raise errors of many kinds on damaged files.
    except Exception as error:
        reason = getattr(error, "strerror", None) or f"cannot be decoded ({error})"
        raise InputError(reason) from error


def _from_pil(image: Image.Image) -> NDArray[Any]:
    if image.getexif().get(0x0112, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # `convert` would clip these to 8 bits
        array = np.asarray(image)
        # Pillow opens 16-bit PGM files as 32-bit integers.
        return array.astype(np.uint16) if (image.format, image.mode) == ("PPM", "I") else array
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    mode += "A" * image.has_transparency_data
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _scale(array: NDArray[Any], pixels: int | None) -> Pixels:
    """Go from an array of any accepted type and bands to floats at the wanted size."""
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4 or not array.size:
        raise InputError(
            f"an image must have the shape (height, width) or (height, width, bands), with 1 to 4 "
            f"bands, not {array.shape}"
        )
    size = array.shape[:2] if pixels is None else _fit(array.shape[0], array.shape[1], pixels)
    if size != array.shape[:2]:
        return resize(array, *size)
    return _without_single_band(_to_pixels(array))


def _without_single_band(image: Pixels) -> Pixels:
    return image[..., 0] if image.shape[2] == 1 else image


def _to_pixels(array: NDArray[Any]) -> Pixels:
    """Floats of 1 or 3 bands, on white."""
    floats = _to_unit_range(array)
    if array.shape[2] in (1, 3):
        return floats
    alpha = floats[..., -1:]
    return floats[..., :-1] * alpha + (1 - alpha)


def _to_unit_range(array: NDArray[Any]) -> Pixels:
    if array.dtype.kind == "b":
        return array.astype(np.float32, order="C")
    if array.dtype.kind == "u" and array.itemsize <= 2:
        return np.divide(array, np.iinfo(array.dtype).max, dtype=np.float32, order="C")
    if array.dtype.kind != "f":
        raise InputError(
            f"the range of {array.dtype} pixels is unknown; use uint8, uint16, or floats in [0, 1]"
        )
    low, high = array.min(), array.max()
    if not -_OVERSHOOT <= low <= high <= 1 + _OVERSHOOT:
        raise InputError(f"float pixels must lie in [0, 1], but these go from {low:g} to {high:g}")
    return np.ascontiguousarray(array if low >= 0 and high <= 1 else array.clip(0, 1), np.float32)


def _fit(first: int, second: int, pixels: int) -> tuple[int, int]:
    """The sides of an image of about ``pixels`` with the same proportions."""
    aspect = min(max(first / second, 1 / _MAX_ASPECT), _MAX_ASPECT)
    if aspect == first / second and 1 / _CLOSE_ENOUGH <= first * second / pixels <= _CLOSE_ENOUGH:
        return first, second
    return round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))
