"""Every public estimator keeps scikit-learn's contract, and can be saved without pickle."""

import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

import fishervec as fv
from fishervec.descriptors import base
from fishervec.pipeline.components import DESCRIPTORS, ENCODERS
from tests import samples

IMAGES, LABELS = samples.textures(4, tint=samples.TINT, shape=(32, 32))
SETS = [samples.draw(40 + n, *samples.mixture(3, 5), seed=n) + n // 4 for n in range(12)]
ROWS = np.array([own.mean(axis=0) for own in SETS])

# Each with its input, the method that is compared, and a setting to search over.
CASES = [
    (fv.DenseSift(bin_sizes=[4]), IMAGES, "transform", {"step": [3, 5]}),
    (fv.PixelPatches(), IMAGES, "transform", {"size": [4, 6]}),
    (fv.ColorStatistics(cell_sizes=[3]), IMAGES, "transform", {"step": [3, 5]}),
    (fv.IcaFilters(4, size=4, step=3, n_patches=500), IMAGES, "transform", {"n_filters": [3, 5]}),
    (fv.FisherVector(2, pca=np.int64(3)), SETS, "transform", {"n_components": np.arange(1, 3)}),
    (fv.Vlad(2), SETS, "transform", {"intra_normalize": np.array([True, False])}),
    (fv.BagOfWords(4, l2=True), SETS, "transform", {"power": np.float32([0.5, 1])}),
    (fv.LogLikelihood(1), SETS, "transform", {"pca": [None, 1]}),
    (fv.SplineFisherVector(3, ica=True), SETS, "transform", {"n_knots": [2, 4]}),
    (fv.PerClassEncoder(fv.FisherVector(2)), SETS, "transform", None),
    (fv.GaussianVocabulary(2), ROWS, "predict_proba", {"n_components": [1, 2]}),
    (fv.Logspline(3), np.linspace(-1, 1, 12) ** 3, "pdf", {"lower": [-2, -np.inf]}),
    (fv.SharedBoosting(50), ROWS, "predict_proba", {"n_rounds": [20, 50]}),
    (fv.ImageEncoder(samples.SMALL_RECIPE), IMAGES, "transform", {"random_state": [1, 2]}),
    (fv.ImageIndex(samples.SMALL_RECIPE, n_bytes=8), IMAGES, "search", None),
    (fv.ImageClassifier(samples.SMALL_RECIPE), IMAGES, "predict_proba", {"random_state": [1, 2]}),
]
# A descriptor or an encoder with no case of its own gets its defaults. A network needs weights.
_COVERED = {fv.DeepTokens, *(type(case[0]) for case in CASES)}
CASES += [
    (kind(), given, "transform", None)
    for kinds, given in ((DESCRIPTORS, IMAGES), (ENCODERS, SETS))
    for kind in kinds
    if kind not in _COVERED
]
NAMES = [type(case[0]).__name__ for case in CASES]
WITHOUT_DATA = [
    estimator_checks.check_estimator_cloneable,
    estimator_checks.check_estimator_repr,
    estimator_checks.check_estimator_tags_renamed,
    estimator_checks.check_valid_tag_types,
    estimator_checks.check_mixin_order,
    estimator_checks.check_no_attributes_set_in_init,
    estimator_checks.check_parameters_default_constructible,
    estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
    estimator_checks.check_get_params_invariance,
    estimator_checks.check_set_params,
]


def output(estimator, method, given):
    return np.concatenate([np.ravel(own) for own in getattr(estimator, method)(given)])


def test_no_estimator_is_left_out():
    kinds = {name: getattr(fv, name) for name in fv.__all__}
    public = {
        name
        for name, own in kinds.items()
        if isinstance(own, type) and issubclass(own, BaseEstimator)
    }
    assert public == {*NAMES, "DeepTokens"}


@estimator_checks.parametrize_with_checks(
    [fv.GaussianVocabulary(1), fv.GaussianVocabulary(2), fv.SharedBoosting(200)],
    expected_failed_checks=lambda own: (
        {"check_sample_weight_equivalence_on_dense_data": "the seeds are drawn from the rows"}
        if getattr(own, "n_components", 1) > 1
        else {}
    ),
)
def test_all_of_scikit_learns_checks_on_matrices(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "estimator", [*(own[0] for own in CASES), fv.DeepTokens()], ids=[*NAMES, "DeepTokens"]
)
def test_scikit_learns_checks_that_need_no_matrix(estimator):
    for check in WITHOUT_DATA:
        check(type(estimator).__name__, clone(estimator))


@pytest.mark.parametrize(("estimator", "given", "method", "grid"), CASES, ids=NAMES)
def test_fitting_copying_and_saving(estimator, given, method, grid, tmp_path):
    estimator = clone(estimator)
    before = joblib.hash((estimator.get_params(), given))
    if estimator._learnt:
        with pytest.raises(NotFittedError):
            getattr(estimator, method)(given)
        with pytest.raises(NotFittedError):
            estimator.save(tmp_path / "unfitted.fv")
    assert estimator.fit(given, LABELS) is estimator
    expected = output(estimator, method, given)
    assert joblib.hash((estimator.get_params(), given)) == before

    estimator.save(tmp_path / "saved.fv")
    joblib.dump(estimator, tmp_path / "dumped")
    for other in (
        fv.load(tmp_path / "saved.fv"),
        clone(fv.load(tmp_path / "saved.fv")).fit(given, LABELS),
        pickle.loads(pickle.dumps(estimator)),
        joblib.load(tmp_path / "dumped", mmap_mode="r"),
        estimator.fit(given, LABELS),
    ):
        assert type(other) is type(estimator)
        assert_array_equal(output(other, method, given), expected)


@pytest.mark.parametrize(
    ("estimator", "given", "method", "grid"),
    [pytest.param(*own, id=type(own[0]).__name__) for own in CASES if own[3]],
)
def test_a_grid_search_over_a_pipeline(estimator, given, method, grid):
    steps = [estimator]
    if isinstance(estimator, base.Descriptor):
        steps.append(fv.FisherVector(2))
    if method == "transform":
        steps.append(LinearSVC())
    pipeline = make_pipeline(*steps)
    ((name, values),) = grid.items()
    settings = {f"{pipeline.steps[0][0]}__{name}": values}
    folds = [(np.arange(0, 12, 2), np.arange(1, 12, 2))]
    search = GridSearchCV(pipeline, settings, cv=folds, error_score="raise").fit(given, LABELS)
    best = clone(pipeline).set_params(**search.best_params_).fit(given[::2], LABELS[::2])
    assert search.best_score_ == pytest.approx(best.score(given[1::2], LABELS[1::2]))


def test_pipelines_and_folds_never_hold_whole_sets(monkeypatch):
    monkeypatch.delattr(base.Descriptor, "_join")  # which only a whole set needs
    pipeline = make_pipeline(fv.DenseSift(3, [3]), fv.FisherVector(1), LinearSVC())
    assert pipeline.fit(IMAGES, LABELS).score(IMAGES, LABELS) == 1
    assert cross_val_score(pipeline[1:], pipeline[0].transform(IMAGES), LABELS, cv=2).min() > 0.8


@pytest.mark.slow
def test_a_search_in_other_processes():
    pipeline = make_pipeline(fv.DenseSift(), fv.FisherVector(4), LinearSVC(random_state=0))
    scores = [
        cross_val_predict(pipeline, IMAGES, LABELS, cv=2, n_jobs=n, method="decision_function")
        for n in (1, 2)
    ]
    assert_array_equal(*scores)


def test_a_setting_that_no_longer_fits_is_not_saved(tmp_path):
    with pytest.raises(fv.InputError, match="call fit"):
        fv.FisherVector(2).fit(SETS).set_params(n_components=3).save(tmp_path / "m.fv")


MANY = list(samples.draw(3000, *samples.mixture(3, 40)).reshape(300, 10, 40))


@pytest.mark.parametrize(
    ("estimator", "given", "method"),
    [
        (fv.FisherVector(100, pca=30, normalization="range", max_samples=120), MANY, "transform"),
        (fv.Vlad(100, pyramid=[(1, 1)], max_iter=127), MANY, "transform"),
        (fv.BagOfWords(100, init="split"), MANY, "transform"),
        (fv.SplineFisherVector(20, pca=20, ica=True, max_samples=127), MANY, "transform"),
        (fv.PerClassEncoder(fv.FisherVector(70), folds=100, iterations=2), MANY, "transform"),
        (fv.GaussianVocabulary(100, max_samples=127), np.vstack(MANY), "predict"),
        (fv.SharedBoosting(127, max_features=30), np.vstack(MANY)[:300], "predict_proba"),
        (fv.Logspline(9), np.vstack(MANY)[:300, 0], "pdf"),
        (fv.DenseSift(100, [50]), [samples.clouds(300, 300)] * 2, "transform"),
        (fv.PixelPatches(100, 20, [1, 2]), [samples.clouds(300, 300)] * 2, "transform"),
        (fv.ColorStatistics(100, [50]), [samples.clouds(300, 300)] * 2, "transform"),
        (
            fv.IcaFilters(20, size=16, step=9, n_patches=127),
            [samples.clouds(200, 200)] * 2,
            "transform",
        ),
    ],
    ids=lambda own: type(own).__name__,
)
def test_the_narrowest_numpy_integers_serve_as_settings(estimator, given, method):
    def narrow(value):
        if isinstance(value, list | tuple):
            return list(map(narrow, value))
        return np.int8(value) if type(value) is int and value < 128 else value

    other = clone(estimator).set_params(**{k: narrow(v) for k, v in estimator.get_params().items()})
    labels = np.arange(len(given)) % 2
    assert_array_equal(
        *(output(own.fit(given, labels), method, given) for own in (estimator, other))
    )
