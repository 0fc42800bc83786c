"""An evaluation as one HTML page, which needs no other file and runs no script."""

import base64
import io
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from fishervec import __version__
from fishervec.data.copies import find_copies
from fishervec.data.reader import ImageReader
from fishervec.errors import InputError, printable
from fishervec.metrics.intervals import find_intervals
from fishervec.metrics.outcome import Outcome
from fishervec.metrics.summary import show, title, weakest_classes
from fishervec.report import plots
from fishervec.report.confusion import Confusion
from fishervec.report.mistakes import find_mistakes
from fishervec.storage.atomic import check_output, starts_with_mark, write_atomically

_MOST_MISTAKES = 48
_MOST_CURVES = 500  # classes, from the weakest
_MOST_IN_MATRIX = 24  # classes
_MOST_PAIRS = 20
_LONGEST_NAME = 120
_MARK = b'<meta name="generator" content="fishervec'


def check_report_output(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report is a web page, so its name must end in .html")
    check_output(path, "report", partial(starts_with_mark, _MARK))


def write_report(
    path: Path,
    outcome: Outcome,
    figures: dict[str, Any],
    convention: str,
    images: ImageReader,
    n_jobs: int | None,
) -> None:
    groups = find_copies(
        images.notes.fingerprints, images.notes.sketches, outcome.truth, n_jobs
    ).groups
    outcome = outcome._replace(truth=replace(outcome.truth, groups=groups))
    names = list(figures["classes"])
    numbers = {name: index for index, name in enumerate(names)}
    order = list(dict.fromkeys([*weakest_classes(figures), *names]))
    ranked = [name for name in order if figures["classes"][name]["auc"] is not None]
    confusion = Confusion.of(outcome)
    shown = confusion.shown(_MOST_IN_MATRIX)
    mistakes, wrong = find_mistakes(outcome, images, _MOST_MISTAKES, n_jobs)
    page = (
        _environment()
        .get_template("page.html")
        .render(
            version=__version__,
            figures=figures,
            intervals=find_intervals(outcome, figures, convention),
            convention=convention,
            exclusive=outcome.exclusive,
            labels=[*names, "(none)"],
            order=order,
            curves={
                name: plots.trace_class(outcome, numbers[name]) for name in ranked[:_MOST_CURVES]
            },
            side=plots.SIDE,
            reliability=plots.reliability_points(outcome),
            shown=shown,
            matrix=confusion.counts[shown][:, shown].toarray().tolist(),
            totals=confusion.totals.tolist(),
            overview=confusion.overview() if len(names) > _MOST_IN_MATRIX else None,
            pairs=confusion.commonest(_MOST_PAIRS),
            mistakes=mistakes,
            wrong=wrong,
        )
    )
    check_report_output(path)
    write_atomically(path, page.encode())


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fishervec.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "measure": title,
        "show": show,
        "name": _shorten,
        "percent": "{:.0%}".format,
        "embed": _embed,
    }
    return environment


def _shorten(name: str, longest: int = _LONGEST_NAME) -> str:
    """Long names often differ only at their ends."""
    text, half = printable(name), longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[-half:]}"


def _embed(picture: Image.Image, kind: str) -> str:
    picture.save(content := io.BytesIO(), kind)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
