"""Reading large photographs and long tables: python -m benchmarks.reading DATA"""

import struct
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pillow_heif
from PIL import Image

import fishervec as fv
from benchmarks.harness import data_folder, race, report

PIXELS = 256 * 256


def mosaic(paths, width, height):
    """Photographs side by side, so that there is real detail at every scale."""
    whole, side = Image.new("RGB", (width, height)), 250
    corners = [(x, y) for y in range(0, height, side) for x in range(0, width, side)]
    for corner, path in zip(corners, paths, strict=False):
        with Image.open(path) as part:
            whole.paste(part.resize((side, side)), corner)
    return whole


def with_pillow(path, reduced):
    with Image.open(path) as image:
        size = (314, round(314 * image.height / image.width))
        if reduced:
            image.draft(None, size)
        return np.asarray(image.resize(size, Image.Resampling.BICUBIC), np.float32) / 255


def entropy_decode(path):
    """Grey at 1/8 size needs every coefficient decoded, and no transform or colour."""
    with Image.open(path) as image:
        image.draft("L", (1, 1))
        image.load()


def time_photographs(paths, folder):
    encoder = fv.ImageEncoder().fit(paths[::8])
    for name, size, options in [
        ("24 MP.jpg", (6000, 4000), {"quality": 92}),
        ("12 MP.jpg", (4032, 3024), {"quality": 92}),
        ("12 MP.heic", (4032, 3024), {"enc_params": {"preset": "ultrafast"}, "tile_size": 512}),
        ("12 MP.avif", (4032, 3024), {"speed": 10}),
    ]:
        mosaic(paths, *size).save(path := folder / name, **options)
        contestants = {
            "fishervec": partial(fv.read_image, path, PIXELS),
            "Pillow, decoded whole": partial(with_pillow, path, reduced=False),
        }
        if path.suffix == ".jpg":
            contestants["Pillow, at 1/8 size"] = partial(with_pillow, path, reduced=True)
            contestants["entropy decoding alone"] = partial(entropy_decode, path)
        with Image.open(path) as image:
            ours, whole = encoder.transform([path, np.asarray(image)]).astype(float)
        cosine = ours @ whole / np.linalg.norm(ours) / np.linalg.norm(whole)
        title = f"{name}, {path.stat().st_size / 1e6:.1f} MB, to {PIXELS:,} pixels"
        report(title, race(contestants, 9)[0], {"fishervec": f"signature cosine {cosine:.4f}"})


def claim_size(path, side):
    """Write a file whose header alone is large."""
    Image.new("L", (1, 1)).save(path)
    data = bytearray(path.read_bytes())
    if path.suffix == ".png":
        data[16:24] = struct.pack(">2I", side, side)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    elif path.suffix == ".jpg":
        struct.pack_into(">2H", data, data.index(b"\xff\xc0") + 5, side, side)
    elif path.suffix == ".tif":
        for entry in (0, 1):
            struct.pack_into("<I", data, 18 + 12 * entry, side)
    else:
        struct.pack_into("<2I", data, 18, side, side)
    path.write_bytes(data)


def time_refusal(folder):
    claim_size(path := folder / "huge.png", 20_000)

    def refuse():
        with suppress(fv.InputError):
            fv.read_image(path)

    report("Refusing 400 megapixels", race({"fishervec": refuse}, 9)[0])


def time_tables(folder, count=100_000):
    (images := folder / "images").mkdir()
    for index in range(count):
        (images / f"{index}.jpg").touch()
    contestants = {}
    for name, suffix in [("names in full", ".jpg"), ("names without extension", "")]:
        rows = (f"{index}{suffix},class {index % 100}\n" for index in range(count))
        (table := folder / f"{name}.csv").write_text("image,label\n" + "".join(rows))
        contestants[f"fishervec, {name}"] = partial(fv.read_dataset, table, images)
    report(f"A table of {count:,} images", race(contestants, 3)[0])


def main():
    paths = fv.read_dataset(data_folder(__doc__) / "miml" / "train.csv").images
    pillow_heif.register_heif_opener()
    with TemporaryDirectory() as scratch:
        time_photographs(paths, Path(scratch))
        time_refusal(Path(scratch))
        time_tables(Path(scratch))


if __name__ == "__main__":
    main()
