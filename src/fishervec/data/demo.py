"""A small data set cut from the public-domain and CC0 photographs in scikit-image's wheel."""

import itertools
from importlib.util import find_spec
from pathlib import Path

from PIL import Image

from fishervec.errors import InputError

# Credits are in the docstrings of `skimage.data`.
_PHOTOGRAPHS = {
    "astronaut": "astronaut",
    "brick": "brick",
    "cat": "chelsea",
    "coffee": "coffee",
    "galaxies": "hubble_deep_field",
    "grass": "grass",
    "gravel": "gravel",
    "rocket": "rocket",
}
_GRID = 8


def write_demo_images(folder: Path) -> None:
    """Write ``train`` and ``test`` class folders: the dark and light squares of a chessboard."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: is not empty; give a new folder")
    if find_spec("skimage") is None:
        raise InputError("the demo uses the photographs in scikit-image: pip install scikit-image")
    from skimage import data

    for label, name in _PHOTOGRAPHS.items():
        photograph = getattr(data, name)()
        height, width = (side // _GRID for side in photograph.shape[:2])
        for row, column in itertools.product(range(_GRID), repeat=2):
            tile = photograph[row * height :, column * width :][:height, :width]
            path = (
                folder / ("test" if (row + column) % 2 else "train") / label / f"{row}{column}.png"
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(tile).save(path)
