"""A vocabulary, drawn as the patches that each of its words likes best."""

import copy
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from fishervec.data.images import to_grey
from fishervec.data.reader import ImageReader, faults_in, leave_out
from fishervec.descriptors.base import Descriptor, Member
from fishervec.descriptors.batching import map_images
from fishervec.descriptors.layout import POSITION_SIZE, patch_boxes
from fishervec.encoders.base import SetEncoder, positions_of
from fishervec.errors import InputError, printable
from fishervec.kernels.compiler import Floats
from fishervec.report.pictures import to_picture

Channel = tuple[Descriptor, SetEncoder[Any]]

MAX_IMAGES = 1000  # of more, that many are taken evenly
MAX_WORDS = 512  # of each channel

_ACROSS = 3  # patches along the side of a word's square
_PATCH, _GAP, _HEADING = 24, 6, 34  # pixels
_COLUMNS = 16
_BACKGROUND = "#d9e2ec"  # on which white patches show
_LONGEST_HEADING = 200
_PITCH = _ACROSS * (_PATCH + 1) + _GAP


def draw_words(
    channels: Mapping[str, Channel], images: ImageReader, n_jobs: int | None
) -> Image.Image:
    """Each word gets a square of patches, from as many different images. Words go in order."""
    if not len(images):
        raise InputError("there are no images to take patches from")
    images = images.take(np.linspace(0, len(images) - 1, min(len(images), MAX_IMAGES), dtype=int))
    channels = {name: (_unmirrored(own), encoder) for name, (own, encoder) in channels.items()}
    descriptors = [descriptor for descriptor, _ in channels.values()]
    found: list[Any] = list(
        map_images(lambda own: _search(channels, own), images, descriptors, n_jobs, "Looking")
    )
    rows = leave_out(faults_in(found, range(len(found))), len(images), allowed=True)

    wanted, headings, top = defaultdict(list), [], 0
    for number, (name, (descriptor, encoder)) in enumerate(channels.items()):
        best = np.array([found[row][number] for row in rows])  # (images, words, 1 + position)
        words = best.shape[1]
        shown = f"the first {words} of " * (words < encoder.n_words)
        headings.append((top, f"{name}: {shown}{encoder.n_words:,} words"))
        winners = np.argsort(-best[..., 0], axis=0, kind="stable")[: _ACROSS**2]
        for (rank, word), winner in np.ndenumerate(winners):
            if best[winner, word, 0] > -np.inf:
                square, within = np.array([divmod(word, _COLUMNS), divmod(rank, _ACROSS)])
                y, x = square * _PITCH + within * (_PATCH + 1) + (top + _HEADING, _GAP)
                wanted[rows[winner]].append((best[winner, word, 1:], descriptor.sees_color, (x, y)))
        top += _HEADING + math.ceil(words / _COLUMNS) * _PITCH

    sheet = Image.new("RGB", (_COLUMNS * _PITCH + _GAP, top), _BACKGROUND)
    for top, heading in headings:
        ImageDraw.Draw(sheet).text(
            (_GAP, top + _GAP), printable(heading)[:_LONGEST_HEADING], "black", font_size=18
        )
    for row, patches in wanted.items():
        pixels = images[row]
        grey, colored = to_picture(to_grey(pixels)), to_picture(pixels)
        boxes = patch_boxes(np.array([position for position, _, _ in patches]), pixels.shape)
        for box, (_, in_color, corner) in zip(boxes.T.tolist(), patches, strict=True):
            patch = (colored if in_color else grey).crop(tuple(box))
            sheet.paste(patch.resize((_PATCH, _PATCH), Image.Resampling.BICUBIC), corner)
    return sheet


def _unmirrored(descriptor: Descriptor) -> Descriptor:
    """Patches are cut from the image as it is."""
    is_mirrored = getattr(descriptor, "mirror", False)
    return copy.copy(descriptor).set_params(mirror=False) if is_mirrored else descriptor


def _search(channels: Mapping[str, Channel], image: Member) -> list[Floats]:
    """For each channel and word, how well it likes this image's best patch, and where that is."""
    found = []
    for descriptor, encoder in channels.values():
        best = np.full((encoder.n_words, 1 + POSITION_SIZE), -np.inf, np.float32)
        for block in descriptor.blocks(image):
            rows, liking = encoder.favourites(encoder.features(block))
            better = liking > best[:, 0]
            best[better] = np.column_stack([liking, positions_of(block)[rows]])[better]
        found.append(best[:MAX_WORDS].copy())
    return found
