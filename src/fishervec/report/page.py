"""An evaluation as one HTML page."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fishervec.data.copies import find_copies
from fishervec.data.reader import ImageReader
from fishervec.metrics.intervals import find_intervals
from fishervec.metrics.outcome import Outcome
from fishervec.metrics.summary import weakest_classes
from fishervec.report import plots
from fishervec.report.confusion import Confusion
from fishervec.report.html import write_page
from fishervec.report.mistakes import find_mistakes

_MOST_MISTAKES = 48
_MOST_CURVES = 500  # classes, from the weakest
_MOST_IN_MATRIX = 24  # classes
_MOST_PAIRS = 20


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
    write_page(
        path,
        "page.html",
        figures=figures,
        intervals=find_intervals(outcome, figures, convention),
        convention=convention,
        exclusive=outcome.exclusive,
        labels=[*names, "(none)"],
        order=order,
        curves={name: plots.trace_class(outcome, numbers[name]) for name in ranked[:_MOST_CURVES]},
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
