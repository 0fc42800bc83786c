"""A real scheduler and real workers on loopback, started as the docs say."""

import itertools
import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import fishervec as fv
from fishervec.execution import progress_listener
from tests import samples
from tests.pipeline.test_cache import contents

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
PASSING = samples.SMALL_RECIPE | {
    "channels": {
        name: own | {"encoder": own["encoder"] | {"passes": 2, "tol": 0, "max_iter": 2}}
        for name, own in samples.SMALL_RECIPE["channels"].items()
    }
}


class Cluster:
    def __init__(self, folder):
        self._folder, self.processes = folder, []
        self._start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        self.client = distributed.Client(
            scheduler_file=folder / "scheduler.json", set_as_default=False
        )
        self.address = self.client.scheduler.address

    def add_worker(self):
        count = len(self.client.nthreads())
        self._start(
            "worker", self.address, "--nthreads", "1", "--no-nanny", "--local-directory", "."
        )
        self.client.wait_for_workers(count + 1, timeout=120)

    def tasks_done(self):
        return sum(self.client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        self.processes.append(
            subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL)
        )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    own = Cluster(tmp_path_factory.mktemp("elsewhere"))
    try:
        own.add_worker()
        own.add_worker()
        yield own
    finally:
        own.client.close()
        for process in own.processes:
            process.kill()
            process.wait()


@contextmanager
def listening(listener):
    token = progress_listener.set(listener)
    try:
        yield
    finally:
        progress_listener.reset(token)


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "fishervec", *arguments], capture_output=True)
    return done.returncode, done.stdout.decode()


def test_sampling_em_and_encoding_run_on_workers_and_give_the_same_file(cluster, home):
    samples.write_textures(Path("train"), 20)
    data, starts = fv.read_dataset("train"), []
    fv.ImageClassifier(PASSING).fit(*data).save("local.fv")

    def note(stage, done, _):
        if not done:
            starts.append((stage, cluster.tasks_done()))

    with fv.on_cluster(cluster.client), listening(note):
        fv.ImageClassifier(PASSING).fit(*data).save("remote.fv")
    assert Path("remote.fv").read_bytes() == Path("local.fv").read_bytes()
    pairs = itertools.pairwise(starts)
    remote = {stage for (stage, before), (_, after) in pairs if after > before}
    assert remote == {"Sampling", "Learning words", "Refining words", "Encoding"}


def test_em_on_shortlists_is_the_same(cluster):
    x = samples.crowded(12_000)
    local = fv.GaussianVocabulary(256, max_iter=9).fit(x)
    with fv.on_cluster(cluster.client):
        remote = fv.GaussianVocabulary(256, max_iter=9).fit(x)
    assert_array_equal(remote.means_, local.means_)


def test_the_model_is_sent_once_and_paths_in_place_of_pixels(cluster, home, monkeypatch):
    from fishervec import cluster as module

    for number in range(40):
        Image.fromarray(samples.stripes("down", number, shape=(300, 300))).save(f"{number}.png")
    paths, sizes, dumps = [f"{number}.png" for number in range(40)], [], module._dumps
    monkeypatch.setattr(module, "_dumps", lambda own: sizes.append(len(x := dumps(own))) or x)
    encoder = fv.ImageEncoder(samples.SMALL_RECIPE).fit(paths)
    with fv.on_cluster(cluster.address):
        remote = encoder.transform(paths)
    assert_array_equal(remote, encoder.transform(paths))
    model, *tasks = sizes
    assert len(tasks) > 10 and max(tasks) < 3000 < model
    with fv.on_cluster(cluster.address):
        sizes.clear()
        fv.ImageEncoder({"base": "fast", "channels": {"patches": False}}).fit(paths)
    assert np.median(sizes) < 3000


def test_a_worker_is_killed_in_mid_run(cluster, home, model):
    samples.write_textures(Path("many"), 150)
    fv.encode(["many"], "local", model=model)
    cluster.add_worker()
    victim = cluster.processes[-1]

    def kill(stage, done, _):
        if (stage, done) == ("Encoding", 100):
            victim.kill()

    with fv.on_cluster(cluster.client), listening(kill):
        fv.encode(["many"], "remote", model=model)
    assert victim.wait() == -9
    assert contents("remote") == contents("local")


def test_the_commands_print_the_same(cluster, home):
    Path("test/down/broken.png").write_text("not a picture")
    for arguments in (
        ("predict", "model.fv", "test", "--format", "json"),
        ("evaluate", "model.fv", "test", "--skip-unreadable", "--format", "json"),
        (
            "train",
            "test",
            "-o",
            "new.fv",
            "--recipe",
            "fast",
            "--skip-unreadable",
            "--format",
            "json",
        ),
    ):
        before, local = cluster.tasks_done(), command(*arguments)
        assert command(*arguments, "--scheduler", cluster.address) == local
        assert json.loads(local[1]) and cluster.tasks_done() > before


def test_sets_in_files_and_images_in_arrays(cluster, home, model):
    for seed in range(5):
        np.save(f"{seed}.npy", samples.draw(4000, *samples.mixture(4, 6), seed=seed))
    paths, images = [f"{seed}.npy" for seed in range(5)], samples.textures(2)[0]
    encoder = fv.FisherVector(4, max_samples=500, passes=2, normalization="range")
    expected = encoder.fit_transform(paths), model.predict_proba(images)
    with fv.on_cluster(cluster.client):
        assert_array_equal(encoder.fit_transform(paths), expected[0])
        assert_array_equal(model.predict_proba(images), expected[1])
        with pytest.raises(fv.InputError, match="PIL images cannot be sent"):
            model.predict(list(map(Image.fromarray, images)))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that each process sees otherwise")
def test_files_that_workers_cannot_see_are_not_left_out_as_damaged(cluster, home, model):
    images, labels = fv.read_dataset("test")
    images[0] = Path("/proc/self/cwd") / images[0]
    for attempt in (
        lambda: model.evaluate(images, labels, skip_unreadable=True),
        lambda: fv.encode(images, "store", model=model, skip_unreadable=True),
        lambda: fv.ImageEncoder(samples.SMALL_RECIPE).fit(images),
    ):
        with fv.on_cluster(cluster.client), pytest.raises(fv.ClusterError, match="see the files"):
            attempt()


def test_an_index_is_the_same(cluster, home):
    fv.ImageIndex().fit("train").save("local.fvi")
    with fv.on_cluster(cluster.client):
        fv.ImageIndex().fit("train").save("remote.fvi")
    assert Path("remote.fvi").read_bytes() == Path("local.fvi").read_bytes()


def test_another_version_is_refused(cluster, home, model, monkeypatch):
    monkeypatch.setattr(fv, "__version__", "0.0.1")
    with fv.on_cluster(cluster.client), pytest.raises(fv.ClusterError, match="same version"):
        model.predict(fv.read_dataset("test").images)


def test_a_lost_scheduler_and_an_absent_one_are_named(cluster, home, model):
    """It ends the cluster, so it comes last."""
    import dask.config

    samples.write_textures(Path("many"), 100)

    def kill(stage, done, _):
        if (stage, done) == ("Encoding", 1):
            cluster.processes[0].kill()
            time.sleep(0.2)

    with dask.config.set({"distributed.comm.timeouts.connect": "2s"}):
        lost = pytest.raises(fv.ClusterError, match="was lost")
        with lost, fv.on_cluster(cluster.address), listening(kill):
            fv.encode(["many"], "store", model=model)
        absent = pytest.raises(fv.ClusterError, match="no Dask scheduler answers")
        with absent, fv.on_cluster(cluster.address):
            pass
