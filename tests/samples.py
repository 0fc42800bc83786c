"""Seeded inputs for the tests."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image
from safetensors import safe_open
from scipy import ndimage

from benchmarks import vlfeat
from fishervec.storage.model_file import _checksum

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real image sets are not here")
needs_vlfeat = pytest.mark.skipif(not vlfeat.LIBRARY.exists(), reason="run `make oracles`")

TEXTURES = ("across", "diagonal", "down")
TINT = (1, 0.8, 0.6)
FUZZ_ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))

_ENCODER = {"type": "FisherVector", "n_components": 4, "pca": 5, "positions": True}
SMALL_RECIPE = {
    "pixels": 48 * 48,
    "channels": {
        "sift": {
            "descriptor": {"type": "DenseSift", "step": 4, "bin_sizes": [2, 4]},
            "encoder": _ENCODER | {"pyramid": [[1, 1], [2, 1]]},
        },
        "patches": {"descriptor": {"type": "PixelPatches", "size": 6}, "encoder": _ENCODER},
        "color": {
            "descriptor": {"type": "ColorStatistics", "step": 4, "cell_sizes": [2]},
            "encoder": _ENCODER,
        },
    },
}


def mixture(components, dimension, seed=0):
    """Weights, means and variances of Gaussians that overlap in any dimension."""
    rng = np.random.default_rng(seed)
    shape = (components, dimension)
    means = rng.normal(size=shape) * 2 / np.sqrt(dimension)
    return rng.dirichlet(np.full(components, 5.0)), means, rng.uniform(0.7, 1.3, shape)


def draw(count, weights, means, variances, seed=1):
    rng = np.random.default_rng(seed)
    chosen = rng.choice(len(weights), count, p=weights)
    return rng.normal(means[chosen], np.sqrt(variances[chosen])).astype(np.float32)


def crowded(count):
    """Descriptors that each lie near several of 256 Gaussians, as those of images do."""
    weights, means, variances = mixture(256, 48)
    return draw(count, weights, 2.6 * means, variances)


def clouds(*shape, seed=0):
    """An image with detail everywhere."""
    noise = np.random.default_rng(seed).random(shape)
    return (0.8 * ndimage.uniform_filter(noise, 3, axes=(0, 1)) + 0.2 * noise).astype(np.float32)


def stripes(direction, seed, tint=None, shape=(48, 48), strength=0.25):
    """Noisy 8-bit stripes. RandomState's stream is frozen, so saved scores stay valid."""
    rng = np.random.RandomState(seed)
    y, x = np.indices(shape)
    along = {"across": y, "down": x, "diagonal": (x + y) / 1.4}[direction]
    image = 0.5 + strength * np.sin(along * rng.uniform(0.6, 1.0) + rng.uniform(0, 6))
    image += rng.normal(0, 0.08, shape)
    if tint is not None:
        image = image[..., None] * tint
    return (image.clip(0, 1) * 255).astype(np.uint8)


def textures(each, seed=0, **options):
    labels = [name for name in TEXTURES for _ in range(each)]
    return [stripes(name, seed + index, **options) for index, name in enumerate(labels)], labels


def write_textures(folder, each, seed=0):
    """Write class folders of tinted stripes."""
    for index, (image, label) in enumerate(zip(*textures(each, seed, tint=TINT), strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / label / f"{index % each}.png")


def picture(seed):
    """Boxes and discs in a few colours, 128 pixels square. RandomState's stream is frozen."""
    rng, (y, x) = np.random.RandomState(seed), np.indices((128, 128))
    colors, image = rng.rand(5, 3), np.zeros((128, 128, 3))
    for size in np.linspace(150, 6, 40) ** 2 / 150 + 5:
        reach = np.abs([y, x] - rng.rand(2, 1, 1) * 128)
        image[np.linalg.norm(reach, rng.choice([1, 2, np.inf]), axis=0) < size] = colors[
            rng.randint(5)
        ]
    return Image.fromarray((image * 230 + rng.rand(128, 128, 1) * 25).astype(np.uint8))


def write_pictures(folder, seeds):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        picture(seed).save(f"{folder}/{seed}.png")
    return [f"{folder}/{seed}.png" for seed in seeds]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def write_voc_lists(folder, lists):
    (folder / "ImageSets/Main").mkdir(parents=True, exist_ok=True)
    for name, text in lists.items():
        (folder / f"ImageSets/Main/{name}.txt").write_text(text)


def small(system, **settings):
    """One of the paper's recipes, cut down to the textures' size."""
    channel = {"descriptor": {"step": 3}, "encoder": {"n_components": 4, "pca": 8} | settings}
    return {"base": system, "pixels": 48 * 48, "channels": {"sift": channel, "color": channel}}


def rewrite(path, change):
    """Change a model file's header or arrays, and give it a checksum that fits."""
    with safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["fishervec"])
    arrays = safetensors.numpy.load_file(path)
    change(header, arrays)
    header["sha256"] = _checksum(header["model"], arrays)
    safetensors.numpy.save_file(arrays, path, {"fishervec": json.dumps(header)})
