"""Replacing a file whole or not at all."""

import os
import secrets
from pathlib import Path

from fishervec.errors import InputError


def check_writable(path: Path) -> None:
    """Say now, before any long work, if `write_atomically` is bound to fail."""
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give a file name")
    if not folder.is_dir():
        raise InputError(f"{path}: the folder {folder} does not exist")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"{path}: the folder {folder} cannot be written to")


def write_atomically(path: Path, content: bytes) -> None:
    """After a kill, a power cut or a full disk, ``path`` is either as it was or complete."""
    target = Path(os.path.realpath(path))  # a symbolic link keeps pointing at the file
    temporary = target.with_name(f".fishervec-{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
