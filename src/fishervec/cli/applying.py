"""The commands that put a model to use, or show what it is."""

from pathlib import Path
from typing import Annotated

import typer

import fishervec as fv
from fishervec.cli.loading import load_classifier
from fishervec.cli.options import Jobs, Model, Paths, RowFormat, Scheduler, Seed, Skip
from fishervec.cli.process import stopping_tidily, working_on
from fishervec.cli.terminal import progress_bars, say
from fishervec.errors import printable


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

    classifier = load_classifier(model, jobs)
    answering = classifier.answering(top, min_confidence)
    with working_on(scheduler):
        failed = print_predictions(classifier, expand_paths(paths), answering, format)
    if failed:
        raise typer.Exit(1)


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
    explanation = load_classifier(model, -1).explain(image, label)
    with stopping_tidily():
        explanation.save(output)
    print(printable(f"{explanation.label} ({explanation.probability:.0%})"))
    say(f"Wrote {output}: red is evidence for that class, and blue against it")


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
    from fishervec.cli.description import print_model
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
