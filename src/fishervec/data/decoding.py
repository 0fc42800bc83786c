"""Image files, each through a decoder that keeps all its bits."""

import functools
import io
import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from PIL import Image, ImageFile

from fishervec.data.levels import Levels, file_levels
from fishervec.data.raster import Raster, from_pil, from_samples, read_orientation
from fishervec.errors import InputError
from fishervec.locks import SharedSetting

MAX_PIXELS = 250_000_000

# Decoders for photographs only, by the names of Pillow's plugins. It would hand EPS files to
# Ghostscript, which runs them.
SUFFIXES = {
    "Jpeg": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "Png": (".png",),
    "Tiff": (".tif", ".tiff"),
    "Bmp": (".bmp",),
    "Gif": (".gif",),
    "Ppm": (".ppm", ".pgm", ".pbm", ".pnm"),
    "WebP": (".webp",),
    "Jpeg2K": (".jp2", ".j2k", ".jpx"),
    "Avif": (".avif",),
    "Heif": (".heic", ".heif", ".hif"),
}

Fit = Callable[[int, int], tuple[int, int]]  # from a height and width to those that are wanted

_LIMIT = f"and the limit is {MAX_PIXELS // 10**6} megapixels; reduce it"
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIF_STARTS = (b"ftyphei", b"ftyphev", b"ftypmif", b"ftypmsf")
# Of a JPEG's reduction. With 2, aliasing and rounding take a signature's cosine below 0.99.
_LEFT_TO_CUBIC = 3
_MAX_PIPED = 2**30  # bytes
# Where the bits of a sample are stated: in a PNG file, and from the start of a JPEG 2000 stream.
_PNG_DEPTH, _J2K_DEPTH, _J2K_START = 24, 42, b"\xff\x4f\xff\x51"
_PREFIX = 16  # bytes by which Pillow tells formats apart

# They remark on files that they read well.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def decode_file(path: str | os.PathLike[str], fit: Fit) -> Raster:
    """Decode an image's first frame. A JPEG may come reduced, to suit ``fit``."""
    with _explaining_failure(), Path(path).open("rb") as opened:
        file = opened if opened.seekable() else io.BytesIO(opened.read(_MAX_PIPED))
        start = file.read(_PREFIX)
        if not start:
            raise InputError("the file is empty")
        if start.startswith(_TIFF_STARTS) and (raster := _read_tiff(file)):
            return raster
        image = _open(file, start)
        _check_size(*image.size)
        if raster := _read_deep(image, file):
            return raster
        return _read_reduced(image, fit) if image.format in ("JPEG", "MPO") else from_pil(image)


def decode_pil(image: Image.Image) -> Raster:
    # Threads may be given the same image, and Pillow decodes it from one open file.
    with _explaining_failure(), vars(image).setdefault("_fishervec_lock", threading.Lock()):
        if isinstance(image, ImageFile.ImageFile) and (file := getattr(image, "fp", None)):
            _check_size(*image.size)
            if image.tile and not image.tell():
                is_tiff = image.format == "TIFF"
                if raster := _read_tiff(file) if is_tiff else _read_deep(image, file):
                    return raster
        return from_pil(image)


def starts_like_image(path: Path) -> bool:
    if not (os.access(path, os.R_OK) and path.is_file()):
        return False
    with path.open("rb") as file:
        return any(_openers(file.read(_PREFIX)))


@contextmanager
def _explaining_failure() -> Iterator[None]:
    """Decoders raise errors of many kinds on damaged files."""
    try:
        with _pillow_allowing_our_limit():
            yield
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"has too many pixels, {_LIMIT}") from error
    except MemoryError as error:
        raise InputError("there is not enough memory to decode it") from error
    except Exception as error:
        detail = text if " " in (text := str(error).strip()) else "it is damaged or closed"
        raise InputError(
            getattr(error, "strerror", None) or f"cannot be decoded ({detail})"
        ) from error


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"has {width:,} x {height:,} pixels, {_LIMIT}")


def _raise_pillows_limit() -> Callable[[], None]:
    """Its own warns of a 108-megapixel photograph, and refuses one of 200."""
    before = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = before and max(before, MAX_PIXELS)
    return lambda: setattr(Image, "MAX_IMAGE_PIXELS", before)


_pillow_allowing_our_limit = SharedSetting(_raise_pillows_limit)


@functools.cache
def _plugin(name: str) -> Any:
    """Return what opens a format, and what knows it by its first bytes."""
    if name == "Heif":
        from pillow_heif import HeifImageFile

        return HeifImageFile, lambda start: start[4:11] in _HEIF_STARTS
    import_module(f"PIL.{name}ImagePlugin")
    return Image.OPEN[name.upper().replace("2K", "2000")]


def _openers(start: bytes) -> Iterator[Callable[[IO[bytes]], ImageFile.ImageFile]]:
    return (opener for opener, accepts in map(_plugin, SUFFIXES) if accepts(start) is True)


def _open(file: IO[bytes], start: bytes) -> ImageFile.ImageFile:
    """`Image.open` would hide why it failed, and load every plugin."""
    failure: Exception = InputError("not a readable image")
    for opener in _openers(start):
        file.seek(0)
        try:
            return opener(file)
        except SyntaxError as error:  # AVIF and HEIC can start alike
            failure = error
    raise failure


def _read_reduced(image: ImageFile.ImageFile, fit: Fit) -> Raster:
    """JPEG decodes at 1/2, 1/4 or 1/8 size for less."""
    full_height, full_width = image.height, image.width
    height, width = fit(full_height, full_width)
    drafted = image.draft(None, (_LEFT_TO_CUBIC * width, _LEFT_TO_CUBIC * height))
    reduction = round(full_width / drafted[1][2]) if drafted else 1
    return from_pil(image)._replace(full_size=(full_height, full_width), reduction=reduction)


def _read_deep(image: ImageFile.ImageFile, file: IO[bytes]) -> Raster | None:
    """Read a file of over 8 bits, of whose colours Pillow keeps only the top 8."""
    file.seek(_PNG_DEPTH)
    if image.format == "PNG" and file.read(1) == bytes([16]):
        from imagecodecs import png_decode

        file.seek(0)
        return from_samples(png_decode(file.read()))._replace(orientation=read_orientation(image))
    if image.format == "JPEG2000" and image.mode in ("RGB", "RGBA"):
        from imagecodecs import jpeg2k_decode

        file.seek(0)
        data = file.read()
        if data[data.index(_J2K_START) + _J2K_DEPTH] & 0x7F >= 8:  # it is stored less one
            return from_samples(jpeg2k_decode(data, planar=False))
    if image.format == "PPM" and image.tile[0].codec_name == "ppm":
        white = cast(tuple[str, int], image.tile[0].args)[-1]
        kind = np.dtype(">u2" if white > 255 else "u1")
        shape = image.height, image.width, len(image.getbands())
        file.seek(image.tile[0].offset)
        data = file.read(int(np.prod(shape)) * kind.itemsize)
        samples = np.frombuffer(data, kind).reshape(shape).clip(max=white)
        return from_samples(samples, file_levels if white == 65_535 else lambda _: Levels(0, white))
    return None


def _read_tiff(file: IO[bytes]) -> Raster | None:
    from fishervec.data.tiff import read_tiff  # tifffile is slow to import

    return read_tiff(file, _check_size)
