"""The output of ``fishervec search`` and ``fishervec duplicates``."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from fishervec.cli.process import stopping_tidily
from fishervec.cli.rows import Row, Rows, print_csv, print_json
from fishervec.cli.terminal import say
from fishervec.errors import InputError, printable
from fishervec.pipeline.index import ImageIndex
from fishervec.search.matches import Match

if TYPE_CHECKING:
    from fishervec.report.sheet import ContactSheet


def print_matches(
    index: ImageIndex, paths: list[str], top: int, format: str, sheet: "ContactSheet | None"
) -> int:
    """Print each image's matches, and return how many could not be read."""
    results = index.search_each(paths, top)
    rows = Rows(
        paths, (own if isinstance(own, InputError) else {"matches": _plain(own)} for own in results)
    )

    def keeping() -> Iterator[Row]:
        for row in rows:
            if sheet:
                sheet.add([(row["path"], 1.0), *_pairs(row.get("matches", []))])
            yield row

    if format == "json":
        print_json(keeping())
    elif format == "csv":
        lines = (line for row in keeping() for line in _lines(row))
        print_csv(["path", "rank", "match", "score", "error"], lines)
    else:
        for row in keeping():
            error = f"  error: {row['error']}" if "error" in row else ""
            _print_block(row["path"] + error, row.get("matches", []))
    if sheet:
        _write(sheet, f"Matches of {len(paths):,} images", index.n_jobs)
    return rows.say_errors()


def print_groups(
    index: ImageIndex, found: list[list[Match]], format: str, sheet: "ContactSheet | None"
) -> None:
    groups = list(map(_plain, found))
    if format == "json":
        print_json(groups)
    elif format == "csv":
        lines = ((n, *pair) for n, group in enumerate(groups, 1) for pair in _pairs(group))
        print_csv(["group", "path", "score"], lines)
    else:
        for number, group in enumerate(groups, 1):
            _print_block(f"group {number}", group)
    if sheet:
        for group in groups:
            sheet.add(_pairs(group))
        _write(sheet, f"{len(groups):,} groups of near-duplicates", index.n_jobs)


def _plain(matches: Iterable[Match]) -> list[Row]:
    return [
        {"path": own.path or f"image {own.number}", "score": round(own.score, 6)} for own in matches
    ]


def _pairs(matches: list[Row]) -> list[tuple[str, float]]:
    return [(own["path"], own["score"]) for own in matches]


def _lines(row: Row) -> list[list[str | float]]:
    if "error" in row:
        return [[row["path"], "", "", "", row["error"]]]
    return [[row["path"], n, *pair, ""] for n, pair in enumerate(_pairs(row["matches"]), 1)]


def _print_block(heading: str, matches: list[Row]) -> None:
    print(printable(heading))
    for own in matches:
        print(f"  {own['score']:6.3f}  {printable(own['path'])}")


def _write(sheet: "ContactSheet", heading: str, n_jobs: int | None) -> None:
    with stopping_tidily():
        sheet.write(heading, n_jobs)
    say(f"Wrote {sheet.path}")
