"""Checks of settings and arrays."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fishervec.errors import InputError

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


def check_whole(name: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")


def check_real(name: str, value: object, low: float, high: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def check_kind(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be a {kind.__name__}, not a {type(value).__name__}")


def check_list(name: str, value: object, longest: int) -> None:
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)
    if not is_list or not 1 <= len(value) <= longest:  # type: ignore[arg-type]
        raise InputError(f"{name} must be a list of 1 to {longest} values, not {value!r}")


def check_array(name: str, value: object, shape: tuple[int | None, ...]) -> None:
    """Require finite floats of this shape, in which None stands for any size above 0."""
    if not isinstance(value, np.ndarray) or value.dtype not in _FLOATS or value.ndim != len(shape):
        raise InputError(f"{name} must be a {len(shape)}-dimensional array of floats")
    if any(size != (wanted or size or 1) for size, wanted in zip(value.shape, shape, strict=True)):
        raise InputError(f"{name} has the shape {value.shape}, which does not fit the other arrays")
    if not np.isfinite(value).all():
        raise InputError(f"{name} holds NaN or infinity")


def as_array(name: str, value: object) -> NDArray[Any]:
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} must have rows of equal length") from error
    except (TypeError, RuntimeError) as error:  # such as a tensor that is on a GPU
        raise InputError(f"{name} cannot be read as a NumPy array: {error}") from error


def real_array(name: str, value: ArrayLike, ndim: int) -> NDArray[Any]:
    array = as_array(name, value)
    if array.ndim != ndim or array.dtype.kind not in "buif" or not array.size:
        raise InputError(
            f"{name} must be a {ndim}-dimensional array of real numbers, "
            f"not {array.dtype} of shape {array.shape}"
        )
    return array


def as_matrix(X: Any, fewest: int = 1) -> NDArray[Any]:
    """Read the X of a scikit-learn estimator, with its rules and its messages. NaN passes."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "buif":
        return X  # its check takes longer than a small fit
    from sklearn.utils import check_array

    try:
        return check_array(X, ensure_all_finite=False, ensure_min_samples=fewest)
    except ValueError as error:
        raise InputError(str(error)) from error


def check_features(estimator: Any, X: NDArray[Any]) -> None:
    if X.shape[1] != estimator.n_features_in_:
        raise InputError(
            f"X has {X.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input"
        )
