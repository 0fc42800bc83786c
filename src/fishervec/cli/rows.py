"""Results with a row for each image, printed as they come."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fishervec.cli.terminal import progress_bars, say
from fishervec.errors import InputError, printable

Row = dict[str, Any]

# Where decimals have commas, spreadsheets start a new cell at each semicolon.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff1d\uff0b\uff0d\uff20])')


class Rows:
    """Puts each image's path before what is said of it, or before its error."""

    def __init__(self, paths: Sequence[str], results: Iterable[Row | InputError]) -> None:
        self._pairs, self._errors = zip(results, paths, strict=True), list[str]()

    def __iter__(self) -> Iterator[Row]:
        with progress_bars(not sys.stdout.isatty()):  # rows would tear a bar on the same screen
            for result, path in self._pairs:
                if isinstance(result, InputError):
                    self._errors.append(str(result))
                    result = {"error": str(result).removeprefix(f"{path}: ")}
                yield {"path": path, **result}

    def say_errors(self) -> int:
        for error in self._errors:
            say(f"error: {error}")
        return len(self._errors)


def print_json(rows: Iterable[object]) -> None:
    opening = "["
    for row in rows:
        print(opening, json.dumps(row), sep="\n  ", end="")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def print_csv(headings: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_as_cell, headings))
    writer.writerows(map(_as_cell, row) for row in rows)


def _as_cell(value: str | float) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", printable(value))
    return f"{value:.6f}" if isinstance(value, float) else value
