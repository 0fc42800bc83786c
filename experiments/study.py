"""Training and testing recipes on one data set. Results are kept, so a stopped run carries on."""

import hashlib
import json
import time
from pathlib import Path

import fishervec as fv
from fishervec.cli.terminal import say
from fishervec.storage.atomic import write_atomically


class Study:
    def __init__(self, train, test, foreign, folder):
        self.train, self.test, self.foreign = train, test, foreign
        self._path = folder / "results.json"
        self._results = json.loads(self._path.read_text()) if self._path.exists() else {}
        self._inputs = _fingerprint(train, test, (foreign, None))

    def measure(self, recipe, seed=0, foreign=False):
        """Return the figures of `ImageClassifier.evaluate`, and two of the first channel.

        These are its number of values, and how many of them a class's classifier uses.
        """

        def run():
            lender = fv.ImageEncoder(recipe, random_state=seed)
            vocabulary = lender.fit(self.foreign) if foreign else None
            model = fv.ImageClassifier(recipe, random_state=seed)
            figures = model.fit(*self.train, vocabulary=vocabulary).evaluate(*self.test)
            weights = model.classifier_.coef_[:, next(iter(model.columns_.values()))]
            return figures | {"values": weights.shape[1], "used": (weights != 0).sum(axis=1).mean()}

        return self.once({"recipe": recipe, "seed": seed, "foreign": foreign}, run)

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
