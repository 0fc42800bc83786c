"""Measuring many recipes that share one descriptor, with each image described once."""

import copy

import numpy as np

import fishervec as fv
from fishervec.classifiers.calibration import decide, probabilities
from fishervec.data.labels import read_labels, read_truth
from fishervec.descriptors.mapping import map_sets
from fishervec.descriptors.sampling import ENOUGH_SETS, sample_sets
from fishervec.metrics.outcome import Outcome
from fishervec.metrics.summary import summarize
from fishervec.pipeline.recipe import read_recipe

_LEARNT_BY = ("n_knots", "n_components", "pca", "ica")  # the settings that need another fit


def measure_variants(recipes, train, test, seed):
    """Return the figures of `ImageClassifier.evaluate` for each recipe of one channel."""
    parts = {name: read_recipe(recipe) for name, recipe in recipes.items()}
    channels = {name: next(iter(own.channels.values())) for name, own in parts.items()}
    descriptor = next(iter(channels.values()))[0]
    descriptor.set_params(pixels=next(iter(parts.values())).pixels)
    if hasattr(descriptor, "random_state"):
        descriptor.set_params(random_state=seed)
    encoders = _fit({name: own[1] for name, own in channels.items()}, descriptor, train, seed)
    signatures = encode_once(encoders, descriptor.transform([*train.images, *test.images]))

    targets = read_labels(train.labels, len(train.images))
    truth = read_truth(test.labels, len(test.images), targets.classes, targets.form)
    figures = {}
    for name, own in parts.items():
        known, new = np.split(signatures.pop(name), [len(train.images)])
        classifier = own.classifier.set_params(random_state=seed)
        logits = classifier.learn(known, targets, [slice(None)]).logits(new)
        chances, exclusive = probabilities(logits, targets.exclusive), targets.exclusive
        figures[name] = summarize(Outcome(truth, chances, decide(chances, exclusive), exclusive))
    return figures


def encode_once(encoders, sets):
    """Return each fitted encoder's signatures. Those that need the same statistics share them."""
    matrices = {
        name: np.empty((len(sets), own.n_features_out_), np.float32)
        for name, own in encoders.items()
    }

    def encode(index, blocks):
        blocks, measured = list(blocks), {}
        for name, own in encoders.items():
            key = *_learning(own), getattr(own, "basis", None) == "binary"
            if key not in measured:
                measured[key] = own.measure(blocks)
            own.write(measured[key], matrices[name][index])

    list(map_sets(encode, sets, n_jobs=-1, local=True))
    return matrices


def _fit(encoders, descriptor, train, seed):
    rng = np.random.default_rng(seed)
    some = [train.images[index] for index in rng.permutation(len(train.images))[:ENOUGH_SETS]]
    size = fv.SplineFisherVector().max_samples
    sample = sample_sets(descriptor.fit_transform(some), size, rng, n_jobs=-1)
    learnt, fitted = {}, {}
    for name, encoder in encoders.items():
        if (key := _learning(encoder)) not in learnt:
            learnt[key] = encoder.set_params(random_state=seed).fit([sample])
        fitted[name] = copy.copy(learnt[key]).set_params(**encoder.get_params())
        fitted[name]._prepare()
    return fitted


def _learning(encoder):
    return tuple(getattr(encoder, name, None) for name in _LEARNT_BY)
