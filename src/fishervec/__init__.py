"""Fisher vectors for images and for any sets of local descriptors."""

from fishervec import exports

__version__ = "0.7.0"
__all__ = list(exports.MODULES)
# Imported on first use: Numba and scikit-learn take a second, which `--help` should not pay.
__getattr__ = exports.find


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
