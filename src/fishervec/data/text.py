"""Text files."""

import json
from pathlib import Path

from fishervec.errors import InputError

MAX_BYTES = 250 * 10**6


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Read UTF-8, -16 or -32. Older encodings look alike, and a guess would garble labels."""
    with path.open("rb") as file:
        data = file.read(limit + 1)  # a pipe or a device does not know its size
    check_bytes(len(data), limit)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise InputError(
            f"line {line} is not text in UTF-8 or UTF-16; save the file in the encoding UTF-8"
        ) from error


def check_bytes(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise InputError(f"holds more than the limit of {limit // 10**6} MB")
