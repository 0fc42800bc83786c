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
            check_bytes(sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
            with closing(load_workbook(file, read_only=True, data_only=True)) as book:
                visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
                return {sheet.title: _read_sheet(sheet) for sheet in visible}
    except (InputError, PermissionError):
        raise
    except Exception as error:  # of many kinds, from the archive and from its XML
        raise InputError(
            "is not a readable xlsx workbook; save it as xlsx or CSV, with no password"
        ) from error


def tidy(cells: Iterable[str]) -> list[str]:
    """Drop what cannot be seen: padding, and macOS's way of spelling accents."""
    return [unicodedata.normalize("NFC", cell.strip(_BLANKS)) for cell in cells]


def _read_sheet(sheet: Any) -> list[Row]:
    sheet.reset_dimensions()  # some programs state too few
    rows, count = [], 0
    for line, row in enumerate(sheet.iter_rows(), start=1):
        count += len(row)
        if line > _MAX_ROWS or count > _MAX_CELLS:
            raise InputError(f"has a sheet of over {_MAX_CELLS:,} cells; save the table as CSV")
        if any(cells := tidy(map(_as_shown, row))):
            rows.append(Row(line, cells))
    width = max((len(row.cells) for row in rows), default=0)
    if width * len(rows) > _MAX_CELLS:
        raise InputError(f"has a sheet of over {_MAX_CELLS:,} cells; save the table as CSV")
    return [Row(line, cells + [""] * (width - len(cells))) for line, cells in rows]


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and not value % 1:
        is_padded = re.fullmatch("0+", cell.number_format)  # 7 is shown as 007
        return str(int(value)).zfill(len(cell.number_format) if is_padded else 0)
    return "" if value is None else str(value)
