"""The commands that make and use an index."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

import fishervec as fv
from fishervec.cli.loading import load_index
from fishervec.cli.options import Jobs, Paths, Quantizer, RowFormat, Scheduler, Seed, Skip
from fishervec.cli.process import stopping_tidily, working_on
from fishervec.cli.terminal import progress_bars, say

if TYPE_CHECKING:
    from fishervec.pipeline.index import ImageIndex
    from fishervec.report.sheet import ContactSheet

Index = Annotated[Path, typer.Argument(metavar="INDEX", help="A file written by index.")]
ResultFormat = Annotated[RowFormat, typer.Option(help="How to print the results.")]
Sheet = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Also write a contact sheet.")
]


def index(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="INDEX", help="File to write or update.")
    ],
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH...", help="Images or folders.")
    ] = None,
    n_bytes: Annotated[
        int | None,
        typer.Option("--bytes", metavar="N", help="For each image's code; 128 by default."),
    ] = None,
    quantizer: Annotated[
        Quantizer | None, typer.Option(help="Two bits a dimension (the default), or signs.")
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="Use this model's or index's encoder."),
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Learn the encoder by this recipe, not by search."),
    ] = None,
    drop: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Take this image or folder out. Repeat it for several."),
    ] = None,
    skip_unreadable: Skip = False,
    seed: Seed = 0,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Index images for search. Run it again to take in new, changed and deleted files."""
    from fishervec.storage.model_file import check_model_output

    if model and recipe:
        raise fv.InputError("give either a model or a recipe, not both")
    check_model_output(output, inputs=[model] if model else [], kind="index")
    lender = None if model is None else fv.load(model)
    asked = {"recipe": recipe, "n_bytes": n_bytes, "quantizer": quantizer and quantizer.value}
    settings: Any = {name: value for name, value in asked.items() if value is not None}
    dropped = 0
    with working_on(scheduler), progress_bars():
        if output.exists() and output.stat().st_size:
            _check_made_so(made := load_index(output, jobs), output, settings, lender)
            dropped = made.remove(drop).changes_.dropped if drop else 0
            made.update(paths or [], skip_unreadable=True)
        elif drop:
            raise fv.InputError(f"{output}: no such index to drop images from")
        else:
            if isinstance(lender, fv.ImageIndex):
                _check_made_so(lender, model, settings, None)
            made = fv.ImageIndex(**settings, random_state=seed, n_jobs=jobs)
            made.fit(paths or [], model=lender, skip_unreadable=True)
    changes = made.changes_
    with stopping_tidily():
        made.save(output)
    done = f"{changes.added:,} new or changed, {dropped + changes.dropped:,} dropped"
    say(f"Saved {output}: {len(made.codes_):,} images, {done}")
    if changes.unreadable and not skip_unreadable:
        advice = "Repair or remove them, or give --skip-unreadable"
        say(f"error: {changes.unreadable:,} could not be read. {advice}")
        raise typer.Exit(1)


def search(
    index: Index,
    paths: Paths,
    top: Annotated[int, typer.Option(metavar="K", help="Matches for each image.")] = 10,
    format: ResultFormat = RowFormat.TABLE,
    report: Sheet = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Find the indexed images that are most like these."""
    from fishervec.cli.matches import print_matches
    from fishervec.data.folders import expand_paths

    sheet = _start_sheet(report)
    with working_on(scheduler):
        failed = print_matches(load_index(index, jobs), expand_paths(paths), top, format, sheet)
    if failed:
        raise typer.Exit(1)


def duplicates(
    index: Index,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="SCORE", help="From which two images count as one, up to 1."),
    ] = None,
    format: ResultFormat = RowFormat.TABLE,
    report: Sheet = None,
    jobs: Jobs = -1,
) -> None:
    """List the groups of near-duplicates in an index."""
    from fishervec.cli.matches import print_groups

    sheet = _start_sheet(report)
    loaded = load_index(index, jobs)
    with progress_bars():
        groups = loaded.duplicates(threshold)
    print_groups(loaded, groups, format, sheet)
    say(f"Found {len(groups):,} groups, with {sum(map(len, groups)):,} images")


def _start_sheet(path: Path | None) -> "ContactSheet | None":
    if path is None:
        return None
    from fishervec.report.sheet import ContactSheet

    return ContactSheet(path)


def _check_made_so(made: "ImageIndex", path: Path | None, settings: Any, lender: Any) -> None:
    """Options cannot change an index, so they must agree with it."""
    from fishervec.pipeline.cache import identity_of
    from fishervec.pipeline.classifier import encoder_of
    from fishervec.pipeline.recipe import read_recipe

    def refuse(option: str) -> NoReturn:
        raise fv.InputError(
            f"{path}: was made with {option}; leave that option out, or make a new index"
        )

    n_bytes, quantizer = made.compressor_.n_bytes, made.compressor_.quantizer
    if settings.get("n_bytes", n_bytes) != n_bytes:
        refuse(f"--bytes {n_bytes}")
    if settings.get("quantizer", quantizer) != quantizer:
        refuse(f"--quantizer {quantizer}")
    if "recipe" in settings:
        # Not its encoder, whose vocabularies may have been cut down for a few images.
        asked, own = read_recipe(settings["recipe"]), made.recipe_ and read_recipe(made.recipe_)
        if not (own and asked.encodes_like(own.pixels, own.channels)):
            refuse("another recipe")
    if lender is not None:
        lent = lender.encoder_ if isinstance(lender, fv.ImageIndex) else encoder_of(lender)
        if identity_of(lent) != identity_of(made.encoder_):
            refuse("another encoder")
