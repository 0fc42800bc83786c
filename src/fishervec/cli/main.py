"""The commands. Each imports what it needs when it runs, so that ``--help`` is quick."""

import atexit
import gc
import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import fishervec as fv
from fishervec.cli.process import reporting, stopping_at_once, stopping_tidily
from fishervec.cli.terminal import progress_bars, say

if TYPE_CHECKING:
    from fishervec.data.datasets import Dataset
    from fishervec.pipeline.classifier import ImageClassifier
    from fishervec.pipeline.encoder import ImageEncoder

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


class Convention(StrEnum):
    SKLEARN = "sklearn"
    VOC = "voc"


class RowFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by train.")]
Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA", help="A folder of class folders, a label table or a VOC folder."
    ),
]
Images = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where a table's images are, if not beside the table."),
]
Split = Annotated[
    str | None, typer.Option(metavar="NAME", help="A VOC folder's part, such as trainval or test.")
]
ImageColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="A table's column of image names.")
]
LabelColumns = Annotated[
    list[str] | None,
    typer.Option(
        "--label-column", metavar="NAME", help="A table's column of labels. Repeat it for several."
    ),
]
Skip = Annotated[
    bool, typer.Option("--skip-unreadable", help="Leave out images that cannot be read.")
]
Jobs = Annotated[int, typer.Option(metavar="N", help="Threads; -1 is all cores.")]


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
    """Learn to categorize and tag images from examples, in seconds, on a CPU."""


@app.command()
def demo(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[FOLDER]", help="Keep the pictures and the model in this folder."),
    ] = None,
    jobs: Jobs = -1,
) -> None:
    """Train and evaluate on tiles of public-domain photographs."""
    from tempfile import TemporaryDirectory

    from fishervec.data.demo import write_demo_images

    with stopping_tidily(), TemporaryDirectory(prefix="fishervec-demo-") as scratch:
        home = folder or Path(scratch)
        write_demo_images(home)
        model = _train(fv.ImageClassifier(n_jobs=jobs), fv.read_dataset(home / "train"))
        _evaluate(model, fv.read_dataset(home / "test"), Convention.SKLEARN, Format.TABLE)
        if folder:
            model.save(folder / "demo.fv")
            say(f"Try: fishervec predict {folder / 'demo.fv'} {folder / 'test' / 'cat'}")


@app.command()
def train(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="File to write.")],
    recipe: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE",
            help="default, fast, nonparametric, perronnin2007, leborgne2011, or a TOML file.",
        ),
    ] = "default",
    vocabulary: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Take this model's fitted channels, not the recipe's."),
    ] = None,
    images: Images = None,
    split: Split = None,
    image_column: ImageColumn = None,
    label_columns: LabelColumns = None,
    skip_unreadable: Skip = False,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same model.")] = 0,
    jobs: Jobs = -1,
) -> None:
    """Learn a model from labelled images."""
    from fishervec.storage.model_file import check_model_output

    check_model_output(output, inputs=[vocabulary] if vocabulary else [])
    donor = None if vocabulary is None else fv.load(vocabulary)
    model = fv.ImageClassifier(recipe, random_state=seed, n_jobs=jobs)
    _train(model, _read(data, images, split, image_column, label_columns), donor, skip_unreadable)
    with stopping_tidily():
        model.save(output)
    say(f"Saved {output}")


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
    format: Annotated[Format, typer.Option(help="How to print the figures.")] = Format.TABLE,
    jobs: Jobs = -1,
) -> None:
    """Measure a model on labelled images."""
    classifier = _load_classifier(model, jobs)
    dataset = _read(data, images, split, image_column, label_columns)
    _evaluate(classifier, dataset, convention, format, skip_unreadable)


@app.command()
def predict(
    model: Model,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images or folders.")],
    format: Annotated[RowFormat, typer.Option(help="How to print the labels.")] = RowFormat.TABLE,
    jobs: Jobs = -1,
) -> None:
    """Label images. One that cannot be read gets an error in its row, and the exit status is 1."""
    from fishervec.cli.predictions import print_predictions
    from fishervec.data.folders import expand_paths

    classifier = _load_classifier(model, jobs)
    if print_predictions(classifier, expand_paths(paths), format):
        raise typer.Exit(1)


@app.command()
def info(model: Model) -> None:
    """Say what a model is: its classes, channels and settings."""
    from fishervec.cli.reports import print_model

    print_model(fv.load(model))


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


def _train(
    model: "ImageClassifier",
    dataset: "Dataset",
    vocabulary: "ImageClassifier | ImageEncoder | None" = None,
    skip_unreadable: bool = False,
) -> "ImageClassifier":
    start = time.perf_counter()
    with progress_bars():
        model.fit(*dataset, vocabulary=vocabulary, skip_unreadable=skip_unreadable)
    kind = "classes" if model.label_form_ == "single" else "tags (any number an image)"
    say(
        f"Learnt {len(model.classes_):,} {kind} from {model.n_images_:,} images "
        f"in {time.perf_counter() - start:.1f} s"
    )
    return model


def _evaluate(
    model: "ImageClassifier",
    dataset: "Dataset",
    convention: Convention,
    format: Format,
    skip_unreadable: bool = False,
) -> None:
    from fishervec.cli.reports import print_figures

    with progress_bars():
        figures = model.evaluate(*dataset, convention=convention, skip_unreadable=skip_unreadable)
    print_figures(figures, format)


def _load_classifier(path: Path, jobs: int) -> "ImageClassifier":
    model = fv.load(path)
    if not isinstance(model, fv.ImageClassifier):
        raise fv.InputError(f"{path}: holds an encoder, which knows no classes")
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
