"""Accuracy against time on Scene-15, from the latest figures of each system."""

import json
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

PEER = "peer pipeline"

_RECORD = Path("build/benchmarks/recipes.json")
_BLUE, _ORANGE, _GREY = "#1f6fb4", "#c25e00", "#555555"
_SHOWN = {
    "fast": ("fast", _BLUE),
    "default": ("default", _BLUE),
    "accurate": ("accurate", _BLUE),
    "dinov2": ("dinov2\n(pretrained)", _ORANGE),
    PEER: ("VLFeat, scikit-image\nand scikit-learn", _GREY),
}


def record(title, name, seconds, figure):
    found = json.loads(_RECORD.read_text()) if _RECORD.exists() else {}
    found.setdefault(title, {})[name] = seconds, figure
    _RECORD.parent.mkdir(parents=True, exist_ok=True)
    _RECORD.write_text(json.dumps(found))


def draw():
    found, figure = json.loads(_RECORD.read_text())["Scene-15"], Figure((7, 3.4), layout="tight")
    axes = figure.subplots()
    for name in _SHOWN.keys() & found.keys():
        (seconds, accuracy), (label, color) = found[name], _SHOWN[name]
        axes.plot(seconds, 100 * accuracy, "o", color=color, markersize=8)
        place = {"xytext": (0, 8), "textcoords": "offset points", "ha": "center"}
        axes.annotate(label, (seconds, 100 * accuracy), color=color, **place)
    axes.set_xscale("log")
    axes.margins(0.12, 0.25)
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel("Seconds to train and evaluate on Scene-15, on two cores")
    axes.set_ylabel("Mean class accuracy, %")
    axes.grid(color="#e6e6e6")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path := _RECORD.with_name("accuracy-and-time.png"), dpi=110)
    print(f"\nDrew {path}")
