"""The error for bad input, and the logger for what is only worth a warning."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("fishervec")


class InputError(ValueError):
    """Something given to fishervec cannot be used. The message says what and why."""


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Start the message of any `InputError` with the file, set or channel that caused it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error.__cause__
