"""The program. Each command imports what it needs when it runs, so that ``--help`` is quick."""

import atexit
import gc
import sys
from typing import Annotated

import typer

import fishervec as fv
from fishervec.cli.applying import encode, explain, info, predict
from fishervec.cli.imports import defer_scipy_stats
from fishervec.cli.process import reporting, stopping_at_once
from fishervec.cli.searching import duplicates, index, search
from fishervec.cli.training import demo, evaluate, train

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (demo, train, evaluate, predict, encode, index, search, duplicates, explain, info):
    app.command()(command)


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


def main() -> None:
    # Numba and scikit-learn leave many objects that are never garbage. Searching them while
    # importing, and again on exit, would take a fifth of a short command's time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    defer_scipy_stats()
    # Redirected output on Windows has a code page that lacks most characters.
    # Writing line by line means that Ctrl-C leaves whole rows.
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    with stopping_at_once(), reporting():
        app(prog_name="fishervec")
