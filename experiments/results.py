"""Results are kept in the output folder, so a stopped run carries on."""

import hashlib
import json
import time
from contextlib import contextmanager
from pathlib import Path

import fishervec as fv
from fishervec.cli.terminal import say
from fishervec.errors import printable
from fishervec.storage.atomic import write_atomically


@contextmanager
def reporting(folder):
    """Make the folder for a report. Bad input ends the program with one line."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except (fv.InputError, OSError) as error:
        raise SystemExit(printable(f"error: {error}")) from error
    say(f"Wrote {folder / 'report.md'}")


class Results:
    def __init__(self, folder, *datasets):
        self._path = folder / "results.json"
        self._results = json.loads(self._path.read_text()) if self._path.exists() else {}
        self._inputs = _fingerprint(*datasets)

    def once(self, settings, run):
        results, key = self._results.setdefault(self._inputs, {}), json.dumps(settings)
        if key not in results:
            start = time.perf_counter()
            results[key] = run()
            write_atomically(self._path, json.dumps(self._results).encode())
            say(f"{time.perf_counter() - start:6.1f} s  {key}")
        return results[key]


def _fingerprint(*datasets):
    """Results are reused only for the same files, labels, code and recipes."""
    digest = hashlib.sha256()
    for images, labels in datasets:
        files = [(str(path.resolve()), path.stat().st_mtime_ns) for path in images]
        digest.update(ascii((files, labels)).encode())
    package = Path(fv.__file__).parent
    sources = [
        *package.rglob("*.py"),
        *package.rglob("*.toml"),
        *Path(__file__).parent.rglob("*.py"),
    ]
    for source in sorted(sources):
        digest.update(source.read_bytes())
    return digest.hexdigest()
