"""The commands. Each imports what it needs when it runs, so that ``--help`` is quick."""

import atexit
import gc
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fishervec as fv
from fishervec.cli import searching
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
    Paths,
    RowFormat,
    Scheduler,
    Seed,
    Skip,
    Split,
)
from fishervec.cli.process import reporting, stopping_at_once, stopping_tidily, working_on
from fishervec.cli.terminal import progress_bars, say
from fishervec.errors import printable

if TYPE_CHECKING:
    from fishervec.data.datasets import Dataset
    from fishervec.pipeline.classifier import ImageClassifier

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fishervec {fv.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Learn to categorize, tag and search images from examples, in seconds, on a CPU."""


@app.command()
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


@app.command()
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
    from fishervec.cli.reports import print_estimate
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


@app.command()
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
    classifier = _load_classifier(model, jobs)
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


@app.command()
def predict(
    model: Model,
    paths: Paths,
    top: Annotated[
        int | None, typer.Option(metavar="K", help="Give the K likeliest labels of each image.")
    ] = None,
    min_confidence: Annotated[
        float,
        typer.Option(metavar="P", help='Answer "unsure" below this probability, from 0 to 1.'),
    ] = 0,
    format: Annotated[RowFormat, typer.Option(help="How to print the labels.")] = RowFormat.TABLE,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Label images. One that cannot be read gets an error in its row, and the exit status is 1."""
    from fishervec.cli.predictions import print_predictions
    from fishervec.data.folders import expand_paths

    classifier = _load_classifier(model, jobs)
    answering = classifier.answering(top, min_confidence)
    with working_on(scheduler):
        failed = print_predictions(classifier, expand_paths(paths), answering, format)
    if failed:
        raise typer.Exit(1)


@app.command()
def encode(
    paths: Paths,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="STORE", help="Folder to write or add to.")
    ],
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="Use this model's encoder.")
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Learn the encoder by this recipe, not by default."),
    ] = None,
    skip_unreadable: Skip = False,
    seed: Seed = 0,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Write the images' signatures to a store. Run it again to resume, or to add images."""
    loaded = None if model is None else fv.load(model)
    with working_on(scheduler), progress_bars():
        done = fv.encode(
            paths,
            output,
            model=loaded,
            recipe=recipe,
            skip_unreadable=skip_unreadable,
            random_state=seed,
            n_jobs=jobs,
        )
    say(f"Encoded {len(done) - done.n_cached:,} images; {done.n_cached:,} were in the store")
    print(printable(done.folder))


for command in (searching.index, searching.search, searching.duplicates):
    app.command()(command)


@app.command()
def explain(
    model: Model,
    image: Annotated[Path, typer.Argument(metavar="IMAGE")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.png", help="File to write.")
    ],
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="The class to explain, if not the likeliest.")
    ] = None,
) -> None:
    """Draw over an image where the evidence for a class lies."""
    from fishervec.report.pictures import check_picture_output

    check_picture_output(output, inputs=[image])
    explanation = _load_classifier(model, -1).explain(image, label)
    with stopping_tidily():
        explanation.save(output)
    print(printable(f"{explanation.label} ({explanation.probability:.0%})"))
    say(f"Wrote {output}: red is evidence for that class, and blue against it")


@app.command()
def info(
    model: Model,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH...]", help="Images or folders, to draw the vocabulary with."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.png", help="Draw each word's best patches."),
    ] = None,
    jobs: Jobs = -1,
) -> None:
    """Say what a model is: its classes, channels, settings and quality. Draw its vocabulary."""
    from fishervec.cli.reports import print_model
    from fishervec.data.folders import expand_paths
    from fishervec.report.pictures import check_picture_output, write_picture

    if bool(paths) != bool(output):
        raise fv.InputError("drawing the vocabulary takes both images and -o FILE.png")
    loaded = fv.load(model)
    if paths and output:
        if not isinstance(loaded, fv.ImageClassifier | fv.ImageEncoder | fv.ImageIndex):
            raise fv.InputError(f"{model}: holds a {type(loaded).__name__}, which has no channels")
        check_picture_output(output, inputs=paths)
        with progress_bars():
            encoder = loaded if isinstance(loaded, fv.ImageEncoder) else loaded.encoder_
            picture = encoder.set_params(n_jobs=jobs).picture(expand_paths(paths))
        with stopping_tidily():
            write_picture(output, picture)
        say(f"Wrote {output}")
    print_model(loaded)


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
    from fishervec.cli.reports import print_figures

    with progress_bars():
        figures = model.evaluate(*dataset, **options)
    print_figures(figures, format)


def _load_classifier(path: Path, jobs: int) -> "ImageClassifier":
    model = fv.load(path)
    if not isinstance(model, fv.ImageClassifier):
        raise fv.InputError(
            f"{path}: holds a fitted {type(model).__name__}, which labels no images"
        )
    return model.set_params(n_jobs=jobs)


def main() -> None:
    # Numba and scikit-learn leave many objects that are never garbage. Searching them while
    # importing, and again on exit, would take a fifth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Redirected output on Windows has a code page that lacks most characters.
    # Writing line by line means that Ctrl-C leaves whole rows.
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    with stopping_at_once(), reporting():
        app(prog_name="fishervec")
