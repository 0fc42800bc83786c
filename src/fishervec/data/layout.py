"""Where a table lies among a sheet's cells. The images that it names give it away."""

import itertools
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from fishervec.data.folders import is_image
from fishervec.data.headings import FILES, IDS, LABELS, as_word, suggests
from fishervec.data.names import ImageFinder
from fishervec.data.sheets import Row
from fishervec.errors import InputError

_ROWS_SEEN = 200
_LABEL_RANK, _FILE_RANK = 0, 3


class Layout(NamedTuple):
    labelled: int  # of the rows seen, those that name an image and hold more
    header: Row | None
    image_column: int
    rival: int | None = None  # a column that could as well be meant, and names other images


def find_layouts(
    sheets: Mapping[str, Iterable[Row]], finder: ImageFinder, image_heading: str | None
) -> dict[str, Layout]:
    """Return the layout of each sheet that names images, the most convincing first."""
    heads = {name: _head(rows) for name, rows in sheets.items()}
    longest = max(map(len, heads.values()), default=0)
    # Searching the folder for names without an extension can take long, so it comes last.
    for search in (False, True):
        layouts = {
            name: _find_named(head, image_heading) if image_heading else _find(head, finder, search)
            for name, head in heads.items()
        }
        found = {name: layout for name, layout in layouts.items() if layout}
        if any(2 * own.labelled >= longest and not _is_outranked(own) for own in found.values()):
            break
    ranked = sorted(found, key=lambda name: (-found[name].labelled, not found[name].header))
    return {name: found[name] for name in ranked}


def _head(rows: Iterable[Row]) -> list[Row]:
    head: list[Row] = []
    with suppress(InputError):  # quotes make no sense under the wrong separator
        head.extend(itertools.islice(rows, _ROWS_SEEN))
    return head


def _find_named(head: list[Row], heading: str) -> Layout | None:
    for place, row in enumerate(head):
        if as_word(heading) in (words := list(map(as_word, row.cells))):
            labelled = sum(len(own.cells) > 1 for own in head[place + 1 :])
            return Layout(labelled, row, words.index(as_word(heading)))
    return None


def _find(head: list[Row], finder: ImageFinder, search: bool) -> Layout | None:
    naming: dict[int, list[Row]] = {}
    for row in head:
        for column, cell in enumerate(row.cells):
            if is_image(cell) or (search and cell and finder.find(cell)):
                naming.setdefault(column, []).append(row)
    if not naming:
        return None
    distinct = {column: len({row.cells[column] for row in naming[column]}) for column in naming}
    # Counters and labels can be the names of numbered images too, and a note may mention one.
    layouts = [
        _lay_out(head, naming[column], column, finder)
        for column in sorted(naming, key=lambda column: (-distinct[column], column))
        if 2 * distinct[column] >= max(distinct.values())
    ]
    return _choose(layouts, naming, finder) if layouts[1:] else layouts[0]


def _choose(layouts: list[Layout], naming: dict[int, list[Row]], finder: ImageFinder) -> Layout:
    def files(layout: Layout) -> list[set[object]]:
        column = layout.image_column
        return [set(finder.find(row.cell(column))) for row in naming[layouts[0].image_column]]

    layouts = [own for own in layouts if any(files(own))] or layouts
    layouts = [own for own in layouts if _rank(own) > _LABEL_RANK] or layouts
    layouts = [own for own in layouts if _rank(own) == _FILE_RANK] or layouts
    # Of a name and a path, the path tells more.
    best = min(layouts, key=lambda own: sum(len(found) != 1 for found in files(own)))
    for other in layouts if best.header else []:
        if any(a and b and not a & b for a, b in zip(files(best), files(other), strict=True)):
            return best._replace(rival=other.image_column)
    return best


def _lay_out(head: list[Row], naming: list[Row], column: int, finder: ImageFinder) -> Layout:
    labelled = [row for row in naming if len(row.cells) > 1]
    above = [row for row in head if row.line < (labelled or naming)[0].line]
    header = _find_header(above, labelled, column, finder)
    if header and column and all(len(row.cells) == len(header.cells) + 1 for row in labelled):
        is_filled = any(row.cells[-1] for row in labelled)  # R gives its row names no heading
        header = Row(header.line, [""] * is_filled + header.cells)
    return Layout(len(labelled), header, column)


def _find_header(above: list[Row], data: list[Row], column: int, finder: ImageFinder) -> Row | None:
    """Titles lie above it. Whatever lies below it must name an image, so no row is lost."""

    def signs(row: Row) -> int:
        return suggests(row.cell(column), FILES) + any(suggests(c, LABELS) for c in row.cells)

    def is_data(row: Row) -> bool:
        if row.cells == list(map(str, range(len(row.cells)))) or suggests(row.cell(column), IDS):
            return False  # pandas numbers the columns that have no names
        others = ((place, cell) for place, cell in enumerate(row.cells) if place != column and cell)
        recurs = all(any(own.cell(place) == cell for own in data) for place, cell in others)
        return recurs or is_like_name(row.cell(column))

    def is_like_name(cell: str) -> bool:
        return any(os.path.isfile(finder.literal(f"{cell}.{end}")) for end in endings)

    endings = {row.cells[column].rpartition(".")[2] for row in data if is_image(row.cells[column])}
    rows = [row for row in above if any(row.cells[:column] + row.cells[column + 1 :])]
    if any(map(signs, rows)):
        return max(reversed(rows), key=signs)
    rows = [row for row in rows if not is_data(row)]
    gaps = [i for i in range(1, len(rows)) if rows[i].line > rows[i - 1].line + 1]
    block = rows[max(gaps, default=0) :]
    return max(block, key=lambda row: sum(map(bool, row.cells)), default=None)


def _is_outranked(layout: Layout) -> bool:
    """Another heading suggests images more. The first column needs no such help."""
    places = range(len(layout.header.cells) if layout.header and layout.image_column else 0)
    return any(_rank(layout._replace(image_column=own)) > max(_rank(layout), 1) for own in places)


def _rank(layout: Layout) -> int:
    heading = layout.header.cell(layout.image_column) if layout.header else ""
    if suggests(heading, LABELS):
        return _LABEL_RANK
    return _FILE_RANK if suggests(heading, FILES) else 1 + suggests(heading, IDS)
