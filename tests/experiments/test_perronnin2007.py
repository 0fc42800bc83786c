import shutil

import pytest
from PIL import Image

import fishervec as fv
from experiments.perronnin2007.__main__ import main
from experiments.perronnin2007.study import Study
from experiments.perronnin2007.systems import system

COMMAND = ["train", "test", "--foreign", "test/down", "-o", "out", "--seeds", "1", "--largest", "4"]


@pytest.mark.slow
def test_one_command_writes_every_table_and_plot_and_is_not_run_twice(home, monkeypatch):
    shutil.copy("test/down/0.png", "test/across/wrong.png")  # so that not every figure is 100
    main(COMMAND)
    report = (home / "out/report.md").read_text("utf-8")
    model = fv.ImageClassifier(system("perronnin2007", 4)).fit(*fv.read_dataset("train"))
    expected = model.evaluate(*fv.read_dataset("test"))["mean_max_f1"]
    used = (model.classifier_.coef_[:, :400] != 0).sum() / 3
    assert expected < 1
    assert f"| Means and deviations | 74.1 | 400 | {used:.0f} | {100 * expected:.1f} |" in report
    for part in (
        "| MAP decoder |",
        "| Fisher, supervised |",
        "foreign vocabulary",
        "| Vocabulary |",
    ):
        assert part in report
    for name in ("figure-1", "figure-2", "categories"):
        with Image.open(home / f"out/{name}.png") as plot:
            assert plot.convert("L").getextrema() == (0, 255)

    monkeypatch.delattr(fv.ImageEncoder, "fit")
    main(COMMAND)
    assert (home / "out/report.md").read_text("utf-8") == report


def test_results_are_not_reused_for_other_images(home):
    train, test = fv.read_dataset("train"), fv.read_dataset("test")
    runs = [(train, test, 1), (train, train, 2), (train, test, 3)]
    assert [Study(*sets, [], home).once({}, lambda n=n: n) for *sets, n in runs] == [1, 2, 1]


def test_bad_input_gets_one_line(home):
    with pytest.raises(SystemExit, match="error: nowhere: no such file"):
        main(["nowhere", "test", "-o", "out"])
