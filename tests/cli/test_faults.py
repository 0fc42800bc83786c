"""Whole processes, with signals, full disks, and nowhere to write."""

import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import fishervec as fv
from tests import samples

COMMAND = [sys.executable, "-m", "fishervec"]
PREDICT = [*COMMAND, "predict", "model.fv", "test/down/0.png"]


def start(command, env=None, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, env=os.environ | (env or {}), **pipes | options)


def finish(process):
    out, err = process.communicate(timeout=300)
    return process.returncode, out, err


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_ends_training_silently_and_the_old_model_stays(home, sent):
    before = Path("model.fv").read_bytes()
    os.mkfifo("labels.csv")
    process = start(
        [*COMMAND, "train", "labels.csv", "-o", "model.fv"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with Path("labels.csv").open("w"):  # returns once the command is reading it
        process.send_signal(sent)
        assert finish(process) == (-sent, "", "")
    assert Path("model.fv").read_bytes() == before


def test_ctrl_c_ends_the_demo_and_removes_its_pictures(tmp_path):
    pytest.importorskip("skimage")
    process = start(
        [*COMMAND, "demo"],
        {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not any(tmp_path.glob("fishervec-demo-*/train")):
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert finish(process) == (-signal.SIGINT, "", "")
    assert not any(tmp_path.glob("fishervec-demo-*"))


def test_a_write_that_fails_half_way_leaves_the_old_model(home):
    fv.ImageClassifier("fast").fit(*fv.read_dataset("train"))  # so that its kernels are cached
    before, files = Path("model.fv").read_bytes(), sorted(home.iterdir())
    process = start(
        [*COMMAND, "train", "train", "-o", "model.fv", "--recipe", "fast"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    status, _, err = finish(process)
    assert (status, err.splitlines()[-1]) == (1, f"error: model.fv: {os.strerror(errno.EFBIG)}")
    assert (Path("model.fv").read_bytes(), sorted(home.iterdir())) == (before, files)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")
def test_output_to_a_full_disk_is_an_error(home):
    with Path("/dev/full").open("w") as full:
        status, _, err = finish(start([*PREDICT, "--format", "csv"], stdout=full))
    assert (status, err) == (1, "error: No space left on device\n")


def test_a_reader_that_leaves_early_gets_no_traceback(home):
    reading, writing = os.pipe()
    os.close(reading)
    assert finish(start(PREDICT, stdout=writing)) == (1, None, "")
    os.close(writing)


def test_an_image_can_come_through_a_pipe(home):
    image = Path("test/down/0.png").read_bytes()
    result = subprocess.run([*PREDICT[:-1], "/dev/stdin"], input=image, capture_output=True)
    assert result.stdout.split()[2:4] == [b"/dev/stdin", b"down"]


def test_a_fork_during_work_gives_the_same_scores(home):
    program = """
import multiprocessing, threading, fishervec as fv
model, images = fv.load("model.fv"), fv.read_dataset("train").images
def scores(_):
    return model.set_params(n_jobs=2).predict_proba(images).tolist()
def keep_busy():
    while not done.is_set():
        scores(0)
expected, done = scores(0), threading.Event()
(busy := threading.Thread(target=keep_busy)).start()
try:
    with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
        print(pool.map_async(scores, range(6), 1).get(120) == [expected] * 6)
finally:
    done.set()
    busy.join()
"""
    assert finish(start([sys.executable, "-Wignore::DeprecationWarning", "-c", program])) == (
        0,
        "True\n",
        "",
    )


@pytest.mark.slow
def test_two_processes_can_fill_one_cache(home):
    env = {"NUMBA_CACHE_DIR": str(home / "cache")}
    both = [start(PREDICT, env), start(PREDICT, env)]
    expected = finish(start(PREDICT))[1]
    assert [finish(process)[:2] for process in both] == [(0, expected)] * 2
    assert finish(start(PREDICT, env)) == (0, expected, "")


@pytest.mark.slow
@pytest.mark.parametrize("has_home", [True, False])
def test_an_install_that_cannot_be_written_to_works(home, has_home):
    package = shutil.copytree(
        Path(fv.__file__).parent, home / "site/fishervec", ignore=lambda *_: ["__pycache__"]
    )
    # A file in a folder's place stops even root.
    samples.touch(home, package / "kernels/__pycache__", *["user"] * (not has_home))
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(home / "user"))
    env |= {"PYTHONPATH": str(home / "site"), "NUMBA_CACHE_DIR": ""}
    status, out, err = finish(start(PREDICT, env))
    assert (status, out) == finish(start(PREDICT))[:2]
    assert ("cannot be cached" not in err) == any(home.glob("user/**/*.nbi")) == has_home
