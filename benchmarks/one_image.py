"""One image: from Python beside DINOv2-small, and as a whole process. Also compiling."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from threadpoolctl import threadpool_limits
from transformers import AutoModel

import fishervec as fv
from benchmarks.harness import data_folder, race, report, run_fishervec


@torch.inference_mode()
def with_dinov2(network, path):
    """The network alone, at its usual 224 × 224."""
    pixels = np.asarray(Image.open(path).convert("RGB").resize((224, 224)), np.float32) / 255
    return network(torch.from_numpy(pixels).permute(2, 0, 1)[None]).last_hidden_state.mean(1)


def from_python(title, model, paths):
    network = AutoModel.from_pretrained("facebook/dinov2-small")
    model.set_params(n_jobs=1)
    torch.set_num_threads(1)
    contestants = {
        "fishervec": lambda: [model.predict([path]) for path in paths],
        "DINOv2-small": lambda: [with_dinov2(network, path) for path in paths],
    }
    with threadpool_limits(1):
        seconds = {name: own / len(paths) for name, own in race(contestants, 5)[0].items()}
    report(f"One image of {title} from Python, decoding included, one thread", seconds)


def as_a_process(model, image):
    imports = [sys.executable, "-c", "import os, numba, sklearn; os._exit(0)"]
    commands = {
        "--help": partial(run_fishervec, "--help"),
        "predict, one image": partial(run_fishervec, "predict", model, image),
        "importing Numba and scikit-learn": partial(subprocess.run, imports, check=True),
    }
    report("Whole processes", race(commands, 15)[0])


def compiling(scratch):
    """The demo is in colour, so it needs all of its recipe's kernels. Then they are cached."""
    env = os.environ | {"NUMBA_CACHE_DIR": str(scratch / "kernels")}
    first, second = (run_fishervec("demo", env=env).seconds for _ in range(2))
    seconds = {"first run": first, "second run": second, "compiling": first - second}
    report("fishervec demo, from an empty kernel cache", seconds)


def main():
    data = data_folder(__doc__)
    for title, train in (("Scene-15", "scene15/train"), ("miml", "miml/train.csv")):
        images, labels = fv.read_dataset(data / train)
        model = fv.ImageClassifier().fit(images[::5], labels[::5])
        from_python(title, model, images[1 :: len(images) // 15])
    with tempfile.TemporaryDirectory() as name:
        model.set_params(n_jobs=-1).save(Path(name) / "miml.fv")
        as_a_process(Path(name) / "miml.fv", images[1])
        compiling(Path(name))


if __name__ == "__main__":
    main()
