import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fishervec as fv
from fishervec.descriptors.sampling import sample_sets
from fishervec.descriptors.sets import BLOCK_ROWS, concatenate
from tests import samples


@pytest.mark.parametrize("kind", [fv.DenseSift, fv.PixelPatches, fv.ColorStatistics])
@pytest.mark.parametrize("scales", [[1], [3, 1, 2, 50, 2, 1.1]])
def test_blocks_are_bounded_and_join_into_the_whole(kind, scales):
    sets = kind(step=1, scales=scales).fit_transform([samples.clouds(130, 110, 3)])
    blocks = list(sets.blocks([0])[0])
    assert len(blocks) > 1
    assert max(map(len, blocks)) <= BLOCK_ROWS
    assert_array_equal(concatenate(blocks).values, sets[0].values)
    assert_array_equal(concatenate(blocks).positions, sets[0].positions)


def test_sets_are_computed_only_when_read(tmp_path):
    sets = fv.DenseSift().fit_transform([tmp_path / "missing.png", samples.clouds(13, 17)])
    assert (len(sets), len(sets[1]), len(sets[1:]), len(sets[-1])) == (2, 2, 1, 2)
    with pytest.raises(fv.InputError, match=r"missing\.png"):
        sets[0]


def test_pixels_brings_images_to_the_same_number_of_descriptors():
    images = [samples.clouds(*shape) for shape in [(30, 40), (300, 400), (900, 1200)]]
    sets = fv.DenseSift(pixels=120 * 160).transform(images)
    assert {len(found) for found in sets} == {len(fv.DenseSift().describe(np.zeros((120, 160))))}
    assert_array_equal(concatenate(list(sets.blocks([2])[0])).values, sets[2].values)


@pytest.mark.parametrize(
    "settings", [{"step": 0}, {"step": 2.5}, {"bin_sizes": ()}, {"bin_sizes": 4}, {"root": "no"}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(fv.InputError, match=next(iter(settings))):
        fv.DenseSift(**settings).describe(np.zeros((20, 20)))


def draw(sets, size, seed=0, n_jobs=1):
    return sample_sets(sets, size, np.random.default_rng(seed), n_jobs).values.ravel()


def test_a_sample_is_bounded_uniform_and_seeded():
    sets = [np.arange(30_000.0)[:, None], -np.arange(1.0, 5001)[:, None]]
    sample = draw(sets, 4000)
    assert (len(np.unique(sample)), (sample >= 0).sum()) == (4000, 2000)
    assert_allclose(np.histogram(sample, 3, (0, 30_000))[0], 2000 / 3, rtol=0.1)
    assert_array_equal(sample, draw(sets, 4000, n_jobs=3))
    assert not np.array_equal(sample, draw(sets, 4000, seed=1))


def test_many_small_sets_fill_the_sample():
    sets = np.arange(6000.0).reshape(3000, 2, 1)
    assert len(np.unique(draw(sets, 5000))) == 5000
    assert_array_equal(np.sort(draw(sets, 10_000)), sets.ravel())


def test_what_small_sets_leave_goes_to_the_large():
    sets = [np.arange(5000.0)[:, None], *[None] * 900, *[-np.ones((2, 1))] * 50]
    sample = draw(sets, 3000)
    assert (len(np.unique(sample[sample >= 0])), (sample < 0).sum()) == (2900, 100)
