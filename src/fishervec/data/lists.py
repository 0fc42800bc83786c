"""The labels in a table's cells, as people and programs write them."""

import ast
import re
import warnings
from collections.abc import Sequence

from fishervec.data.sheets import tidy
from fishervec.errors import InputError, logger

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NOTHING = ("()", "{}", "set()", "character(0)")
# Python's lists, tuples and sets, and R's vectors.
_LIST = re.compile(r"\[(['\"\d].*|np\..*|)\]|c?[({](['\"].*|\d+,[\d, ]*)[)}]", re.S)
_NUMPY_SCALAR = re.compile(rf"\bnp\.\w+\(({_QUOTED}|\d+)\)")


def read_lists(cells: Sequence[str], lines: Sequence[int]) -> list[set[str]]:
    distinct = dict(zip(reversed(cells), reversed(lines), strict=True))
    all_lists = all(cell[0] + cell[-1] == "[]" for cell in distinct if cell) and any(
        cell == "[]" or "," in cell for cell in distinct
    )
    labels = {}
    for cell, line in distinct.items():
        try:
            labels[cell] = set(tidy(_split(cell, all_lists))) - {""}
        except (SyntaxError, ValueError) as error:
            raise InputError(
                f"line {line}: {cell[:80]!r} is not a list of labels; "
                "write one as in ['sea', 'sky'], or give each label a 0/1 column"
            ) from error
    _warn_of_spaces(set().union(*labels.values()))
    return [labels[cell] for cell in cells]


def _split(cell: str, is_list: bool) -> list[str]:
    if cell in _NOTHING:
        return []
    if is_list or _LIST.fullmatch(cell):
        found = _split_items(cell.removeprefix("c")[1:-1])
        if len(found) > 2 and set(found) <= {"0", "1"}:
            raise ValueError("flags")
        if cell.startswith("["):
            return found
    else:
        found = re.split("[,;|]", cell)
    pairs = zip("([{", ")]}", strict=True) if found[1:] else ()
    if any(label.count(left) != label.count(right) for left, right in pairs for label in found):
        raise ValueError("cut within brackets")
    return found


def _split_items(items: str) -> list[str]:
    """As JSON, Python or NumPy writes them. NumPy leaves out the commas."""
    if re.fullmatch(r"[\d\s]*", items):
        return items.split()
    tokens = re.findall(rf"({_QUOTED})|([^,\s][^,]*)", _NUMPY_SCALAR.sub(r"\1", items))
    if any(bare.startswith(":") for _, bare in tokens):
        raise ValueError("a mapping")
    with warnings.catch_warnings(action="ignore"):  # about backslashes
        found = [
            ast.literal_eval(text or bare) if text or bare[0] in "'\"" else bare
            for text, bare in tokens
        ]
    # JSON writes an emoji as two halves.
    return [str(label).encode("utf-16", "surrogatepass").decode("utf-16") for label in found]


def _warn_of_spaces(labels: set[str]) -> None:
    """A space can be part of a name, but names seldom outnumber their words."""
    if len(labels) > len({word for label in labels for word in label.split()}):
        example = max(sorted(labels), key=lambda label: len(label.split()))
        logger.warning("%r is read as one label; if it is several, separate them by ;", example)
