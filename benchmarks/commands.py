"""Each command on few images and on many, as a process and from Python, beside the peers."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import fishervec as fv
from benchmarks.harness import THREADS, data_folder, run_fishervec, run_peer, show_time, timed
from benchmarks.peer_pipeline import find_images


def train(images, output):
    fv.ImageClassifier(n_jobs=THREADS).fit(*fv.read_dataset(images)).save(output)


def predict(model, images):
    fv.load(model).set_params(n_jobs=THREADS).predict(find_images(images))


def encode(images, output, model):
    fv.encode(find_images(images), output, model=fv.load(model), n_jobs=THREADS)


def index(images, output):
    fv.ImageIndex(n_jobs=THREADS).fit([images]).save(output)


def search(stored, images):
    fv.load(stored).set_params(n_jobs=THREADS).search(find_images(images))


def compare(folder, function, size, *arguments):
    """A `Path` is given to all. A word is an option, or names a file that each has for itself."""

    def spell(owner):
        return [
            folder / f"{owner}-{own}" if isinstance(own, str) and own[0] != "-" else own
            for own in arguments
        ]

    def paths(owner):
        return [own for own in spell(owner) if isinstance(own, Path)]

    name = function.__name__
    peer, peer_inside, _ = run_peer(name, *paths("peer"))
    command = run_fishervec(name, *spell("command"), "--jobs", THREADS)
    pairs = (command.seconds, peer.seconds), (timed(function, *paths("python"))[0], peer_inside)
    cells = (f"{show_time(a):>12}{show_time(b):>12}{b / a:>7.1f}×" for a, b in pairs)
    print(f"  {name:<9}{size:<18}{''.join(cells)}", flush=True)


def main():
    many = data_folder(__doc__) / "scene15" / "train"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        few, one, row = scratch / "few", find_images(many)[1], partial(compare, scratch)
        for path in find_images(many)[::10]:
            (few / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, few / path.parent.name)
        train(few, scratch / "warm.fv")  # loads the kernels
        index(few, scratch / "warm.fvi")
        print(f"\n{'Scene-15':<29}{'command':>12}{'peer':>12}{'':8}{'Python':>12}{'peer':>12}")
        row(train, "150 images", few, "-o", "model")
        row(predict, "1 image", "model", one)
        row(predict, "1,500 images", "model", many)
        for images, count in ((few, "150"), (many, "1,500")):
            size = f"{count} images"
            row(encode, size, images, "-o", f"store{count}", "--model", "model")
            row(index, size, images, "-o", f"index{count}")
            row(search, f"1 among {count}", f"index{count}", one)
        row(search, "150 among 1,500", "index1,500", few)


if __name__ == "__main__":
    main()
