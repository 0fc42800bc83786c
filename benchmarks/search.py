"""Search: quality on ukbench200 and Scene-15, copies, the speed of indexing, a million codes."""

import io
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import fishervec as fv
from benchmarks.harness import data_folder, run_module, timed
from fishervec.search.neighbours import Lists, Neighbours

DAMAGES = ("resized", "recompressed", "cropped")


def found_in(index, queries, top):
    return [[Path(match.path) for match in own] for own in index.search(queries, top)]


def ukbench_score(index, photos):
    objects = {path: int(path.stem[-5:]) // 4 for path in photos}
    pairs = zip(photos, found_in(index, photos, 4), strict=True)
    return np.mean([sum(objects[own] == objects[path] for own in found) for path, found in pairs])


def precision_at_10(index, scenes):
    """The query itself is left out."""
    pairs = zip(scenes, found_in(index, scenes, 11), strict=True)
    others = [(path, [own for own in found if own != path][:10]) for path, found in pairs]
    return np.mean([own.parent.name == path.parent.name for path, found in others for own in found])


def copy_of(path, damages, rng):
    """Half the size; JPEG quality 50; 10% off the width and the height, at a random place."""
    image = ImageOps.exif_transpose(Image.open(path))
    if "cropped" in damages:
        left, top = rng.uniform(0, 0.1, 2)
        image = image.crop(tuple(np.array([left, top, left + 0.9, top + 0.9]) * (image.size * 2)))
    if "resized" in damages:
        image = image.resize((image.width // 2, image.height // 2))
    if "recompressed" in damages:
        image.save(content := io.BytesIO(), "JPEG", quality=50)
        image = Image.open(content)
    return np.array(image)


def quality(data, photos, scenes):
    print("\nukbench200 out of 4; Scene-15 precision at 10")
    foreign = fv.read_dataset(data / "miml/train.csv").images
    foreign += fv.read_dataset(data / "miml/test.csv").images
    for name, settings in {
        "defaults": {},
        "64 bytes": {"n_bytes": 64},
        "64 bytes of signs": {"n_bytes": 64, "quantizer": "sign"},
        "16 bytes": {"n_bytes": 16},
        "perronnin2007": {"recipe": "perronnin2007"},
        "leborgne2011": {"recipe": "leborgne2011"},
    }.items():
        new = partial(fv.ImageIndex, **settings)
        seeds = range(1 if "recipe" in settings else 3)
        scores = [ukbench_score(new(random_state=seed).fit(photos), photos) for seed in seeds]
        row = f"  {name:<20}{', '.join(f'{own:.3f}' for own in scores)}"
        if "recipe" not in settings:
            borrowed = new().fit(photos, model=new().fit(foreign))
            row += f"; learnt on miml {ukbench_score(borrowed, photos):.3f}"
            row += f"; Scene-15 {precision_at_10(new().fit(scenes), scenes):.3f}"
        print(row, flush=True)


def copies(scenes):
    print(f"\nCopies of all {len(scenes):,} scenes that find their original first")
    index, rng = fv.ImageIndex().fit(scenes), np.random.default_rng(0)
    # The set holds some pictures twice, and nothing can tell which of two is the original.
    pixels = {path: hash(np.array(Image.open(path)).tobytes()) for path in scenes}
    for damages in [*((own,) for own in DAMAGES), DAMAGES]:
        found = found_in(index, [copy_of(path, damages, rng) for path in scenes], 1)
        pairs = [(own[0], path) for own, path in zip(found, scenes, strict=True)]
        file, same = np.mean([(a == b, pixels[a] == pixels[b]) for a, b in pairs], axis=0)
        print(f"  {', '.join(damages):<34}the file {file:.2%}, its pixels {same:.2%}", flush=True)
    groups = index.duplicates()
    print(
        f"  The set itself has {len(groups)} groups of near-duplicates, of {sum(map(len, groups))}"
    )


def speed(photos):
    print("\nIndexing 640×480 photos, a second")
    with tempfile.TemporaryDirectory() as name:
        folder, output = Path(name), Path(name) / "photos.fvi"
        for path in photos:
            image = Image.open(path)
            for view in range(20):
                own = (ImageOps.mirror(image) if view % 2 else image).rotate(view // 2)
                own.save(folder / f"{path.stem}-{view}.jpg", quality=95)
        for count, where in (len(photos), photos[0].parent), (20 * len(photos), folder):
            output.unlink(missing_ok=True)
            run = run_module("fishervec", "index", where, "-o", output)
            start = time.perf_counter()
            fv.ImageIndex().fit([where])
            rates = count / run.seconds, count / (time.perf_counter() - start)
            print(f"  {count:,}: CLI {rates[0]:.0f}, {run.megabytes:.0f} MB; Python {rates[1]:.0f}")
        print(
            f"  unchanged: {run_module('fishervec', 'index', folder, '-o', output).seconds:.1f} s"
        )
        print(f"  one search: {run_module('fishervec', 'search', output, photos[0]).seconds:.1f} s")


def million(scenes):
    """Synthetic vectors: a real scene's, plus Gaussian noise with the scenes' covariance."""
    print("\nA million synthetic codes")
    index, rng = fv.ImageIndex().fit(scenes), np.random.default_rng(0)
    compressor = index.compressor_
    real = compressor.decode(index.codes_)
    root = np.linalg.cholesky(np.cov(real.T)).astype(np.float32)

    def draw(count, share):
        noise = rng.standard_normal((count, len(root)), np.float32) @ root.T
        vectors = noise + share * real[rng.integers(len(real), size=count)]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    for name, share in ("scenes plus noise", 1), ("noise alone", 0):
        codes = np.vstack([compressor.encode(draw(20_000, share)) for _ in range(50)])
        start = time.perf_counter()
        lists = Lists().learn(compressor, codes, rng, -1)
        learnt = time.perf_counter()
        neighbours, queries = Neighbours(compressor, codes, lists), draw(200, share)
        built = time.perf_counter()
        scores = np.hstack([queries @ compressor.decode(own).T for own in np.split(codes, 50)])
        times, hits = [], []
        for query, own in zip(queries, scores, strict=True):
            before = time.perf_counter()
            rows = neighbours.search(query[None], 10, 1)[1]
            times.append(time.perf_counter() - before)
            hits.append(np.isin(np.argpartition(-own, 10)[:10], rows).mean())
        print(
            f"  {name}: {statistics.median(times) * 1e3:.1f} ms on one thread, recall "
            f"{np.mean(hits):.3f}, in {lists.probes_} of {len(lists.centres_)} lists; learnt in "
            f"{learnt - start:.0f} s, laid out in {built - learnt:.1f} s",
            flush=True,
        )
    seconds = statistics.median(timed(index.search, [path])[0] for path in scenes[::100])
    print(f"  a whole search from a file, among the {len(scenes):,} scenes: {seconds * 1e3:.1f} ms")


def read_sets(data):
    return (sorted((data / own).resolve().rglob("*.jpg")) for own in ("ukbench200", "scene15"))


if __name__ == "__main__":
    folder = data_folder(__doc__)
    ukbench, scene15 = read_sets(folder)
    speed(ukbench)
    quality(folder, ukbench, scene15)
    copies(scene15)
    million(scene15)
