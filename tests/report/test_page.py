import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import confusion_matrix

import fishervec as fv
from fishervec.classifiers.calibration import decide, probabilities
from fishervec.data.labels import Targets, read_labels
from fishervec.data.reader import ImageReader
from fishervec.metrics.outcome import Outcome
from fishervec.metrics.summary import summarize
from fishervec.report import plots
from fishervec.report.confusion import Confusion
from fishervec.report.mistakes import find_mistakes
from fishervec.report.page import write_report
from tests import samples

HOSTILE = [
    "<script>document.title='x'</script>",
    '"><img src=x onerror=alert(1)>',
    "</title></svg>{{ 7*7 }} &amp;",
    "\u202eright to left \udcff",
    "猫 " * 500,
]


def simulated(count, names, exclusive=True, gap=3):
    rng, classes = np.random.default_rng(0), len(names)
    matrix = np.arange(classes) == rng.integers(classes, size=(count, 1))
    matrix |= (rng.random(matrix.shape) < 1 / classes) & (not exclusive)
    logits = rng.normal(size=matrix.shape) + matrix * rng.uniform(gap / 2, gap * 1.5, classes)
    scores = probabilities(gap * (logits - gap * 0.8), exclusive)
    truth = Targets(
        np.array(names), matrix, np.ones_like(matrix), "single" if exclusive else "lists"
    )
    return Outcome(truth, scores, decide(scores, exclusive), exclusive)


def write(path, outcome, images=None):
    noise = (samples.clouds(256, 256, 3) * 255).astype(np.uint8)  # JPEG's worst case
    reader = ImageReader(images or [noise] * len(outcome.scores), 256 * 256)
    reader.notes.fingerprints[:] = np.arange(len(reader))
    figures = summarize(outcome) | {"seen_in_training": 0}
    write_report(path, outcome, figures, "sklearn", reader, 2)
    return figures


def write_hostile(folder, exclusive=True):
    Image.new("L", (20, 20)).save(image := folder / '<b onmouseover="x">\'.png')
    return write(folder / "report.html", simulated(200, HOSTILE, exclusive, 1), [image] * 200)


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text.append(text)


def test_the_confusion_of_single_labels_is_scikit_learns():
    outcome = simulated(500, list("abcde"), gap=1)
    expected = confusion_matrix(outcome.truth.matrix.argmax(1), outcome.scores.argmax(1))
    confusion = Confusion.of(outcome)
    assert confusion.counts.toarray().tolist() == np.pad(expected, (0, 1)).tolist()
    np.fill_diagonal(expected, 0)
    row, column = np.unravel_index(expected.argmax(), expected.shape)
    assert confusion.commonest(1) == [(row, column, expected.max())]
    assert (confusion.shown(5), confusion.shown(2)) == ([0, 1, 2, 3, 4], sorted([row, column]))


def test_the_confusion_and_mistakes_of_tags():
    truth = read_labels([["a"], ["a", "b"], [], fv.Tags(["b"], ignored=["a"])], 4)
    scores = np.array([[0.3, 0.6], [0.9, 0.01], [0.8, 0.1], [0.99, 0.9]])
    outcome = Outcome(truth, scores, scores > 0.5, False)
    assert Confusion.of(outcome).counts.toarray().tolist() == [[1, 1, 0], [0, 1, 1], [1, 0, 0]]
    images = ImageReader([np.full((9, 9), n, np.uint8) for n in range(4)], 81)
    mistakes, count = find_mistakes(outcome, images, 2, 1)
    assert count == 3
    assert [(own.thumbnail.getpixel((0, 0)), own.given, own.missed) for own in mistakes] == [
        (1, [], [(1, 0.01)]),
        (2, [(0, 0.8)], []),
    ]


def test_the_drawn_curves_enclose_the_measured_areas():
    outcome = simulated(3000, list("abc"), gap=1)
    for index, figures in enumerate(summarize(outcome)["classes"].values()):
        for line, key in zip(
            plots.trace_class(outcome, index), ("auc", "average_precision"), strict=True
        ):
            x, y = np.array([point.split(",") for point in line.split()], float).T / plots.SIDE
            assert np.trapezoid(1 - y, x) == pytest.approx(figures[key], abs=0.005)


@pytest.mark.parametrize("exclusive", [True, False])
def test_names_stay_text_and_nothing_is_fetched(tmp_path, exclusive):
    write_hostile(tmp_path, exclusive)
    page = Parsed(tmp_path / "report.html")
    for tag, attributes in page.tags:
        assert tag != "script"
        assert not any(name.startswith("on") for name in attributes)
        assert attributes.get("src", attributes.get("href", "#")).startswith(("data:", "#"))
    assert {*HOSTILE[:3], "\\u202eright to left \\udcff", '<b onmouseover="x">\'.png'} <= {
        *page.text
    }
    assert str(tmp_path.parent) not in "".join(page.text)


def test_evaluate_writes_the_report_but_replaces_no_other_page(home, model):
    images, labels = fv.read_dataset("test")
    for given in labels, labels[1:] + labels[:1], ["down"] * 6:
        figures = model.evaluate(images, given, report="report.html", convention="voc")
        assert figures == model.evaluate(images, given, convention="voc")
        page = Parsed(home / "report.html")
        assert f"{figures['accuracy']:.3f}" in page.text
        assert sum(tag == "img" for tag, _ in page.tags) == round(6 - 6 * figures["accuracy"])
    (home / "index.html").write_text("mine")
    for name in ("index.html", "model.fv", "gone/report.html"):
        with pytest.raises(fv.InputError, match=f"^{name}: "):
            model.evaluate(["never read.png"], ["down"], report=name)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def visit(browser, path, width):
    """Open a report, and check what holds for all of them."""
    page, events = browser.new_page(viewport={"width": width, "height": 900}), []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda own: own.url.startswith("data:") or events.append(own.url))
    page.goto(path.as_uri())
    page.screenshot(path=path.with_name(f"report-{width}.png"), full_page=True)
    assert events == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for plot in ("#roc polyline", "#precision polyline", "#calibration circle"):
        assert page.locator(plot).first.bounding_box()["width"] > 4
    return page


@pytest.mark.slow
@pytest.mark.parametrize("width", [400, 1240])
@pytest.mark.parametrize("exclusive", [True, False])
def test_a_browser_shows_hostile_names_as_text(browser, tmp_path, exclusive, width):
    figures = write_hostile(tmp_path, exclusive)
    page = visit(browser, tmp_path / "report.html", width)
    assert page.title() == "Evaluation of 200 images"
    assert set(HOSTILE[:3]) < set(page.locator("#classes tbody th").all_inner_texts())
    assert page.inner_text("#mean_auc b") == f"{figures['mean_auc']:.3f}"


@pytest.mark.slow
@pytest.mark.parametrize("exclusive", [True, False])
def test_300_classes_and_50000_images_stay_small_and_readable(browser, tmp_path, exclusive):
    names = [f"a long name of a species, number {index}" for index in range(300)]
    figures = write(tmp_path / "report.html", simulated(50_000, names, exclusive))
    assert (tmp_path / "report.html").stat().st_size < 10**7 / 3
    page = visit(browser, tmp_path / "report.html", 1240)
    rows = page.locator("#classes tbody th").all_inner_texts()
    assert rows == sorted(names, key=lambda name: figures["classes"][name]["f1"])
    assert page.evaluate("document.documentElement.scrollHeight") < 8000
    assert page.locator("#confusion tbody tr").count() == 24
    assert page.locator("#confusion td").first.bounding_box()["width"] > 20
