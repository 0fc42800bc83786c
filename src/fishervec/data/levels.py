"""Which stored values are black and white."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fishervec.errors import InputError

DEPTHS = (8, 10, 12, 14, 16, 24, 32, 64)  # the bits that cameras and scanners fill

_WIDENED = (257, 256)  # what 8-bit values are multiplied by to make them 16-bit
_OVERSHOOT = 0.5  # how far filters and noise may take floats outside [0, 1]
_STRAY = 0.1  # and how much of the whole brightness may lie there
_RINGING = 1 / 8  # of the largest value: as far as a dark frame or a filter takes others below 0
_BRIGHTEST_SCENE = 16  # linear light seldom passes this; floats that do are on an integer scale
_MARKED, _FEW = 2**16 - 1, 1e-3  # how a camera marks its dead pixels, and their share


class Levels(NamedTuple):
    black: float
    white: float
    depth: int | None = None  # the bits, if they were inferred from the values

    @classmethod
    def inferred(cls, depth: int, signed: bool) -> Self:
        black = -(2 ** (depth - 1)) * signed
        return cls(black, black + 2**depth - 1, depth)

    def to_unit(self, samples: NDArray[Any]) -> NDArray[np.float32]:
        if self == UNIT and samples.min() >= 0 and samples.max() <= 1:
            return np.ascontiguousarray(samples, np.float32)
        if self.black:
            samples = np.subtract(samples, float(self.black), dtype=np.float32)
        unit = np.divide(samples, float(self.white - self.black), dtype=np.float32, order="C")
        return unit if samples.dtype == np.uint8 else unit.clip(0, 1, out=unit)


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
    if is_float:
        is_whole = low >= 0 and (samples == np.rint(samples)).all()
        if not (-(2**31) <= low <= high < 2**31 and (is_whole or high > _BRIGHTEST_SCENE)):
            raise _out_of_range(samples)
        high /= 1 if is_whole else 1 + _RINGING
    if high == _MARKED and (marked := samples == _MARKED).mean() < _FEW:
        rest = samples.max(initial=0, where=~marked).item()
        high = rest if 2**8 <= rest < 2**14 else high
    # 8 bits that were widened tell nothing of a camera, and can be dark without being shallow.
    if 2**8 <= high < 2**16 and low >= 0 and any(_are_multiples(samples, n) for n in _WIDENED):
        return Levels(0, 2**16 - 1)
    if samples.itemsize > 2 and high < 2**8 and -low <= _RINGING * high:
        return BYTES  # such as Pillow's modes I and F
    signed = -low > _RINGING * max(high, 0)
    span = 2 * max(-low, high + 1) if signed else high + 1
    return Levels.inferred(next(depth for depth in DEPTHS if span <= 2**depth), signed)


def _are_multiples(samples: NDArray[Any], factor: int) -> bool:
    return not any((part % factor).any() for part in (samples[::16, ::16], samples))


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
