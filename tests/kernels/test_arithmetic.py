"""The small kernels: elementary functions, affine maps, resizing and normalisation."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from fishervec.data.levels import array_levels
from fishervec.data.raster import from_samples
from fishervec.data.resizing import resize
from fishervec.kernels import elementary, simd
from fishervec.kernels.linear import apply_map, pack_map
from fishervec.kernels.normalization import normalize
from fishervec.kernels.target import LANES


@numba.njit
def exp2_and_log(exponents, positives):
    for i in range(0, len(exponents), LANES):
        simd.store(exponents, i, elementary.exp2(simd.load(exponents, i, LANES)))
        simd.store(positives, i, elementary.log(simd.load(positives, i, LANES)))


def test_exp2_and_log():
    exponents, positives = np.float32([np.linspace(-59, 0, 4096), np.geomspace(1e-4, 1e5, 4096)])
    expected = 2.0 ** exponents.astype(float), np.log(positives.astype(float))
    exp2_and_log(exponents, positives)
    assert_allclose(exponents, expected[0], rtol=4e-6)
    assert_allclose(positives, expected[1], atol=1e-6)


@pytest.mark.parametrize("count", [0, 1, 6, 7, 100])
@pytest.mark.parametrize(
    ("inputs", "outputs", "extra"),
    [(128, 50, 0), (128, 61, 3), (1, 1, 0), (50, 32, 3), (7, 100, 1)],
)
def test_affine_map(count, inputs, outputs, extra):
    rng = np.random.default_rng(0)
    matrix, offset = rng.normal(size=(inputs, outputs)), rng.normal(size=outputs)
    values, appended = (rng.random((count, width), np.float32) for width in (inputs, extra))
    mapped = apply_map(pack_map(matrix, offset), values, appended)
    assert_allclose(mapped, np.hstack([values @ matrix + offset, appended]), atol=2e-5)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((40, 50), (20, 25)),
        ((31, 17), (70, 41)),
        ((1, 1), (5, 4)),
        ((3, 220), (9, 7)),
        ((1500, 900), (90, 54)),
    ],
)
def test_resizing_equals_pillows_bicubic(bands, before, after):
    image = np.random.default_rng(0).random((*before, bands), np.float32)
    expected = [
        Image.fromarray(image[..., band]).resize(after[::-1], Image.Resampling.BICUBIC)
        for band in range(bands)
    ]
    assert_allclose(
        resize(from_samples(image, array_levels), *after), np.dstack(expected).clip(0, 1), atol=1e-5
    )


@pytest.mark.parametrize("size", [1, 63, 1000])
@pytest.mark.parametrize("power", [0.3, 0.5, 1.0])
@pytest.mark.parametrize("l2", [False, True])
def test_normalisation(size, power, l2):
    vector = np.random.default_rng(0).normal(size=size).astype(np.float32)
    expected = np.sign(vector) * np.abs(vector.astype(float)) ** power
    normalize(vector, power, 0, l2)
    assert_allclose(vector, expected / (np.linalg.norm(expected) if l2 else 1), rtol=1e-5)


def test_normalisation_leaves_zeros():
    vector = np.zeros(70, np.float32)
    normalize(vector, 0.5, 0, True)
    assert_array_equal(vector, 0)
