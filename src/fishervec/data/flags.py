"""Label files as in ImageCLEF's VCDT: an image, then 0 or 1 for each concept, and no header."""

import re
from pathlib import Path

from fishervec.data.folders import is_image
from fishervec.errors import InputError

Row = tuple[int, list[str]]  # a line's number and its cells

_NUMBER = re.compile(r"-?[\d.]+")
_NAME_AND_REST = re.compile(r"(.*\.[A-Za-z]\w*)\s+(.*)")


def split_flag_rows(lines: list[str]) -> list[Row] | None:
    """Return the rows under a header that numbers the concepts from 0, or None for another kind."""
    name, *flags = _split(next(filter(str.strip, lines), ""))
    if not is_image(Path(name)) or not flags or not all(map(_NUMBER.fullmatch, flags)):
        return None
    rows = [(number, _split(line)) for number, line in enumerate(lines, 1) if line.strip()]
    for number, cells in rows:
        if len(cells) != len(flags) + 1:
            raise InputError(f"line {number} has {len(cells) - 1} flags, the first {len(flags)}")
    return [(0, ["image", *map(str, range(len(flags)))]), *rows]


def _split(line: str) -> list[str]:
    """A name may hold spaces, so it ends with its extension."""
    if parts := _NAME_AND_REST.fullmatch(line.strip()):
        return [parts[1], *parts[2].split()]
    return [line.strip()]
