"""Label tables: CSV with any usual separator, xlsx, or flags without a header."""

import os
from collections.abc import Sequence
from pathlib import Path

from fishervec.data.columns import Column, read_columns, read_flags
from fishervec.data.flags import split_flag_rows
from fishervec.data.headings import ASIDES, suggests
from fishervec.data.layout import Layout, find_layouts
from fishervec.data.names import ImageFinder, check_missing
from fishervec.data.sheets import SEPARATORS, Row, read_workbook, split_text
from fishervec.data.text import read_text
from fishervec.errors import InputError, some

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".numbers")
_WHERE = "if they are elsewhere, give --images, or images= in Python"


def read_table(
    table: Path,
    folder: Path,
    image_column: str | None,
    label_columns: Sequence[str],
    allow_missing: bool,
) -> tuple[list[Path], list[list[str]]]:
    """Return the images under ``folder`` that a table names, and the labels of each."""
    finder, flag_rows = ImageFinder(folder), None
    if table.suffix.lower() in _WORKBOOKS:
        rows, layout = _locate_in_workbook(table, finder, image_column)
    elif flag_rows := split_flag_rows(text := read_text(table)):
        rows, layout = flag_rows, Layout(len(flag_rows), None, 0)
    else:
        rows, layout = _locate_in_text(text, finder, image_column)
    if header := layout.header:  # tables that were joined repeat it
        rows = [row for row in rows if row.line > header.line and row.cells != header.cells]
    else:
        rows = rows[next(i for i, row in enumerate(rows) if len(row.cells) > 1) :]
    if not rows:
        raise InputError("the table lists no images")
    lines, columns = [row.line for row in rows], _cut_columns(rows, layout)
    names = [row.cell(layout.image_column) for row in rows]
    images = _find_images(names, lines, finder, allow_missing)
    # Lists for Caffe look like flags, but have the number of one class.
    if flag_rows and not label_columns and (columns[1:] or set(columns[0].cells) <= {"0", "1"}):
        labels = read_flags(columns, lines)
    else:
        labels = read_columns(columns, lines, label_columns)
    return _drop_repeats(images, labels, names, lines)


def _locate_in_text(
    text: str, finder: ImageFinder, heading: str | None
) -> tuple[list[Row], Layout]:
    layouts = find_layouts({own: split_text(text, own) for own in SEPARATORS}, finder, heading)
    separator = next(iter(layouts), None) or max(SEPARATORS.strip(" "), key=text.count)
    rows = list(split_text(text, separator))
    return rows, _checked(layouts.get(separator), rows, finder, heading)


def _locate_in_workbook(
    table: Path, finder: ImageFinder, heading: str | None
) -> tuple[list[Row], Layout]:
    sheets = read_workbook(table) if table.stat().st_size else {}
    layouts = find_layouts(sheets, finder, heading)
    if len(tables := [name for name, layout in layouts.items() if layout.labelled > 1]) > 1:
        raise InputError(f"the sheets {some(tables)} all list images; save each as its own file")
    title = next(iter(layouts or sheets), "")
    rows = sheets.get(title, [])
    return rows, _checked(layouts.get(title), rows, finder, heading)


def _checked(
    layout: Layout | None, rows: list[Row], finder: ImageFinder, heading: str | None
) -> Layout:
    if len(rows) < 2 and not (layout and layout.labelled):
        raise InputError("the table lists no images" if rows else "the file is empty")
    if all(len(row.cells) < 2 for row in rows) or (layout and not layout.labelled):
        raise InputError("has no column of labels; separate columns by commas, semicolons or tabs")
    if layout is None and heading:
        raise InputError(f"has no column {heading!r}; its first row is {some(rows[0].cells, 20)}")
    if layout is None:
        raise InputError(f"no column names images in {finder.folder}; {_WHERE}")
    if layout.header and layout.rival is not None:
        both = some(
            [layout.header.cell(own) for own in sorted([layout.image_column, layout.rival])]
        )
        raise InputError(
            f"which of the columns {both} names the images? "
            "Give --image-column, or image_column= in Python"
        )
    return layout


def _cut_columns(rows: list[Row], layout: Layout) -> list[Column]:
    """Return the columns beside the images'. Without a header they are numbered from 0."""
    header, image = layout.header, layout.image_column
    top = header or rows[0]
    places = [place for place in range(len(top.cells)) if place != image]
    used = [p for p in places if top.cell(p) or any(row.cell(p) for row in rows)]
    if not used:
        raise InputError("has no column of labels")
    last = max(image, *(place for place in used if top.cell(place) or len(used) == 1), 0)
    needed = max([image, *(p for p in used if p <= last and not _is_optional(top.cell(p)))])
    for line, cells in rows:
        if len(cells) <= needed or any(cells[(last if header else max(last, *used)) + 1 :]):
            advice = "; name each column, and quote a list of labels" * (len(cells) > last)
            found = f"{len(cells)} column{'s' * (len(cells) > 1)}"
            raise InputError(f"line {line} has {found}, and line {top.line} has {last + 1}{advice}")
    return [
        Column(header.cell(place) if header else str(number), [row.cell(place) for row in rows])
        for number, place in enumerate(used)
    ]


def _is_optional(heading: str) -> bool:
    return bool(heading) and suggests(heading, ASIDES)


def _find_images(
    names: list[str], lines: list[int], finder: ImageFinder, allow_missing: bool
) -> list[Path]:
    images, missing = [], []
    for name, line in zip(names, lines, strict=True):
        if not name:
            raise InputError(f"line {line} names no image; give it one, or delete it")
        found = finder.find(name)
        if len(found) > 1:
            raise InputError(
                f"line {line}: {name} could be {found[0]} or {found[1]}; write the name in full, "
                "or give one folder as --images"
            )
        images.append(found[0] if found else finder.literal(name))
        if not found:
            missing.append(f"line {line}: there is no image {images[-1]}")
    check_missing(missing, len(images), allow_missing, f"; {_WHERE}")
    return images


def _drop_repeats(
    images: list[Path], labels: list[list[str]], names: list[str], lines: list[int]
) -> tuple[list[Path], list[list[str]]]:
    firsts: dict[str, int] = {}
    for row, image in enumerate(images):
        first = firsts.setdefault(os.path.abspath(image), row)
        if labels[first] != labels[row]:
            raise InputError(
                f"line {lines[row]}: {names[row]} is listed again, with other labels than in line "
                f"{lines[first]}; keep one row, with all its labels"
            )
    return [images[row] for row in firsts.values()], [labels[row] for row in firsts.values()]
