"""Messages, tables and progress bars, in which users' text stays text."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.cells import cell_len

from fishervec.errors import printable


def say(message: str) -> None:
    """Write one line to standard error, which keeps standard output for results."""
    print(printable(message), file=sys.stderr)


def print_table(rows: Sequence[Sequence[object]], numbers_from: int | None = None) -> None:
    """Print aligned columns, never cut or wrapped. Those from ``numbers_from`` align right."""
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print_row(row, widths, numbers_from)


def print_row(
    row: Sequence[object], widths: Sequence[int], numbers_from: int | None = None
) -> None:
    padded = []
    for column, (cell, width) in enumerate(zip(map(printable, row), widths, strict=True)):
        space = " " * (width - cell_len(cell))
        is_number = numbers_from is not None and column >= numbers_from
        padded.append(space + cell if is_number else cell + space)
    print("  ".join(padded).rstrip())


def width_of(cell: object) -> int:
    return cell_len(printable(cell))


@contextmanager
def progress_bars(wanted: bool = True) -> Iterator[None]:
    """Show the library's current stage on standard error, if that is a terminal."""
    from rich import progress
    from rich.console import Console

    from fishervec.execution import progress_listener

    class CursorKeeping(Console):
        def show_cursor(self, show: bool = True) -> bool:
            return False  # Ctrl-C leaves no time to show it again

    console = CursorKeeping(stderr=True)
    if not (wanted and console.is_terminal):
        yield
        return
    columns = (
        progress.TextColumn("{task.description:<18}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)

        def show(stage: str, done: int, total: int) -> None:
            if done:
                bar.update(task, completed=done)
            else:
                bar.reset(task, total=total, description=stage)

        token = progress_listener.set(show)
        try:
            yield
        finally:
            progress_listener.reset(token)
