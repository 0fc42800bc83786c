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
_COLLAGE = {"brick": (100, 100), "chelsea": (130, 110)}  # the top left of each part
_COLLAGE_SIDE = 170


def write_demo_images(folder: Path) -> Path:
    """Write ``train`` and ``test`` class folders: one tile of each row is for training.

    Return one more picture, which has parts of two photographs side by side.
    """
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
                folder
                / ("train" if column == 3 * row % _GRID else "test")
                / label
                / f"{row}{column}.png"
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(tile).save(path)

    collage = Image.new("RGB", (2 * _COLLAGE_SIDE, _COLLAGE_SIDE))
    for index, (name, (left, top)) in enumerate(_COLLAGE.items()):
        part = getattr(data, name)()[top:, left:][:_COLLAGE_SIDE, :_COLLAGE_SIDE]
        collage.paste(Image.fromarray(part), (index * _COLLAGE_SIDE, 0))
    collage.save(path := folder / "collage.png")
    return path
