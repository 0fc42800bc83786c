"""Running every experiment, and writing its table."""

import functools

import numpy as np

import fishervec as fv
from experiments.leborgne2011 import systems
from experiments.leborgne2011.densities import plot_densities
from experiments.leborgne2011.variants import measure_variants
from experiments.pages import spread, table
from fishervec.data.datasets import Dataset

OUR_RECIPES = (systems.RECIPE, "nonparametric", "default")


def split_classes(dataset, each, seed):
    """Draw ``each`` training images of every class. The rest are for testing."""
    labels, rng = np.array(dataset.labels), np.random.default_rng(seed)
    is_training = np.zeros(len(labels), bool)
    for name in np.unique(labels).tolist():
        members = np.flatnonzero(labels == name)
        if len(members) <= each:
            raise fv.InputError(f"{name!r} has {len(members)} images, and {each} are for training")
        is_training[rng.choice(members, each, replace=False)] = True
    return [
        Dataset([dataset.images[index] for index in np.flatnonzero(side)], labels[side].tolist())
        for side in (is_training, ~is_training)
    ]


def write_report(results, folder, scenes, tags, splits, each):
    sides = [split_classes(scenes, each, seed) for seed in range(splits)]

    def repeat(settings, run, datasets):
        """Return the figures of each name, for each seed."""
        runs = [
            results.once([settings, each, seed], functools.partial(run, *own, seed))
            for seed, own in enumerate(datasets)
        ]
        return {name: [own[name] for own in runs] for name in runs[0]}

    def compare(title, recipes, datasets=sides):
        return repeat(title, functools.partial(measure_variants, recipes), datasets)

    banks = {count: compare(count, systems.on_scenes(count)) for count in systems.TABLE_3}
    sections = [
        "# Le Borgne and Muñoz Fuentes 2011\n\n"
        f"Mean class accuracy in %, ± its deviation over {splits} random splits with {each} "
        "training images a class. The paper's figures are in brackets.",
        *_table_2(banks),
        _table_3(banks),
        _table_4(banks, repeat("recipes", _measure_recipes, sides)),
        _list(f"Other variants: {min(banks)} filters", systems.VARIANTS, banks[min(banks)]),
        _list("On RootSIFT", systems.ON_SIFT, compare("sift", systems.on_sift())),
        *([_table_1(compare("tags", systems.on_tags(), [tags] * splits))] if tags else []),
        "## Figure 1\n\n![Densities](figure-1-with-images.png)\n\n![The filters](filters.png)",
    ]
    plot_densities(folder, sides[0][0], min(banks))
    (folder / "report.md").write_text("\n\n".join(sections) + "\n", "utf-8")


def _measure_recipes(train, test, seed):
    models = {name: fv.ImageClassifier(name, random_state=seed) for name in OUR_RECIPES}
    return {
        name: model.fit(*train, estimate=False).evaluate(*test) for name, model in models.items()
    }


def _accuracy(runs, paper=None):
    ours = spread([100 * run["mean_class_accuracy"] for run in runs])
    return f"{ours} ({paper:.2f})" if paper else ours


def _table_1(runs):
    def eer(*name):
        return spread([run["mean_eer"] for run in runs[" ".join(name)]], 3)

    lines = []
    for basis, papers in systems.TABLE_1.items():
        pairs = zip(systems.SUPPORTS, papers, strict=True)
        boosted = (f"{eer(basis, own, 'SharedBoosting')} ({paper})" for own, paper in pairs)
        lines.append([basis, *boosted, *(eer(basis, own, "LinearSvm") for own in systems.SUPPORTS)])
    header = ["", "Above", "Between", "Above, SVM", "Between, SVM"]
    return table("Table 1: EER with shared boosting, over seeds", header, lines)


def _table_2(banks):
    for scaling, title in zip(systems.SCALINGS, ("with", "without"), strict=True):
        lines = []
        for count, runs in banks.items():
            pairs = zip(systems.SIGNATURES, systems.TABLE_2[count], strict=True)
            cells = (
                _accuracy(runs[f"{name} {scaling}"], title == "with" and paper)
                for name, paper in pairs
            )
            lines.append([count, *cells])
        yield table(f"Table 2, {title} feature scaling", ["Filters", *systems.SIGNATURES], lines)


def _table_3(banks):
    names = [f"{knots} knots" for knots in systems.KNOTS]
    lines = [
        [count, *map(_accuracy, map(runs.get, names), systems.TABLE_3[count])]
        for count, runs in banks.items()
    ]
    return table("Table 3", ["Filters", *names], lines)


def _table_4(banks, recipes):
    lines = [[name, f"({paper})"] for name, paper in systems.TABLE_4.items()]
    for count, runs in banks.items():
        paper = systems.TABLE_3[count][systems.KNOTS.index(16)]
        lines.append([f"{count} filters, 16 knots", _accuracy(runs["16 knots"], paper)])
    lines += [[f"The recipe `{name}`", _accuracy(runs)] for name, runs in recipes.items()]
    return table("Table 4", ["", "Accuracy"], lines)


def _list(title, names, runs):
    return table(title, ["", "Accuracy"], [[name, _accuracy(runs[name])] for name in names])
