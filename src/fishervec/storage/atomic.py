"""Replacing a file whole or not at all."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fishervec.errors import InputError

TEMPORARY_FILES = ".fishervec-*.tmp"

_HEAD_BYTES = 256


def check_output(
    path: Path, kind: str, is_ours: Callable[[Path], bool], inputs: Iterable[Path] = ()
) -> None:
    """Refuse a path that cannot be written, or that holds anything but such a file of ours."""
    _check_writable(path)
    if path.exists() and any(own.exists() and own.samefile(path) for own in inputs):
        raise InputError(f"{path}: is also an input; choose another name")
    if path.exists() and (not path.is_file() or (path.stat().st_size and not is_ours(path))):
        raise InputError(
            f"{path}: exists and is not a fishervec {kind}, or is damaged; choose another name"
        )


def starts_with_mark(mark: bytes, path: Path) -> bool:
    with path.open("rb") as file:
        return mark in file.read(_HEAD_BYTES)


def _check_writable(path: Path) -> None:
    """Say now, before any long work, if `write_atomically` is bound to fail."""
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give a file name")
    if not folder.is_dir():
        raise InputError(f"{path}: the folder {folder} does not exist; make it first")
    if path.exists() and not os.access(path, os.W_OK):  # renaming would replace it all the same
        raise InputError(f"{path}: is read-only; choose another name")
    try:
        # Permissions do not tell of a full disk, a quota or a file server's own rules.
        with tempfile.TemporaryFile(buffering=0, dir=folder) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise InputError(
            f"{path}: the folder {folder} cannot be written to ({error.strerror}); choose another"
        ) from error


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """After a kill, a power cut or a full disk, ``path`` is either as it was or complete."""
    target = Path(os.path.realpath(path))  # a symbolic link keeps pointing at the file
    temporary = target.with_name(TEMPORARY_FILES.replace("*", secrets.token_hex(8)))
    try:
        with temporary.open("xb") as file:
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
