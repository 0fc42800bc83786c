"""The error for bad input, and the logger for what is only worth a warning."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

logger = logging.getLogger("fishervec")

# Control codes, line and direction marks, and the stand-ins for undecodable bytes in file names.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class InputError(ValueError):
    """Something given to fishervec cannot be used. The message says what and why."""


class UnreadableImagesError(InputError):
    """Has one of ``reasons`` for each image that cannot be read."""

    def __init__(self, reasons: list[str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons

    def __str__(self) -> str:
        return "\n".join(self.reasons)


class ClusterError(RuntimeError):
    """The scheduler or a worker cannot do its part. The message says why."""


def some(names: Any, most: int = 5) -> str:
    """List the first few names of a list or an array, for a message."""
    first = (name.item() if hasattr(name, "item") else name for name in names[:most])
    shown = ", ".join(map(repr, first))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def printable(text: object) -> str:
    """Spell out control characters, so that a file name cannot steer a terminal or a page."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Start the message of any `InputError` with the file, set or channel that caused it."""
    try:
        yield
    except UnreadableImagesError:
        raise  # each reason names its image
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error.__cause__
