"""TIFF files of any depth, as scanners, microscopes and editors write them."""

import re
from collections.abc import Callable
from itertools import chain
from typing import IO, Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile

from fishervec.data.levels import Levels, file_levels
from fishervec.data.raster import ORIENTATION, Raster, from_samples
from fishervec.errors import InputError

_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_MAX_BANDS = 8


def read_tiff(file: IO[bytes], check_size: Callable[[int, int], None]) -> Raster | None:
    """Return None for the colour spaces that are left to Pillow."""
    file.seek(0)
    with TiffFile(file, name="image") as tiff:
        page: Any = tiff.pages.first
        if page.is_reduced:  # a thumbnail
            others = (own.aspage() for own in chain(page.pages or [], tiff.pages))
            page = next((own for own in others if not own.is_reduced), page)
        kind, bands = page.photometric, page.samplesperpixel
        is_grey = kind in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
        is_jpeg = (kind, page.compression) == (PHOTOMETRIC.YCBCR, COMPRESSION.JPEG)
        # Some programs write a palette in bytes, which Pillow would take for black.
        has_byte_palette = kind == PHOTOMETRIC.PALETTE and bands == 1 and page.colormap.max() < 256
        if not (is_grey or is_jpeg or has_byte_palette or kind == PHOTOMETRIC.RGB):
            return None
        check_size(page.imagewidth, page.imagelength * page.imagedepth)
        check_size(page.tilewidth, page.tilelength * page.tiledepth)
        alpha = next((own for own in page.extrasamples[:1] if own in _ALPHAS), None)
        channels = max(bands, _count_channels(tiff))
        is_odd_grey = is_grey and bands not in ((2, 4) if alpha else (1, 3))
        if is_odd_grey or channels > min(bands, _MAX_BANDS):
            raise InputError(f"has {channels} channels; save one of them, or all as RGB")
        ends = np.add(page.dataoffsets, page.databytecounts)
        if not page.is_contiguous and ends.max() > tiff.filehandle.size:
            raise InputError("the file is truncated")
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        orientation = page.tags.valueof(ORIENTATION, 1)
        samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
        if has_byte_palette:
            samples = page.colormap.T.astype(np.uint8).take(samples[..., 0], axis=0)
    if page.extrasamples and not is_grey:  # such as an editor's saved selections
        samples = samples[..., : 4 if alpha else 3]
    bits = page.bitspersample
    is_packed = isinstance(bits, int) and 1 < bits < 8 and not has_byte_palette
    return from_samples(
        samples,
        (lambda _: Levels(0, 2**bits - 1)) if is_packed else file_levels,
        inverted=kind == PHOTOMETRIC.MINISWHITE,
        premultiplied=alpha == EXTRASAMPLE.ASSOCALPHA,
    )._replace(orientation=orientation)


def _count_channels(tiff: TiffFile) -> int:
    """ImageJ and OME give each channel a page of its own."""
    pattern = r"\nchannels=(\d+)" if tiff.is_imagej else r'SizeC="(\d+)"'
    found = re.search(pattern, tiff.pages.first.description)
    return int(found[1]) if found else 1
