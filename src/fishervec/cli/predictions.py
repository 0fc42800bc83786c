"""The output of ``fishervec predict``."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from fishervec.cli.terminal import print_row, progress_bars, say, width_of
from fishervec.errors import InputError, printable
from fishervec.pipeline.answers import Answering
from fishervec.pipeline.classifier import ImageClassifier

Row = dict[str, Any]

# Where decimals have commas, spreadsheets start a new cell at each semicolon.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff1d\uff0b\uff0d\uff20])')
_OWN_COLUMNS = ("path", "labels", "error")


def print_predictions(
    model: ImageClassifier, paths: list[str], answering: Answering, format: str
) -> int:
    """Print one row for each image, and return how many could not be read."""
    classes = model.classes_.astype(str).tolist()
    errors: list[str] = []

    def rows() -> Iterator[Row]:
        # Rows are printed as they come, and would tear a bar on the same screen.
        with progress_bars(not sys.stdout.isatty()):
            for result, path in zip(model.predict_each(paths), paths, strict=True):
                if isinstance(result, InputError):
                    errors.append(str(result))
                    yield {"path": path, "error": str(result).removeprefix(f"{path}: ")}
                    continue
                answer = answering(result)
                labels, unsure = (
                    list(map(str, answer or ())),
                    {"unsure": True} if answer is None else {},
                )
                scores = dict(zip(classes, result.tolist(), strict=True))
                yield {"path": path, "labels": labels, **unsure, "scores": scores}

    if format == "csv":
        _print_csv(rows(), classes)
    elif format == "json":
        _print_json(rows())
    else:
        width = max(map(width_of, ["image", *paths]))
        print_row(("image", "labels"), (width, 0))
        for row in rows():
            print_row((row["path"], _summary(row)), (width, 0))
    for error in errors:
        say(f"error: {error}")
    return len(errors)


def _summary(row: Row) -> str:
    if "error" in row:
        return f"error: {row['error']}"
    if "unsure" in row:
        label = max(row["scores"], key=row["scores"].get)
        return f"unsure; the likeliest is {label} ({row['scores'][label]:.0%})"
    return ", ".join(f"{label} ({row['scores'][label]:.0%})" for label in row["labels"]) or "(none)"


def _print_json(rows: Iterable[Row]) -> None:
    for index, row in enumerate(rows):
        print("," if index else "[", json.dumps(row), sep="\n  ", end="")
    print("\n]")


def _print_csv(rows: Iterable[Row], classes: list[str]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    headings = [f"{name} (class)" if name in _OWN_COLUMNS else name for name in classes]
    writer.writerow(map(_as_text, ["path", "labels", *headings, "error"]))
    unsure = "unsure (no class)" if "unsure" in classes else "unsure"
    for row in rows:
        scores = [f"{row['scores'][name]:.6f}" if "scores" in row else "" for name in classes]
        labels = unsure if "unsure" in row else ",".join(row.get("labels", []))
        error = row.get("error", "")
        writer.writerow([_as_text(row["path"]), _as_text(labels), *scores, _as_text(error)])


def _as_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    return _FORMULA.sub(r"\1'", printable(cell))
