"""Which of a table's columns hold labels, and what their cells mean."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fishervec.data.headings import ASIDES, LABELS, NUMBERED_LABELS, SPLIT_FLAGS, as_word, suggests
from fishervec.data.lists import read_lists
from fishervec.data.sheets import tidy
from fishervec.errors import InputError, logger, some

_WORDS = dict.fromkeys(["true", "yes", *"xy✓✔"], 1) | dict.fromkeys(["false", "no", "n"], 0)


class Column(NamedTuple):
    name: str
    cells: Sequence[str]


def read_columns(
    columns: list[Column], lines: Sequence[int], wanted: Sequence[str] = ()
) -> list[list[str]]:
    """Return each row's labels, from the columns other than the images'."""
    chosen = _pick(columns, wanted) if wanted else _choose(columns)
    if left_out := [column.name for column in columns if column not in chosen and not wanted]:
        names = some([column.name for column in chosen])
        logger.warning("Reading the labels from %s, and not from %s", names, some(left_out))
    if len(chosen) > 1 and all(map(_is_flags, chosen)):
        return read_flags(chosen, lines)
    lists = (read_lists(column.cells, lines) for column in chosen)
    labels = [sorted(set().union(*row)) for row in zip(*lists, strict=True)]
    if not wanted:
        _check_case(labels, lines)
    empty = [line for line, own in zip(lines, labels, strict=True) if not own]
    if empty and max(map(len, labels)) == 1 and len(set().union(*labels)) > 1:
        logger.warning(
            "The labels count as tags, because these lines have none: %s. "
            "For one class an image, fill them in or delete them",
            some(empty),
        )
    return labels


def read_flags(columns: list[Column], lines: Sequence[int]) -> list[list[str]]:
    for name, count in Counter(column.name for column in columns).items():
        if not name or count > 1:
            raise InputError(f"each label column needs a name of its own, and one is {name!r}")
    filled = [column for column in columns if any(column.cells)]
    values = {_flag(cell) for column in filled for cell in set(column.cells)}
    # Beside zeros, -1 or an empty cell could as well mean "not known".
    absent = next((value for value in (0, -1) if value in values), "")
    labels: list[list[str]] = [[] for _ in lines]
    for name, cells in filled:
        for own, line, cell in zip(labels, lines, cells, strict=True):
            if (flag := _flag(cell)) == 1:
                own.append(name)
            elif flag != absent:
                raise InputError(f"line {line}: the column {name!r} must hold 0 or 1, not {cell!r}")
    for name in sorted({column.name for column in columns}.difference(*labels)):
        logger.warning("Leaving out a label that no image has: %r", name)
    return [sorted(own) for own in labels]


def _pick(columns: list[Column], wanted: Sequence[str]) -> list[Column]:
    picked = []
    for name in dict.fromkeys(tidy(wanted)):
        exact = [column for column in columns if column.name == name]
        found = exact or [column for column in columns if as_word(column.name) == as_word(name)]
        if len(found) != 1:
            names = some([column.name for column in columns], 20)
            raise InputError(f"has no single label column {name!r}; its columns are {names}")
        picked += found
    return picked


def _choose(columns: list[Column]) -> list[Column]:
    if len(columns) == 1:
        return columns
    named = [column for column in columns if suggests(column.name, LABELS)]
    numbered = [column for column in columns if suggests(column.name, NUMBERED_LABELS)]
    kept = [column for column in columns if not _is_aside(column)]
    flags = [column for column in kept if _is_flags(column)]
    if len(flags) == len(kept) and sum(any(column.cells) for column in flags) > 1:
        return flags  # even if a tag is called "label"
    if len(used := [column for column in named if any(column.cells)]) == 1:
        return used + [column for column in numbered if not _is_flags(column)]
    if not named:
        if numbered and not all(map(_is_flags, numbered)):
            return numbered
        if len(filled := [column for column in kept if any(column.cells)]) == 1 and len(flags) < 2:
            return filled
        if len(flags) > 1 and not any(_is_like_classes(c) for c in kept if not _is_flags(c)):
            return flags
    names = some([column.name for column in used or kept or columns])
    raise InputError(
        f"which of the columns {names} hold the labels? "
        "Give --label-column, or label_columns= in Python"
    )


def _is_aside(column: Column) -> bool:
    """A tag can be called "date" too."""
    is_tag = column.name and any(column.cells) and {_flag(cell) for cell in column.cells} <= {0, 1}
    return suggests(column.name, SPLIT_FLAGS) or (not is_tag and suggests(column.name, ASIDES))


def _is_flags(column: Column) -> bool:
    """Mostly: a stray cell must be reported, and not make the column something else."""
    counts = Counter(filter(None, column.cells))
    return 2 * sum(n for cell, n in counts.items() if _flag(cell) is not None) >= counts.total()


def _is_like_classes(column: Column) -> bool:
    filled = list(filter(None, column.cells))
    return 2 * len(filled) > len(column.cells) and 1 < len(set(filled)) < len(filled)


@functools.lru_cache(maxsize=256)
def _flag(cell: str) -> float | str | None:
    """1, 0, -1 or an empty cell. Anything else is None."""
    try:
        return number if (number := float(cell)) in (-1, 0, 1) else None
    except ValueError:
        return cell and _WORDS.get(cell.lower())


def _check_case(labels: list[list[str]], lines: Sequence[int]) -> None:
    """A slip of the shift key would make a class of its own. Single letters are meant so."""
    seen: dict[str, tuple[str, int]] = {}
    for own, line in zip(labels, lines, strict=True):
        for label in own:
            first, first_line = seen.setdefault(label.lower(), (label, line))
            if label != first and len(label) > 1:
                raise InputError(
                    f"{first!r} in line {first_line} and {label!r} in line {line} differ only in "
                    "letter case; spell them alike, or give --label-column to keep them apart"
                )
