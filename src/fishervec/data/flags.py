"""Label files as in ImageCLEF's VCDT: an image, then 0 or 1 for each concept, and no header."""

import io
import re

from fishervec.data.folders import is_image
from fishervec.data.sheets import Row
from fishervec.errors import InputError

_NUMBER = re.compile(r"-?[\d.]+")
_NAME_AND_REST = re.compile(r"(.*\.[A-Za-z]\w*)\s+(.*)")


def split_flag_rows(text: str) -> list[Row] | None:
    """Return the rows of such a file, or None for another kind."""
    lines = io.StringIO(text, newline="")
    rows = (Row(number, _split(line)) for number, line in enumerate(lines, 1) if line.strip())
    first = next(rows, Row(0, [""]))
    name, *flags = first.cells
    if not is_image(name) or not flags or not all(map(_NUMBER.fullmatch, flags)):
        return None
    found = [first, *rows]
    for number, cells in found:
        if len(cells) != len(first.cells):
            raise InputError(f"line {number} has {len(cells) - 1} flags, the first {len(flags)}")
    return found


def _split(line: str) -> list[str]:
    """A name may hold spaces, so it ends with its extension."""
    if parts := _NAME_AND_REST.fullmatch(line.strip()):
        return [parts[1], *parts[2].split()]
    return [line.strip()]
