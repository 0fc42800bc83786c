"""The large sets that the benchmarks run on. Each is written once, into a folder of your choice."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
_CORNERS = [(0, 0), (1, 0), (0, 1), (1, 1), (0.5, 0.5)]


def scene_views(scene15, work, views):
    """Class folders of all 4,485 scenes: up to five crops of each, and their mirror images.

    A crop has 98% of each side, and so costs as much as the original.
    """

    def write(folder):
        for number, path in enumerate(sorted(scene15.glob("*/*/*.jpg"))):
            (own := folder / path.parent.name).mkdir(parents=True, exist_ok=True)
            with Image.open(path) as image:
                width, height = image.width * 49 // 50, image.height * 49 // 50
                for view in range(views):
                    x, y = _CORNERS[view // 2]
                    left, top = int(x * (image.width - width)), int(y * (image.height - height))
                    crop = image.crop((left, top, left + width, top + height))
                    crop = ImageOps.mirror(crop) if view % 2 else crop
                    crop.save(own / f"{number:04}-{view}.jpg", quality=90)

    return _once(work / f"scenes-{views}", write)


def read_fashion(part):
    """Return the images and the labels of "train" or "t10k"."""

    def read(name, header):
        content = gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)


def fashion_folders(work, part):
    def write(folder):
        for number, (image, label) in enumerate(zip(*read_fashion(part), strict=True)):
            (folder / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / str(label) / f"{number:05}.png")

    return _once(work / f"fashion-{part}", write)


def _once(folder, write):
    if not folder.exists():
        write(partial := folder.with_suffix(".partial"))
        partial.rename(folder)
    return folder
