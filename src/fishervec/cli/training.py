"""The commands that learn from labelled images, and measure on them."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fishervec as fv
from fishervec.cli.loading import load_classifier
from fishervec.cli.options import (
    Convention,
    Data,
    FigureFormat,
    Format,
    ImageColumn,
    Images,
    Jobs,
    LabelColumns,
    Model,
    Scheduler,
    Seed,
    Skip,
    Split,
)
from fishervec.cli.process import stopping_tidily, working_on
from fishervec.cli.terminal import progress_bars, say

if TYPE_CHECKING:
    from fishervec.data.datasets import Dataset
    from fishervec.pipeline.classifier import ImageClassifier


def demo(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FOLDER]", help="Keep the pictures, the model, a report and an explanation."
        ),
    ] = None,
    jobs: Jobs = -1,
) -> None:
    """Train and evaluate on tiles of public-domain photographs."""
    from tempfile import TemporaryDirectory

    from fishervec.data.demo import write_demo_images

    with stopping_tidily(), TemporaryDirectory(prefix="fishervec-demo-") as scratch:
        home = folder or Path(scratch)
        collage = write_demo_images(home)
        model = _train(fv.ImageClassifier(n_jobs=jobs), fv.read_dataset(home / "train"))
        report = folder and folder / "report.html"
        _evaluate(model, fv.read_dataset(home / "test"), Format.TABLE, report=report)
        if folder is None:
            say("For a report and an explanation to open, give a folder: fishervec demo FOLDER")
            return
        model.save(folder / "demo.fv")
        model.explain(collage, "cat").save(folder / "explanation.png")
    say(f"Try: fishervec predict {folder / 'demo.fv'} {folder / 'test' / 'cat'}")
    say(f"Open {report}, and {folder / 'explanation.png'} for where the cat is in {collage.name}")


def train(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="File to write.")],
    recipe: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE",
            help="default, fast, tiny, dinov2, perronnin2007 and more, or a TOML file.",
        ),
    ] = "default",
    vocabulary: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Take this model's fitted channels, not the recipe's."),
    ] = None,
    cache: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep signatures here, for later runs with --vocabulary."),
    ] = None,
    estimate: Annotated[
        bool, typer.Option(help="End with a cross-validated estimate of the model's quality.")
    ] = True,
    format: FigureFormat = Format.TABLE,
    images: Images = None,
    split: Split = None,
    image_column: ImageColumn = None,
    label_columns: LabelColumns = None,
    skip_unreadable: Skip = False,
    seed: Seed = 0,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Learn a model from labelled images, and estimate how good it is."""
    from fishervec.cli.figures import print_estimate
    from fishervec.storage.model_file import check_model_output

    check_model_output(output, inputs=[vocabulary] if vocabulary else [])
    donor = None if vocabulary is None else fv.load(vocabulary)
    model = fv.ImageClassifier(recipe, random_state=seed, n_jobs=jobs)
    dataset = _read(data, images, split, image_column, label_columns)
    with working_on(scheduler):
        _train(
            model,
            dataset,
            vocabulary=donor,
            cache=cache,
            estimate=estimate,
            skip_unreadable=skip_unreadable,
        )
    if cache is not None:
        encoded = model.n_images_ - model.n_cached_
        say(f"Encoded {encoded:,} images; {model.n_cached_:,} were in the cache")
    with stopping_tidily():
        model.save(output)
    say(f"Saved {output}")
    if estimate:
        print_estimate(model.estimate_, format)


def evaluate(
    model: Model,
    data: Data,
    images: Images = None,
    split: Split = None,
    image_column: ImageColumn = None,
    label_columns: LabelColumns = None,
    skip_unreadable: Skip = False,
    convention: Annotated[
        Convention, typer.Option(help="Whose AUC and average precision: scikit-learn's or VOC's.")
    ] = Convention.SKLEARN,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Also write a page with plots and the mistakes."),
    ] = None,
    format: FigureFormat = Format.TABLE,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Measure a model on labelled images."""
    classifier = load_classifier(model, jobs)
    dataset = _read(data, images, split, image_column, label_columns)
    with working_on(scheduler):
        _evaluate(
            classifier,
            dataset,
            format,
            convention=convention,
            report=report,
            skip_unreadable=skip_unreadable,
        )
    if report is not None:
        say(f"Wrote {report}")


def _read(
    data: Path,
    images: Path | None,
    split: str | None,
    image_column: str | None,
    columns: list[str] | None,
) -> "Dataset":
    # Missing images are named later, together with the damaged ones.
    return fv.read_dataset(
        data,
        images,
        split=split,
        image_column=image_column,
        label_columns=columns or (),
        allow_missing=True,
    )


def _train(model: "ImageClassifier", dataset: "Dataset", **options: Any) -> "ImageClassifier":
    start = time.perf_counter()
    with progress_bars():
        model.fit(*dataset, **options)
    kind = "classes" if model.label_form_ == "single" else "tags (any number an image)"
    say(
        f"Learnt {len(model.classes_):,} {kind} from {model.n_images_:,} images "
        f"in {time.perf_counter() - start:.1f} s"
    )
    return model


def _evaluate(model: "ImageClassifier", dataset: "Dataset", format: Format, **options: Any) -> None:
    from fishervec.cli.figures import print_figures

    with progress_bars():
        figures = model.evaluate(*dataset, **options)
    print_figures(figures, format)
