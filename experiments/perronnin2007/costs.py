"""Table 1: the milliseconds that each step takes for an image, on one thread."""

import time
from collections import Counter
from contextlib import contextmanager

import numpy as np

import fishervec as fv
from fishervec.data.folds import choose_subset
from fishervec.data.labels import read_labels
from fishervec.descriptors.base import Member
from fishervec.encoders.per_class import HeldSets, assign_set, class_signature_size
from fishervec.pipeline.encoder import side_by_side
from fishervec.pipeline.recipe import read_recipe

# The supervised bag of words, then the Fisher kernel, for C categories.
PAPER = {
    "Low-level features": ("150", "150"),
    "High-level features": ("550", "20"),
    "Vocabulary": ("1000 + 30 C", "40"),
    "Encoding training images out of fold": ("", ""),
    "Sparse logistic regression": ("3 C", "4 C"),
    "Classification": ("0.02 C", "0.06 C"),
}
LOW, HIGH, VOCABULARY, FOLDS, LEARNING, CLASSIFYING = PAPER
MOST_IMAGES = 2000  # all their descriptors are held


class Stopwatch(Counter):
    @contextmanager
    def __call__(self, step):
        """Time a step, less the steps inside it."""
        start, before = time.perf_counter(), self.total()
        yield
        self[step] += time.perf_counter() - start - (self.total() - before)


def measure_costs(recipe, dataset):
    targets = read_labels(dataset.labels, len(dataset.images))
    chosen = choose_subset(targets, MOST_IMAGES, np.random.default_rng(0))
    images, targets = [dataset.images[index] for index in chosen], targets.take(chosen)
    parts, timing = read_recipe(recipe), Stopwatch()
    classifier = parts.classifier.set_params(n_jobs=1)
    with timing(VOCABULARY):
        encoder = fv.ImageEncoder(recipe, n_jobs=1).fit(images)
    with timing(LOW):
        rows = [_low_level(encoder, path) for path in images]
    channels = {
        name: (_after_projection(part), [row[name] for row in rows])
        for name, part in encoder.encoders_.items()
    }
    if parts.adaptation is None:
        with timing(HIGH):
            signatures = np.hstack([part.transform(sets) for part, sets in channels.values()])
        with timing(LEARNING):
            classifier.learn(signatures, targets, list(encoder.columns_.values()))
    else:
        signatures = _learn_each_class(classifier, channels, parts.adaptation, targets, timing)
    with timing(CLASSIFYING):
        for signature in signatures:
            classifier.logits(signature)
    return {step: 1000 * seconds / len(images) for step, seconds in timing.items()}


def _low_level(encoder, path):
    image = fv.read_image(path, encoder.pixels_)
    return {
        name: np.vstack(
            [
                own.values
                for _, own in encoder.encoders_[name].pieces(part.blocks(Member.alone(image)))
            ]
        )
        for name, part in encoder.descriptors_.items()
    }


def _after_projection(encoder):
    return encoder.from_parameters(
        *encoder.vocabulary_.mixture, **encoder.get_params() | {"pca": None}
    )


def _learn_each_class(classifier, channels, adaptation, targets, timing):
    """Return the last class's signatures."""
    with timing(HIGH):
        held = [
            HeldSets(part, [assign_set(part, [fv.DescriptorSet(x)]) for x in sets], adaptation, 1)
            for part, sets in channels.values()
        ]
    columns, size = side_by_side({k: class_signature_size(v[0]) for k, v in channels.items()})
    matrix = np.empty((len(targets.matrix), size), np.float32)
    folds = classifier.assign_folds(targets)

    def signatures():
        for members in targets.matrix.T:
            for sets, own in zip(held, columns.values(), strict=True):
                with timing(VOCABULARY):
                    adapted = sets.adapt(members)
                with timing(HIGH):
                    sets.encode(adapted, range(len(matrix)), matrix[:, own])
                with timing(FOLDS):
                    sets.cross_fit(members, folds, matrix[:, own])
            yield matrix

    with timing(LEARNING):
        classifier.learn(signatures(), targets, list(columns.values()))
    return matrix
