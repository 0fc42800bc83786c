"""The error for bad input, and the logger for what is only worth a warning."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

logger = logging.getLogger("fishervec")


class InputError(ValueError):
    """Something given to fishervec cannot be used. The message says what and why."""


class UnreadableImagesError(InputError):
    """Has one of ``reasons`` for each image that cannot be read."""

    def __init__(self, reasons: list[str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons

    def __str__(self) -> str:
        return "\n".join(self.reasons)


def some(names: Any, most: int = 5) -> str:
    """List the first few names of a list or an array, for a message."""
    first = (name.item() if hasattr(name, "item") else name for name in names[:most])
    shown = ", ".join(map(repr, first))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Start the message of any `InputError` with the file, set or channel that caused it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error.__cause__
