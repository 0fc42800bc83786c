"""Where a table lies among a sheet's cells. The images that it names give it away."""

import itertools
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from fishervec.data.names import ImageFinder, names_image
from fishervec.data.sheets import Row
from fishervec.errors import InputError

_ROWS_SEEN = 200
_FILE_HEADING = re.compile(r"(image|img|photo|picture|file|path)s?(file)?(name|path|id)?s?")
_ID_HEADING = re.compile(r"(id|name)s?")


class Layout(NamedTuple):
    labelled: int  # of the rows seen, those that name an image and hold more
    header: Row | None
    image_column: int


def find_layouts(sheets: Mapping[str, Iterable[Row]], finder: ImageFinder) -> dict[str, Layout]:
    """Return the layout of each sheet that names images, the most convincing first."""
    heads = {name: _head(rows) for name, rows in sheets.items()}
    found: dict[str, Layout] = {}
    for source in (None, finder):  # the folder is searched only if no name has an extension
        found = found or {
            name: layout for name, head in heads.items() if (layout := _find_layout(head, source))
        }
    ranked = sorted(found, key=lambda name: (-found[name].labelled, not found[name].header))
    return {name: found[name] for name in ranked}


def as_word(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def _head(rows: Iterable[Row]) -> list[Row]:
    head: list[Row] = []
    with suppress(InputError):  # quotes make no sense under the wrong separator
        head.extend(itertools.islice(rows, _ROWS_SEEN))
    return head


def _find_layout(head: list[Row], finder: ImageFinder | None) -> Layout | None:
    naming: dict[int, list[Row]] = {}
    for row in head:
        for column, cell in enumerate(row.cells):
            if cell and names_image(cell, finder):
                naming.setdefault(column, []).append(row)
    if not naming:
        return None
    distinct = {column: len({row.cells[column] for row in naming[column]}) for column in naming}
    # Counters and labels can be the names of numbered images too, and a note may mention one.
    enough = max(distinct.values()) / 2
    headers = {
        column: _find_header([row for row in head if row.line < naming[column][0].line], column)
        for column in sorted(naming)
        if distinct[column] >= enough
    }
    column = max(headers, key=lambda c: (_heading_rank(headers[c], c), distinct[c]))
    return Layout(sum(len(row.cells) > 1 for row in naming[column]), headers[column], column)


def _find_header(above: list[Row], column: int) -> Row | None:
    """Titles lie above it. Whatever lies below it must name an image, so no row is lost."""
    rows = [row for row in above if any(row.cells[:column] + row.cells[column + 1 :])]
    if headed := [row for row in rows if _heading_rank(row, column) > 1]:
        return max(reversed(headed), key=lambda row: _heading_rank(row, column))
    gaps = [i for i in range(1, len(rows)) if rows[i].line > rows[i - 1].line + 1]
    block = rows[max(gaps, default=0) :]
    return max(block, key=lambda row: sum(map(bool, row.cells)), default=None)


def _heading_rank(header: Row | None, column: int) -> int:
    word = as_word(header.cell(column)) if header else ""
    return 3 if _FILE_HEADING.fullmatch(word) else 2 if _ID_HEADING.fullmatch(word) else bool(word)
