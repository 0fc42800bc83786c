"""Running every experiment, and writing its plot and its table."""

import numpy as np

from experiments.pages import spread, table
from experiments.perronnin2007 import costs, plots, systems
from experiments.perronnin2007.systems import BASELINE_WORDS, FISHER_WORDS, system
from fishervec.data.labels import read_labels

# Its file and title, the systems, the most Gaussians, and the paper's best point.
FIGURES = [
    (
        "figure-1.png",
        "Figure 1: the baselines",
        systems.baselines,
        2048,
        ("Supervised", BASELINE_WORDS, 73.1),
    ),
    (
        "figure-2.png",
        "Figure 2: the Fisher kernels",
        systems.fisher_kernels,
        256,
        ("Unsupervised", FISHER_WORDS, 74.1),
    ),
]
MEASURES = {"mean_max_f1": "Max F1", "mean_auc": "AUC", "mean_class_accuracy": "Class accuracy"}


def write_report(study, folder, seeds, largest):
    words = min(FISHER_WORDS, largest)
    rivals = {
        "Supervised bag of words": system(
            "perronnin2007-bow-supervised", min(BASELINE_WORDS, largest)
        ),
        "Fisher kernel": system("perronnin2007", words),
    }
    tables = systems.comparisons(words)
    if study.foreign:
        tables["Another data set's vocabulary, without colour"] = systems.cross_database(words)
    sections = [
        f"# Perronnin and Dance 2007\n\nFigures are in %. A ± is the deviation over {seeds} seeds.",
        *(_compare(study, title, rows, seeds) for title, rows in tables.items()),
        *(_curves(study, folder, largest, *figure) for figure in FIGURES),
        _costs(study, rivals),
        "## Categories\n\n![AUC for each category](categories.png)",
    ]
    figures = {name: study.measure(recipe) for name, recipe in rivals.items()}
    figures["The default recipe"] = study.measure("default")
    plots.plot_categories(folder / "categories.png", figures)
    (folder / "report.md").write_text("\n\n".join(sections) + "\n", "utf-8")


def _compare(study, title, rows, seeds):
    lines = []
    for name, paper, recipe, foreign in rows:
        runs = [study.measure(recipe, seed, foreign) for seed in range(seeds)]
        measures = [key for key in MEASURES if key in runs[0]]
        sizes = (f"{np.mean([run[key] for run in runs]):,.0f}" for key in ("values", "used"))
        figures = (spread([100 * run[key] for run in runs]) for key in measures)
        lines.append([name, paper, *sizes, *figures])
    header = ["", "The paper's max F1", "SIFT values", "Used", *map(MEASURES.get, measures)]
    return table(title, header, lines)


def _curves(study, folder, largest, file, title, recipes_of, most, paper):
    sizes = [2**power for power in range(2, min(most, largest).bit_length())]
    curves = {
        name: [100 * study.measure(recipes_of(size)[name])["mean_max_f1"] for size in sizes]
        for name in recipes_of(1)
    }
    plots.plot_curves(folder / file, title, sizes, curves, paper)
    lines = [[name, *(f"{value:.1f}" for value in values)] for name, values in curves.items()]
    return table(title, ["Max F1, by Gaussians", *sizes], lines) + f"\n\n![{title}]({file})"


def _costs(study, rivals):
    measured = [
        study.once({"costs": own}, lambda own=own: costs.measure_costs(own, study.train))
        for own in rivals.values()
    ]
    lines = [
        [step, *paper, *(f"{own[step]:.3g}" if step in own else "" for own in measured)]
        for step, paper in costs.PAPER.items()
    ]
    header = ["", *(f"{name}, in the paper" for name in rivals), *rivals]
    classes = len(read_labels(study.train.labels, len(study.train.images)).classes)
    return table(f"Table 1: milliseconds an image on one thread, for C = {classes}", header, lines)
