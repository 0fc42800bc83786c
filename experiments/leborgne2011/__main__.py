"""Rerun the experiments of Le Borgne and Muñoz Fuentes 2011, and write report.md with its plots."""

import argparse
from pathlib import Path

import fishervec as fv
from experiments.leborgne2011.report import write_report
from experiments.results import Results, reporting
from fishervec.checks import check_whole
from fishervec.data.datasets import Dataset


def _pool(paths):
    labelled = {}
    for path in paths:
        labelled |= zip(*fv.read_dataset(path), strict=True)
    if not all(isinstance(label, str) for label in labelled.values()):
        raise fv.InputError("the scenes need one label an image; give overlapping labels to --tags")
    return Dataset(list(labelled), list(labelled.values()))


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m experiments.leborgne2011", description=__doc__)
    add = parser.add_argument
    add("scenes", nargs="+", help="class folders or tables, which are pooled and split afresh")
    add("-o", "--output", type=Path, required=True, metavar="FOLDER")
    add("--tags", nargs=2, metavar=("TRAIN", "TEST"), help="overlapping labels, for Table 1")
    add("--splits", type=int, default=5, help="random splits, and seeds for Table 1 (default: 5)")
    add("--each", type=int, default=100, help="training images of each class (default: 100)")
    given = parser.parse_args(arguments)
    with reporting(given.output):
        check_whole("--splits", given.splits, 1, 100)
        check_whole("--each", given.each, 2, 30_000)
        scenes, tags = _pool(given.scenes), [fv.read_dataset(path) for path in given.tags or ()]
        results = Results(given.output, scenes, *tags)
        write_report(results, given.output, scenes, tags, given.splits, given.each)


if __name__ == "__main__":
    main()
