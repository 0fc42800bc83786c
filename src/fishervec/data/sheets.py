"""The cells of a CSV file or an xlsx workbook, as the text that was typed."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from fishervec.data.text import check_bytes
from fishervec.errors import InputError

SEPARATORS = ",;\t| "

_BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
_MAX_ROWS, _MAX_CELLS = 2**20, 20_000_000  # of a workbook; the first is Excel's own
_TOO_LARGE = f"has a sheet of over {_MAX_CELLS:,} cells; save the table as CSV"
# openpyxl tells of neither while it streams a sheet's values.
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def split_text(text: str, separator: str) -> Iterator[Row]:
    """Yield the rows that are not empty."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(cells := tidy(row)):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} is not valid CSV ({error}); check its quotes") from error


def read_workbook(path: Path) -> dict[str, list[Row]]:
    """Return the rows that are not empty, of each visible sheet."""
    from openpyxl import load_workbook

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles
            archive = zipfile.ZipFile(file)
            check_bytes(sum(part.file_size for part in archive.infolist()))
            with closing(load_workbook(file, read_only=True, data_only=True)) as book:
                visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
                return {
                    own.title: _read_sheet(own, archive.read(own._worksheet_path))
                    for own in visible
                }
    except (InputError, PermissionError):
        raise
    except Exception as error:  # of many kinds, from the archive and from its XML
        raise InputError(
            "is not a readable xlsx workbook; save it as xlsx or CSV, with no password"
        ) from error


def tidy(cells: Iterable[str]) -> list[str]:
    """Drop what cannot be seen: padding, and macOS's way of spelling accents."""
    return [unicodedata.normalize("NFC", cell.strip(_BLANKS)) for cell in cells]


def _read_sheet(sheet: Any, xml: bytes) -> list[Row]:
    if formula := _UNCALCULATED.search(xml):
        raise InputError(
            f"the formula in {formula[1].decode()} of {sheet.title!r} has no value yet; "
            "open the workbook in a spreadsheet program, and save it"
        )
    sheet.reset_dimensions()  # some programs state too few
    rows, count = [], 0
    for line, row in enumerate(sheet.iter_rows(), start=1):
        count += len(row)
        if line > _MAX_ROWS or count > _MAX_CELLS:
            raise InputError(_TOO_LARGE)
        if any(cells := tidy(map(_as_shown, row))):
            rows.append(Row(line, cells))
    width = max((len(row.cells) for row in rows), default=0)
    if width * len(rows) > _MAX_CELLS:
        raise InputError(_TOO_LARGE)
    padded = {line: cells + [""] * (width - len(cells)) for line, cells in rows}
    _fill_merged(padded, xml)
    return [Row(*row) for row in padded.items()]


def _fill_merged(rows: dict[int, list[str]], xml: bytes) -> None:
    """A cell that is merged downwards belongs to each of its rows."""
    from openpyxl.utils import column_index_from_string

    reached: dict[int, int] = {}  # so that ranges which overlap cost no more
    spans = sorted((int(top), int(end), name) for name, top, end in _MERGED.findall(xml))
    last = max(rows, default=0)
    for top, end, name in spans:
        column = column_index_from_string(name.decode()) - 1
        if column < len(rows.get(top, [])) and top > reached.get(column, 0):
            reached[column] = end
            for line in rows.keys() & range(top + 1, min(end, last) + 1):
                rows[line][column] = rows[top][column]


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and not value % 1:
        is_padded = re.fullmatch("0+", cell.number_format)  # 7 is shown as 007
        return str(int(value)).zfill(len(cell.number_format) if is_padded else 0)
    return "" if value is None else str(value).replace("_x000D_", "\r")  # as Excel escapes it
