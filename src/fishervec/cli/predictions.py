"""The output of ``fishervec predict``."""

from fishervec.cli.rows import Row, Rows, print_csv, print_json
from fishervec.cli.terminal import print_row, width_of
from fishervec.errors import InputError
from fishervec.kernels.compiler import Doubles
from fishervec.pipeline.answers import Answering
from fishervec.pipeline.classifier import ImageClassifier

_OWN_COLUMNS = ("path", "labels", "error")


def print_predictions(
    model: ImageClassifier, paths: list[str], answering: Answering, format: str
) -> int:
    """Print one row for each image, and return how many could not be read."""
    classes = model.classes_.astype(str).tolist()

    def describe(chances: Doubles) -> Row:
        answer = answering(chances)
        unsure = {"unsure": True} if answer is None else {}
        scores = dict(zip(classes, chances.tolist(), strict=True))
        return {"labels": list(map(str, answer or ())), **unsure, "scores": scores}

    results = model.predict_each(paths)
    rows = Rows(paths, (own if isinstance(own, InputError) else describe(own) for own in results))
    if format == "csv":
        headings = [f"{name} (class)" if name in _OWN_COLUMNS else name for name in classes]
        print_csv(["path", "labels", *headings, "error"], (_cells(row, classes) for row in rows))
    elif format == "json":
        print_json(rows)
    else:
        width = max(map(width_of, ["image", *paths]))
        print_row(("image", "labels"), (width, 0))
        for row in rows:
            print_row((row["path"], _summary(row)), (width, 0))
    return rows.say_errors()


def _summary(row: Row) -> str:
    if "error" in row:
        return f"error: {row['error']}"
    if "unsure" in row:
        label = max(row["scores"], key=row["scores"].get)
        return f"unsure; the likeliest is {label} ({row['scores'][label]:.0%})"
    return ", ".join(f"{label} ({row['scores'][label]:.0%})" for label in row["labels"]) or "(none)"


def _cells(row: Row, classes: list[str]) -> list[str | float]:
    labels = ",".join(row.get("labels", []))
    if "unsure" in row:
        labels = "unsure (no class)" if "unsure" in classes else "unsure"
    scores = [row["scores"][name] if "scores" in row else "" for name in classes]
    return [row["path"], labels, *scores, row.get("error", "")]
