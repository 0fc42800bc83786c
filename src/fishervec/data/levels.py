"""Which stored values are black and white."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fishervec.errors import InputError

_DEPTHS = (8, 10, 12, 14, 16, 24, 32, 64)  # the bits that cameras and scanners fill
_WIDENED = (257, 256)  # what 8-bit values are multiplied by to make them 16-bit
_OVERSHOOT = 0.5  # how far filters and noise may take floats outside [0, 1]
_STRAY = 0.1  # and how much of the whole brightness may lie there
_BRIGHTEST_SCENE = 16  # linear light seldom passes this; floats that do are on the scale of bytes


class Levels(NamedTuple):
    black: float
    white: float

    def to_unit(self, samples: NDArray[Any]) -> NDArray[np.float32]:
        if samples.dtype.kind == "f":
            low, high = sorted(self)
            if samples.min() < low or samples.max() > high:
                samples = samples.clip(low, high)
        if self == UNIT:
            return np.ascontiguousarray(samples, np.float32)
        if self.black:
            samples = np.subtract(samples, float(self.black), dtype=np.float32)
        return np.divide(samples, float(self.white - self.black), dtype=np.float32, order="C")


UNIT, BYTES = Levels(0, 1), Levels(0, 255)


def array_levels(samples: NDArray[Any]) -> Levels:
    """For a caller's array, which is easier to convert than to guess at."""
    if samples.dtype.kind == "f":
        if not _is_unit(samples):
            raise _out_of_range(samples)
        return UNIT
    if samples.dtype.kind not in "bu" or samples.itemsize > 2:
        raise InputError(
            f"the range of {samples.dtype} pixels is unknown; use uint8, uint16 or floats in [0, 1]"
        )
    return file_levels(samples)


def file_levels(samples: NDArray[Any]) -> Levels:
    """For decoded samples. Wide integers are taken to have the fewest usual bits that hold them."""
    if samples.dtype == np.uint8:
        return BYTES
    is_float = samples.dtype.kind == "f"
    if samples.dtype.kind == "b" or (is_float and _is_unit(samples)):
        return UNIT
    if samples.dtype.kind not in "uif":
        raise InputError(f"holds {samples.dtype} values, which are not brightnesses")
    low, high = samples.min().item(), samples.max().item()
    if is_float and not (0 <= low <= high < 2**16 and (samples == np.rint(samples)).all()):
        if low < 0 or not _BRIGHTEST_SCENE < high < 256:  # such as Pillow's mode F
            raise _out_of_range(samples)
        return BYTES
    if low < 0:
        half = next(2 ** (bits - 1) for bits in _DEPTHS if max(-low, high + 1) <= 2 ** (bits - 1))
        return Levels(-half, half - 1)
    white = next(2**bits - 1 for bits in _DEPTHS if high < 2**bits)
    if 2**8 <= high < 2**14 and any(not high % n and not (samples % n).any() for n in _WIDENED):
        white = 2**16 - 1  # a dark picture, not a shallow one
    return Levels(0, white if is_float else min(white, np.iinfo(samples.dtype).max))


def _is_unit(floats: NDArray[Any]) -> bool:
    low, high = floats.min(), floats.max()
    if not -_OVERSHOOT <= low <= high <= 1 + _OVERSHOOT:
        return False
    if low >= -1 / 255 and high <= 1 + 1 / 255:
        return True
    # An image less its mean can be within the overshoot, but clipping would take half of it.
    kept = floats.clip(0, 1)
    return bool(np.abs(floats - kept).mean(dtype=float) <= _STRAY * kept.mean(dtype=float))


def _out_of_range(floats: NDArray[Any]) -> InputError:
    return InputError(
        f"float pixels must lie in [0, 1], but these go from {floats.min():g} to {floats.max():g}; "
        "scale them to that range"
    )
