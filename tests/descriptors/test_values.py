from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import fishervec as fv
from benchmarks import vlfeat
from tests import reference, samples


@pytest.mark.parametrize("shape", [(40, 37), (13, 13), (29, 64), (26, 131), (5, 50)])
@pytest.mark.parametrize(
    ("step", "size", "smoothing"), [(4, 4, 1 / 6), (4, 6, 1 / 6), (5, 3, 0), (1, 1, 1), (9, 3, 0.3)]
)
def test_sift_equals_the_definition(shape, step, size, smoothing):
    image = samples.clouds(*shape)
    found = fv.DenseSift(step, [size], root=False, smoothing=smoothing).describe(image)
    assert_allclose(found.values, reference.sift(image, step, size, smoothing), atol=2e-4)


@pytest.mark.parametrize("seed", range(10))
def test_sift_at_several_sizes_and_scales_is_each_by_itself(seed):
    rng = np.random.default_rng(seed)
    image, step = samples.clouds(*rng.integers(60, 110, 2)), int(rng.integers(1, 9))
    sizes, sift = rng.integers(1, 10, 3).tolist(), partial(fv.DenseSift, step, smoothing=0)
    each = [sift([size], scales=[scale]).describe(image) for scale in (1, 2) for size in sizes]
    found = sift(sizes, scales=[1, 2]).describe(image)
    assert np.array_equal(found.values, np.vstack([own.values for own in each]))


@samples.needs_vlfeat
@pytest.mark.parametrize(
    ("step", "sizes", "smoothing"), [(4, (4, 6, 8), 1 / 6), (5, (2, 3, 12), 0)]
)
def test_sift_equals_vlfeats(step, sizes, smoothing):
    image = pytest.importorskip("skimage.data").gravel()[:150, :201] / np.float32(255)
    found = fv.DenseSift(step, sizes, root=False, smoothing=smoothing).describe(image)
    values, centres = vlfeat.dense_sift(image, step, sizes, smoothing)
    assert reference.relative_error(found.values, values) < 1e-3
    assert_allclose(found.positions[:, :2] * (201, 150) - 0.5, centres, atol=1e-4)


def test_root_sift_is_the_root_of_the_l1_normalised_descriptor():
    image = samples.clouds(40, 50)
    plain = fv.DenseSift(root=False).describe(image).values
    expected = np.sqrt(plain / plain.sum(axis=1, keepdims=True))
    assert_allclose(fv.DenseSift(root=True).describe(image).values, expected, atol=1e-6)


@pytest.mark.parametrize("orientation", range(8))
def test_a_ramp_fills_one_orientation(orientation):
    y, x = np.indices((13, 13)) - 6
    angle = orientation * np.pi / 4
    ramp = 0.5 + 0.03 * (x * np.cos(angle) + y * np.sin(angle))
    values = fv.DenseSift(4, [4], root=False, smoothing=0).describe(ramp).values.reshape(16, 8)
    assert values[:, orientation].sum() > 0.999 * values.sum() > 0


def test_flat_regions_beside_an_edge_are_exactly_zero():
    image = np.full((60, 120), 0.7, np.float32)
    image[:, :30] = samples.clouds(60, 30)
    found = fv.DenseSift().describe(image)
    assert_array_equal(found.values[found.positions[:, 0] > 0.5], 0)
    assert_allclose(np.linalg.norm(found.values[found.positions[:, 0] < 0.2], axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("shape", [(40, 37), (12, 12), (25, 70), (3, 50)])
@pytest.mark.parametrize(("step", "size"), [(6, 3), (4, 6), (5, 2), (1, 1)])
def test_color_statistics_equal_the_definition(shape, step, size):
    image = samples.clouds(*shape, 3)
    image[:10] = (0.9, 0.3, 0.6)  # where a variance would cancel
    found = fv.ColorStatistics(step, [size]).describe(image)
    assert_allclose(found.values, reference.color_statistics(image, step, size), atol=2e-6)


@pytest.mark.parametrize("shape", [(40, 37), (8, 8), (1, 50)])
@pytest.mark.parametrize(("step", "size"), [(3, 8), (1, 6), (7, 6)])
def test_patches_equal_the_definition(shape, step, size):
    image = samples.clouds(*shape)
    image[:10] = 0.9
    found = fv.PixelPatches(step, size, [1], noise=0.01).describe(image)
    assert_allclose(found.values, reference.patches(image, step, size, 0.01), atol=1e-5)


@pytest.mark.parametrize(("scale", "size"), [(1, 6), (2, 3)])
def test_color_patches_are_those_of_the_opponent_bands(scale, size):
    image = samples.clouds(40, 60, 3)
    red, green, blue = (
        np.asarray(Image.fromarray(band).resize((60 // scale, 40 // scale)), float)
        for band in image.transpose(2, 0, 1)
    )
    bands = (red + green + blue) / 3, red - green, (red + green) / 2 - blue
    expected = np.hstack([reference.patches(band, 4, size, 0.02) for band in bands])
    assert_allclose(fv.ColorPatches(4, size, [scale]).describe(image).values, expected, atol=2e-5)


@pytest.mark.parametrize(
    "kind", [fv.DenseSift, fv.PixelPatches, fv.ColorStatistics, fv.ColorPatches]
)
def test_mirrored_patches_follow_and_keep_their_places(kind):
    image = samples.clouds(41, 62, 3)
    plain, mirrored = (kind().describe(own) for own in (image, image[:, ::-1]))
    both = kind(mirror=True).describe(image)
    assert_allclose(both.values, np.vstack([plain.values, mirrored.values]), atol=2e-3)
    places = np.vstack([plain.positions, mirrored.positions * (-1, 1, 1) + (1, 0, 0)])
    assert_allclose(both.positions, places, atol=1e-6)


def test_coarser_patches_come_from_the_reduced_image():
    image = samples.clouds(40, 60)
    half = np.asarray(Image.fromarray(image).resize((30, 20), Image.Resampling.BICUBIC))
    found = fv.PixelPatches(scales=[2]).describe(image)
    assert_allclose(found.values, reference.patches(half, 3, 8, 0.02), atol=1e-5)
    assert_allclose(found.positions[0], [8 / 60, 8 / 40, np.log(16) / 4], rtol=1e-6)


@pytest.mark.parametrize("kind", [fv.DenseSift, fv.PixelPatches, fv.ColorStatistics])
def test_grey_equals_three_equal_bands(kind):
    grey = samples.clouds(50, 50)
    assert_allclose(*(kind().describe(x).values for x in (grey, np.dstack([grey] * 3))), atol=2e-3)


@pytest.mark.parametrize(
    ("kind", "definition"),
    [
        (partial(fv.DenseSift, root=False, smoothing=0), partial(reference.sift, smoothing=0)),
        (fv.ColorStatistics, reference.color_statistics),
    ],
)
def test_each_scale_describes_the_image_as_pillow_reduces_it(kind, definition):
    descriptor = kind(6, [3], scales=[1, 1.5, 3])
    image = samples.clouds(60, 90, 3 if descriptor.uses_color else 1)
    expected = []
    for size in ((90, 60), (60, 40), (30, 20)):
        bands = [
            Image.fromarray(band).resize(size, Image.Resampling.BICUBIC)
            for band in image.transpose(2, 0, 1)
        ]
        expected.append(definition(np.dstack(bands).squeeze(), 6, 3))
    found = descriptor.describe(image)
    assert_allclose(found.values, np.vstack(expected), atol=2e-4)
    assert_allclose(np.unique(np.exp(4 * found.positions[:, 2])), [12, 18, 36], rtol=1e-5)
