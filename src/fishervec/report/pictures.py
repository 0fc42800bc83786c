"""Making and saving pictures."""

import io
from collections.abc import Iterable
from functools import partial
from pathlib import Path, PurePath

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from fishervec.data.raster import Pixels
from fishervec.errors import InputError
from fishervec.storage.atomic import check_output, starts_with_mark, write_atomically

THUMBNAIL = 224  # pixels, on the longer side

_MARK = ("Software", "fishervec")


def to_picture(pixels: Pixels) -> Image.Image:
    return Image.fromarray(np.rint(pixels.clip(0, 1) * 255).astype(np.uint8))


def to_thumbnail(pixels: Pixels) -> Image.Image:
    (picture := to_picture(pixels)).thumbnail((THUMBNAIL, THUMBNAIL))
    return picture


def public_name(path: str) -> str:
    """A page may be passed on, so it does not say where the user's folders are."""
    return "/".join(PurePath(path).parts[-2:])


def check_picture_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """A slip of the hand must not replace one of the user's photographs."""
    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: the picture is a PNG, so its name must end in .png")
    check_output(path, "picture", partial(starts_with_mark, "\0".join(_MARK).encode()), inputs)


def write_picture(path: Path, picture: Image.Image) -> None:
    check_picture_output(path)
    content, notes = io.BytesIO(), PngInfo()
    notes.add_text(*_MARK)
    picture.save(content, "PNG", pnginfo=notes, compress_level=1)
    write_atomically(path, content.getbuffer())
