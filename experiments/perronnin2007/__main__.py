"""Rerun the experiments of Perronnin and Dance 2007, and write report.md with its plots."""

import argparse
from pathlib import Path

import fishervec as fv
from experiments.perronnin2007.report import write_report
from experiments.perronnin2007.study import Study
from experiments.results import reporting
from fishervec.checks import check_whole
from fishervec.data.folders import expand_paths


def _read_images(path, split):
    """These need no labels, so any folder of images will do."""
    if path.is_dir() and split is None:
        return list(map(Path, expand_paths([path])))
    return fv.read_dataset(path, split=split).images


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m experiments.perronnin2007", description=__doc__)
    add = parser.add_argument
    add("train", help="a folder of class folders, a CSV table or a VOC folder")
    add("test", help="likewise")
    add("-o", "--output", type=Path, required=True, metavar="FOLDER")
    add("--foreign", type=Path, metavar="DATA", help="other images, for the cross-database test")
    for name in ("train", "test", "foreign"):
        add(f"--{name}-split", metavar="NAME", help="of a VOC folder")
    add("--seeds", type=int, default=3, help="runs of each row of the tables (default: 3)")
    add("--largest", type=int, default=2048, help="the most Gaussians to try (default: 2048)")
    given = parser.parse_args(arguments)
    with reporting(given.output):
        check_whole("--seeds", given.seeds, 1, 100)
        check_whole("--largest", given.largest, 4, 2048)
        train = fv.read_dataset(given.train, split=given.train_split)
        test = fv.read_dataset(given.test, split=given.test_split)
        foreign = _read_images(given.foreign, given.foreign_split) if given.foreign else []
        study = Study(train, test, foreign, given.output)
        write_report(study, given.output, given.seeds, given.largest)


if __name__ == "__main__":
    main()
