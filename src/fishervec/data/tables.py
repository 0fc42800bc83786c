"""Label tables: CSV, or flags without a header."""

import ast
import csv
import re
from collections import Counter
from pathlib import Path

from fishervec.data.flags import Row, split_flag_rows
from fishervec.data.folders import is_image
from fishervec.errors import InputError, logger

_FLAGS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}


def read_table(table: Path, folder: Path) -> tuple[list[Path], list[list[str]]]:
    """Return the images that a table names, relative to ``folder``, and the labels of each.

    After a header, each row is an image, then either its labels or a 0/1 flag for each label.
    A table without a header is read as `data.flags` says.
    """
    lines = _read_lines(table)
    flag_rows = split_flag_rows(lines)
    rows = flag_rows or _split_csv(lines)
    if len(rows) < 2:
        raise InputError("the table lists no images" if rows else "the file is empty")
    (_, header), *body = rows
    _check_header(header)

    has_flags = bool(flag_rows) or len(header) > 2
    labelled: dict[Path, list[str]] = {}
    for line, cells in body:
        if len(cells) != len(header):
            raise InputError(f"line {line} has {len(cells)} columns, the header {len(header)}")
        image = folder / cells[0]
        if not image.is_file():
            raise InputError(f"line {line}: there is no image {image}")
        if not has_flags:
            labels = _read_list(cells[1], line)
        else:
            pairs = zip(header[1:], cells[1:], strict=True)
            labels = [name for name, cell in pairs if _read_flag(cell, name, line)]
        if labelled.setdefault(image, labels) != labels:
            raise InputError(f"line {line}: {cells[0]} is listed again with other labels")
    if has_flags:
        for name in sorted(set(header[1:]).difference(*labelled.values())):
            logger.warning("Leaving out a label that no image has: %r", name)
    return list(labelled), list(labelled.values())


def _read_lines(table: Path) -> list[str]:
    try:
        with table.open(encoding="utf-8-sig", newline="") as file:
            return file.readlines()
    except UnicodeDecodeError as error:
        raise InputError("is neither a folder nor a CSV table in UTF-8") from error


def _split_csv(lines: list[str]) -> list[Row]:
    reader = csv.reader(lines, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is not valid CSV ({error})") from error
    return [(line, cells) for line, cells in rows if any(cells)]


def _check_header(header: list[str]) -> None:
    if len(header) < 2:
        raise InputError("the first row must name an image column and labels, separated by commas")
    if is_image(Path(header[0])):
        raise InputError("the first row must be a header, such as image,label")
    for name, count in Counter(header[1:]).items():
        if not name or count > 1:
            raise InputError(f"each label column needs a name of its own, and one is {name!r}")


def _read_list(cell: str, line: int) -> list[str]:
    labels = re.split("[,;|]", cell)
    if re.fullmatch(r"\[(['\"\d].*)?\]", cell):  # a list as pandas or JSON writes it
        try:
            labels = [str(label) for label in ast.literal_eval(cell)]
        except (SyntaxError, ValueError) as error:
            raise InputError(f"line {line}: {cell!r} is not a list of labels") from error
    return sorted({label.strip() for label in labels} - {""})


def _read_flag(cell: str, column: str, line: int) -> bool:
    if cell.lower() not in _FLAGS:
        raise InputError(f"line {line}: the column {column!r} must hold 0 or 1, not {cell!r}")
    return _FLAGS[cell.lower()]
