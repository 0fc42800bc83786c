"""The paper's figures, as PNG files."""

import numpy as np
from matplotlib.figure import Figure

from experiments.pages import save_plot


def plot_curves(path, title, sizes, curves, paper):
    """``paper`` is the one point that the paper's text gives: a name, a size and a max F1."""
    axes = _new_axes(title)
    for (name, values), marker in zip(curves.items(), "os^v", strict=False):
        axes.plot(sizes, values, marker=marker, label=name)
    axes.plot(*paper[1:], "k*", markersize=11, label=f"{paper[0]}: the paper, on its images")
    axes.set_xscale("log", base=2)
    axes.set_xticks(sizes, map(str, sizes))
    axes.set(xlabel="Gaussians", ylabel="Mean max F1 (%)")
    _save(axes, path)


def plot_categories(path, systems):
    """Plot each class's AUC, given each system's figures."""
    axes = _new_axes("AUC for each category")
    classes = list(next(iter(systems.values()))["classes"])
    axes.figure.set_figheight(max(4, 1.6 + 0.22 * len(classes)))
    for (name, figures), marker in zip(systems.items(), "os^", strict=False):
        aucs = np.array([own["auc"] for own in figures["classes"].values()], float)
        axes.plot(
            aucs, range(len(classes)), marker, label=f"{name}: mean {figures['mean_auc']:.3f}"
        )
    axes.axvline(0.931, color="k", linestyle=":", label="The paper's mean on VOC 2006: 0.931")
    axes.set_yticks(range(len(classes)), classes, parse_math=False)
    axes.invert_yaxis()
    _save(axes, path)


def _new_axes(title):
    axes = Figure(figsize=(4.8, 4.4), layout="constrained").subplots()
    axes.set_title(title)
    axes.grid(alpha=0.3)
    return axes


def _save(axes, path):
    axes.figure.legend(loc="outside lower center", fontsize="small", frameon=False)
    save_plot(axes.figure, path)
