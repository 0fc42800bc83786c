"""The output of ``fishervec search`` and ``fishervec duplicates``."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from fishervec.cli.process import stopping_tidily
from fishervec.cli.rows import Row, Rows, print_csv, print_json
from fishervec.cli.terminal import say
from fishervec.errors import InputError, printable
from fishervec.pipeline.index import ImageIndex
from fishervec.search.matches import Match

_MOST_ROWS_SHOWN = 1001  # more than a sheet has room for, so that it says so


def print_matches(
    index: ImageIndex, paths: list[str], top: int, format: str, report: Path | None
) -> int:
    """Print each image's matches, and return how many could not be read."""
    results, shown = index.search_each(paths, top), list[Row]()
    rows = Rows(
        paths, (own if isinstance(own, InputError) else {"matches": _plain(own)} for own in results)
    )

    def keeping() -> Iterator[Row]:
        for row in rows:
            if report and len(shown) < _MOST_ROWS_SHOWN:
                shown.append(row)
            yield row

    if format == "json":
        print_json(keeping())
    elif format == "csv":
        lines = (line for row in keeping() for line in _lines(row))
        print_csv(["path", "rank", "match", "score", "error"], lines)
    else:
        for row in keeping():
            _print_block(
                row["path"] + f"  error: {row.get('error')}" * ("error" in row),
                row.get("matches", []),
            )
    if report:
        strips = [[{"path": row["path"], "score": 1.0}, *row.get("matches", [])] for row in shown]
        _write_sheet(report, f"Matches of {len(paths):,} images", strips, index)
    return rows.say_errors()


def print_groups(
    index: ImageIndex, found: list[list[Match]], format: str, report: Path | None
) -> None:
    groups = list(map(_plain, found))
    if format == "json":
        print_json(groups)
    elif format == "csv":
        lines = (
            (n, own["path"], own["score"]) for n, group in enumerate(groups, 1) for own in group
        )
        print_csv(["group", "path", "score"], lines)
    else:
        for number, group in enumerate(groups, 1):
            _print_block(f"group {number}", group)
    if report:
        _write_sheet(report, f"{len(groups):,} groups of near-duplicates", groups, index)


def _plain(matches: Iterable[Match]) -> list[Row]:
    return [
        {"path": own.path or f"image {own.number}", "score": round(own.score, 6)} for own in matches
    ]


def _lines(row: Row) -> list[list[str | float]]:
    if "error" in row:
        return [[row["path"], "", "", "", row["error"]]]
    return [
        [row["path"], n, own["path"], own["score"], ""] for n, own in enumerate(row["matches"], 1)
    ]


def _print_block(heading: str, matches: list[Row]) -> None:
    print(printable(heading))
    for own in matches:
        print(f"  {own['score']:6.3f}  {printable(own['path'])}")


def _write_sheet(path: Path, heading: str, rows: list[list[Row]], index: ImageIndex) -> None:
    from fishervec.report.sheet import write_sheet

    with stopping_tidily():
        pairs = [[(own["path"], own["score"]) for own in row] for row in rows]
        write_sheet(path, heading, pairs, index.n_jobs)
    say(f"Wrote {path}")
