"""Where a Fisher vector of DINOv2's tokens beats their mean, by layer and size of image."""

import argparse

import numpy as np
from sklearn.base import clone

import fishervec as fv
from fishervec.data.folds import assign_folds
from fishervec.data.labels import read_labels
from fishervec.metrics.summary import summarize
from fishervec.pipeline.encoder import side_by_side
from fishervec.pipeline.recipe import read_recipe

LAYERS = {224: (3, 6, 9, 12), 112: (12,), 336: (12,)}  # by the side of the image
RECIPE = read_recipe("dinov2")


def encode(images):
    """Yield each side and layer, with the recipe's two signatures of its tokens."""
    for side, layers in LAYERS.items():
        described = fv.DeepTokens(layers=layers, pixels=side**2).transform(images)
        tokens = [own.values.astype(np.float16) for own in described]
        for index, layer in enumerate(layers):
            sets = [np.hsplit(own, len(layers))[index] for own in tokens]
            yield (
                side,
                layer,
                [clone(own).fit_transform(sets) for _, own in RECIPE.channels.values()],
            )


def accuracy(channels, targets):
    """Return the cross-validated accuracy, and that of learning from a tenth of the images."""
    signatures, classifier = np.hstack(channels), clone(RECIPE.classifier)
    columns = list(side_by_side(dict(enumerate(own.shape[1] for own in channels)))[0].values())
    whole = classifier.learn(signatures.copy(), targets, columns, nested=True).validation_.unseen()
    tenths, few = assign_folds(targets, 10, np.random.default_rng(0)), []
    for known in (tenths == tenth for tenth in range(10)):
        classifier.learn(signatures[known], targets.take(known), columns)
        given = classifier.logits(signatures[~known]).argmax(axis=1)
        few.append(np.mean(given == targets.matrix[~known].argmax(axis=1)))
    return f"{100 * summarize(whole)['accuracy']:.1f} ({100 * np.mean(few):.1f})"


def main():
    parser = argparse.ArgumentParser("python -m experiments.dinov2", description=__doc__)
    parser.add_argument("train", help="a folder of class folders")
    images, labels = fv.read_dataset(parser.parse_args().train)
    targets = read_labels(labels, len(images))
    found = {(side, layer): own for side, layer, own in encode(images)}
    print("| Side | Layer | Mean | Fisher vector | With the last layer's mean |")
    print("| ---: " * 5 + "|")
    for (side, layer), (mean, fisher) in found.items():
        figures = (
            accuracy(own, targets) for own in ([mean], [fisher], [found[side, 12][0], fisher])
        )
        print("|", " | ".join([str(side), str(layer), *figures]), "|", flush=True)


if __name__ == "__main__":
    main()
