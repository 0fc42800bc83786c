"""The systems that the paper compares, as recipes, with the figures that it gives for them."""

from typing import NamedTuple

ALL = ["weights", "means", "deviations"]
FISHER_WORDS, BASELINE_WORDS = 128, 2048  # the paper's best


class Row(NamedTuple):
    name: str
    paper: str  # max F1 on its in-house set, in %
    recipe: dict
    foreign: bool = False


def system(base, words, **settings):
    channel = {"encoder": {"n_components": words, **settings}}
    return {"base": base, "channels": {"sift": channel, "color": channel}}


def baselines(words):
    return {
        "Unsupervised bag of words": system("perronnin2007-bow", words),
        "The same, with hard counts": system("perronnin2007-bow", words, assignment="hard"),
        "Supervised bag of words": system("perronnin2007-bow-supervised", words),
        "MAP decoder": system("perronnin2007-map", words),
    }


def fisher_kernels(words):
    return {
        "Fisher, unsupervised": system("perronnin2007", words, gradients=ALL),
        "Fisher, supervised": system("perronnin2007-supervised", words, gradients=ALL),
    }


def comparisons(words):
    """The rows of each table, by its title."""

    def fisher(**settings):
        return system("perronnin2007", words, **settings)

    svm = {"classifier": {"type": "LinearSvm", "fusion": "average"}}
    rooted = fisher(power=0.5, l2=True)
    return {
        "Table 2: gradients": [
            Row("Weights", "58.1", fisher(gradients=["weights"])),
            Row("Means", "69.4", fisher(gradients=["means"])),
            Row("Deviations", "70.4", fisher(gradients=["deviations"])),
            Row("Means and deviations", "74.1", fisher()),
            Row("All three", "74.1", fisher(gradients=ALL)),
        ],
        "Normalisation": [
            Row("Fisher diagonal", "74.1", fisher(gradients=ALL)),
            Row("Range [−1, 1]", "72.2", fisher(gradients=ALL, normalization="range")),
            Row("None", "70.7", fisher(gradients=ALL, normalization="none")),
        ],
        "Classifiers": [
            Row("Sparse logistic regression", "74.1", fisher()),
            Row("The same, with C = 3", "", fisher() | {"classifier": {"C": 3}}),
            Row("The same, with C = 1000", "", fisher() | {"classifier": {"C": 1000}}),
            Row("SVM", "alike", fisher() | svm),
            Row("Sparse logistic regression, root and L2", "", rooted),
            Row("SVM, root and L2", "", rooted | svm),
        ],
    }


def cross_database(words):
    """Without colour, which one of the two data sets may lack."""
    paper, default = system("perronnin2007", words), {"base": "default", "channels": {}}
    for recipe in (paper, default):
        recipe["channels"]["color"] = False
    return [
        Row("perronnin2007, own vocabulary", "74.1", paper),
        Row("perronnin2007, foreign vocabulary", "73.9", paper, foreign=True),
        Row("default, own vocabulary", "", default),
        Row("default, foreign vocabulary", "", default, foreign=True),
    ]
