"""The base of everything that can be named in a recipe or stored in a model."""

import os
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_whole


class Component(BaseEstimator):
    """A scikit-learn estimator that declares what it learns, and can check itself."""

    _kind: ClassVar[str] = "model"  # a file replaces only one of its own kind
    _learnt: ClassVar[tuple[str, ...]] = ()  # the attributes that a file must hold

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it, fitted, to one file that `fishervec.load` reads. The file holds no pickle."""
        from fishervec.storage.model_file import write_model

        check_is_fitted(self)
        self._check_settings()
        self._prepare()  # a setting that was changed since fitting would make the file unusable
        write_model(Path(path), self)

    def _check_settings(self) -> None:
        """Raise `InputError` unless the constructor's arguments are usable."""

    def _prepare(self) -> None:
        """Check the learnt attributes against each other, and derive what kernels need."""

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self._learnt)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Kernel layouts belong to the processor, and a pickle may come from another.
        if self.__sklearn_is_fitted__():
            self._prepare()


RandomState = int | np.random.RandomState | np.random.Generator | None


def make_rng(random_state: RandomState) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    if not isinstance(random_state, np.random.Generator | None):
        check_whole("the seed (random_state)", random_state, 0, 2**64 - 1)
    return np.random.default_rng(random_state)


def draw_seed(random_state: RandomState) -> int:
    return int(make_rng(random_state).integers(2**31))
