"""Altered model files with a checksum that fits: each is refused, or gives probabilities."""

import copy
import random
import shutil

import numpy as np
import pytest

import fishervec as fv
from fishervec.cli.description import print_model
from tests import samples

FIXTURES = sorted((samples.ROOT / "tests" / "fixtures").glob("*.fv"))
VALUES = [
    *(None, True, False, "", "x", "single", "lists", "range", "natural", "cubic", "hard"),
    *(-1, 0, 1, 2, 3, 5, 16, 31, 1024, 2**31, 10**400, 0.5, 2.0, 1e-300, 1e300, float("nan")),
    *([], [0], [1], [1024], [1, 256], [[1, 1], [16, 16]], [[1], [1, 2]], ["a", "a"], {}),
]
ARRAY_CHANGES = [
    lambda a: a[:-1],
    lambda a: a[..., :-1],
    lambda a: a[:0],
    lambda a: a[:1],
    lambda a: a[None],
    lambda a: a[::-1],
    lambda a: a.T,
    lambda a: a.ravel(),
    lambda a: np.concatenate([a, a], axis=-1),
    lambda a: -a,
    lambda a: a * 0,
    lambda a: a * 1e30,
    lambda a: a * 1e-30,
    lambda a: a.astype("f8") * 1e300,
    lambda a: a + 10**6,
    lambda a: a * np.nan,
    *(lambda a, kind=kind: a.astype(kind) for kind in ("f2", "f4", "f8", "i8", "u1", "?")),
]


def places(node):
    """Every container in a tree, with each of its keys."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def alter(header, arrays, rng):
    every = list(places(header["model"]))
    (node, key), (other, other_key) = rng.sample(every, 2)
    first, second = rng.sample(sorted(arrays), 2)
    match rng.randrange(8):
        case 0 | 1 | 2:
            node[key] = rng.choice(VALUES)
        case 3:
            node[key], other[other_key] = copy.deepcopy((other[other_key], node[key]))
        case 4:
            del node[key]
        case 5:
            arrays[first], arrays[second] = arrays[second], arrays[first]
        case 6:
            arrays[first] = np.ascontiguousarray(rng.choice(ARRAY_CHANGES)(arrays[first]))
        case 7:  # shapes that agree with each other, and not with the settings
            size = rng.choice(arrays[first].shape)
            for name, array in arrays.items():
                kept = tuple(slice(own - (own == size)) for own in array.shape)
                arrays[name] = np.ascontiguousarray(array[kept])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of overflow
@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_an_altered_model_is_refused_or_works(fixture, tmp_path):
    image, refused = samples.stripes("down", 0, samples.TINT), 0
    for seed in range(samples.FUZZ_ROUNDS):
        path, rng = shutil.copy(fixture, tmp_path), random.Random(f"{fixture.stem} {seed}")
        samples.rewrite(path, lambda header, arrays, rng=rng: alter(header, arrays, rng))
        try:
            model = fv.load(path)
            scores = model.predict_proba([image])
            assert model.explain(image).probability == scores.max(), seed
        except fv.InputError:
            refused += 1
            continue
        assert ((scores >= 0) & (scores <= 1)).all(), seed
        assert len(model.predict([image])) == 1, seed
        print_model(model)
    assert 0 < refused < samples.FUZZ_ROUNDS


def test_no_changed_byte_changes_the_scores(model, tmp_path):
    model.save(path := tmp_path / "model.fv")
    whole, rng = path.read_bytes(), random.Random(0)
    images = [samples.stripes("down", 0, samples.TINT, strength=0.03)]
    for _ in range(5 * samples.FUZZ_ROUNDS):
        place = rng.randrange(rng.choice([8, 200, len(whole)]))
        path.write_bytes(whole[:place] + rng.randbytes(1) + whole[place + 1 :] * (place % 5 > 0))
        try:
            loaded = fv.load(path)
        except fv.InputError as error:
            assert str(error).startswith(f"{path}: ")
        else:
            assert (loaded.predict_proba(images) == model.predict_proba(images)).all()
