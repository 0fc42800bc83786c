"""One picture in every kind of file, and the published test files of each format."""

import copy
import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import fishervec as fv
from benchmarks.reading import claim_size
from fishervec.data.folders import expand_paths
from fishervec.data.images import to_rgb
from tests import samples

FORMATS = samples.DATA / "formats"
GREY = (samples.clouds(30, 40) * 255).astype(np.uint8)
RGB = (samples.clouds(30, 40, 3) * 255).astype(np.uint8)
DEPTHS = {
    "16 bits": lambda unit: np.rint(unit * 65_535).astype("u2"),
    "14 in 16": lambda unit: np.rint(unit * 16_383).astype("u2"),
    "12 in 16": lambda unit: np.rint(unit * 4095).astype("u2"),
    "8 in 16": lambda unit: np.rint(unit * 255).astype("u2"),
    "signed": lambda unit: np.rint(unit * 65_535 - 32_768).astype("i2"),
    "float": lambda unit: unit.astype("f4"),
    "double": lambda unit: unit,
    "float bytes": lambda unit: (unit * 255).astype("f4"),
}


@pytest.mark.parametrize(
    "kind",
    [
        *("L.png", "LA.png", "P.png", "RGB.png", "RGBA.png", "L.pgm", "RGB.ppm", "P.gif"),
        *("L.tif", "LA.tif", "P.tif", "RGBA.tif", "CMYK.tif", "I.tif", "F.tif"),
        *("P.bmp", "RGB.bmp", "RGB.webp", "L.jp2"),
    ],
)
def test_every_mode_gives_the_same_pixels(kind, tmp_path):
    image = Image.fromarray(GREY).convert(kind.split(".")[0])
    image.save(tmp_path / kind, lossless=True)
    with Image.open(tmp_path / kind) as opened:
        for same in (tmp_path / kind, opened, image):
            assert_allclose(to_rgb(fv.read_image(same)), to_rgb(GREY / 255), atol=1e-6)


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("image", [GREY, RGB], ids=["grey", "rgb"])
def test_every_depth_keeps_its_contrast(image, depth, tmp_path):
    deep = DEPTHS[depth](image / 255)
    colours = "rgb" if deep.ndim == 3 else "minisblack"
    tifffile.imwrite(tmp_path / "deep.tif", deep, photometric=colours, compression="lzw")
    same = [tmp_path / "deep.tif"]
    if deep.dtype == np.uint16:
        (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(deep))
        header = f"P{5 if deep.ndim == 2 else 6} 40 30 65535\n".encode()
        (tmp_path / "deep.pnm").write_bytes(header + deep.astype(">u2").tobytes())
        (tmp_path / "deep.jp2").write_bytes(imagecodecs.jpeg2k_encode(deep))
        same += [tmp_path / "deep.jp2", tmp_path / "deep.png", tmp_path / "deep.pnm", deep]
    for own in same:
        assert_allclose(fv.read_image(own), image / 255, atol=2e-4)


@pytest.mark.parametrize(
    ("kind", "stray"), [("i2", -20), ("u2", 65_535), ("f4", -0.5), ("f4", 4300.5)]
)
def test_a_stray_pixel_does_not_set_the_scale(kind, stray, tmp_path):
    frame = DEPTHS["12 in 16"](GREY / 255).astype(kind)
    frame[0, 0] = stray
    tifffile.imwrite(tmp_path / "frame.tif", frame)
    assert_allclose(fv.read_image(tmp_path / "frame.tif"), (frame / 4095).clip(0, 1), atol=1e-6)


def test_tiffs_with_more_than_the_picture(tmp_path):
    path, opaque = tmp_path / "a.tif", np.full_like(GREY, 255)
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(RGB[::4, ::4], subfiletype=1)
        tiff.write(np.dstack([RGB, opaque, GREY]), photometric="rgb", extrasamples=[2, 0])
    assert_array_equal(fv.read_image(path), fv.read_image(RGB))
    tifffile.imwrite(
        path, 255 - GREY, colormap=np.tile(np.arange(255, -1, -1).astype("u2"), (3, 1))
    )
    assert_array_equal(fv.read_image(path), to_rgb(fv.read_image(GREY)))
    for maker in ("imagej", "ome"):
        tifffile.imwrite(path, np.array([GREY, GREY]), metadata={"axes": "CYX"}, **{maker: True})
        with pytest.raises(fv.InputError, match="has 2 channels"):
            fv.read_image(path)
        tifffile.imwrite(path, RGB, **{maker: True})
        assert_array_equal(fv.read_image(path), fv.read_image(RGB))


@pytest.mark.parametrize("kind", ["inverted.tif", "clear.png", "plain.jpg"])
def test_pil_images_agree_with_their_files_wherever_they_have_been(kind, tmp_path):
    path, deep = tmp_path / kind, GREY.astype("u2") * 257
    if kind == "inverted.tif":
        tifffile.imwrite(path, deep, photometric="miniswhite")
    else:
        Image.fromarray(deep if "png" in kind else GREY).save(path, transparency=int(deep[0, 0]))
    with tempfile.TemporaryFile() as upload:
        upload.write(path.read_bytes())
        assert_array_equal(fv.read_image(image := Image.open(upload)), fv.read_image(path))
        image.load()
    for same in [image, *[copy.deepcopy(image)] * ("tif" not in kind)]:  # a copy has no TIFF tags
        assert_array_equal(fv.read_image(same), fv.read_image(path))


def test_a_dark_picture_widened_from_bytes_stays_dark():
    assert_allclose(fv.read_image((GREY // 20).astype("u2") * 257), GREY // 20 / 255, atol=1e-6)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["RGB.png", "RGB.tif", "CMYK.tif", "RGB.webp", "RGB.jpg"])
def test_orientations_are_turned_as_by_pillow(kind, orientation, tmp_path):
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(RGB).convert(kind.split(".")[0]).save(path := tmp_path / kind, exif=exif)
    with path.open("rb") as file:
        upright = np.asarray(ImageOps.exif_transpose(Image.open(file)).convert("RGB"))
    assert upright.shape[:2] == ((30, 40) if orientation < 5 else (40, 30))
    assert_array_equal(fv.read_image(path), fv.read_image(upright))
    assert_allclose(fv.read_image(path, 300), fv.read_image(upright, 300), atol=1e-5)


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_phone_photographs_are_turned_once(suffix, orientation, tmp_path):
    image = Image.fromarray(RGB[:6, :8]).resize((96, 72), Image.Resampling.BICUBIC)
    (exif := image.getexif())[0x0112] = orientation
    if suffix == "heic":
        image.info["exif"] = exif.tobytes()
        pillow_heif.register_heif_opener()
    image.save(path := tmp_path / f"photo.{suffix}", quality=95, exif=exif.tobytes())
    assert_allclose(
        fv.read_image(path), np.asarray(ImageOps.exif_transpose(image)) / 255, atol=0.05
    )


def test_premultiplied_alpha_is_laid_on_white_once(tmp_path):
    pixels = np.full((4, 4, 4), (51, 0, 0, 51), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=["assocalpha"])
    assert_allclose(fv.read_image(tmp_path / "a.tif")[0, 0], (1, 0.8, 0.8), atol=1e-6)


@pytest.mark.parametrize("size", [(1201, 901), (2403, 1801), (4805, 3001)])
def test_a_jpeg_decoded_at_reduced_size_has_the_same_signature(size, tmp_path):
    recipe = {"base": "fast", "pixels": 128 * 128, "channels": {"color": False}}
    encoder = fv.ImageEncoder(recipe).fit([samples.clouds(60, 80, seed=seed) for seed in range(3)])
    Image.fromarray(GREY).resize(size).save(path := tmp_path / "large.jpg", quality=92)
    with Image.open(path) as whole:
        reduced, full = encoder.transform([path, whole])
    assert reduced @ full / np.linalg.norm(reduced) / np.linalg.norm(full) > 0.99


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [15_812, 65_000])
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp"])
def test_over_250_megapixels_is_refused_from_the_header(suffix, side, tmp_path):
    claim_size(path := tmp_path / f"huge.{suffix}", side)
    pillows_own = Image.MAX_IMAGE_PIXELS
    with pytest.raises(fv.InputError, match=r"huge.* limit is 250 megapixels"):
        fv.read_image(path, 65_536)
    assert pillows_own == Image.MAX_IMAGE_PIXELS


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_just_under_the_limit_is_read(suffix, tmp_path):
    Image.new("L", (15_800, 15_800), 51).save(path := tmp_path / f"huge.{suffix}")
    assert_allclose(fv.read_image(path, 65_536), np.full((256, 256), 0.2), atol=1e-5)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp", "gif", "webp", "avif", "ppm"])
def test_half_a_file_is_never_read(suffix, tmp_path):
    Image.fromarray(RGB).save(path := tmp_path / f"half.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(fv.InputError, match=rf"half\.{suffix}: "):
        fv.read_image(path)


@samples.needs_data
def test_every_published_file_is_read_but_the_12_bit_jpeg(model):
    paths = list(map(Path, expand_paths([FORMATS])))
    results = dict(zip(paths, model.predict_each(paths), strict=True))
    assert "testorig12.jpg: " in str(results.pop(FORMATS / "mozjpeg/testorig12.jpg"))
    assert_allclose(np.sum(list(results.values()), axis=1), np.ones(229), atol=1e-6)


@samples.needs_data
def test_pngsuite_is_read_as_by_libpng():
    for path in sorted((FORMATS / "pngsuite").glob("[!e]*.png")):  # libpng ignores EXIF
        stored = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        expected = stored / np.iinfo(stored.dtype).max
        if stored.shape[2] in (2, 4):
            expected = expected[..., :-1] * expected[..., -1:] + 1 - expected[..., -1:]
        assert np.abs(np.atleast_3d(fv.read_image(path)) - expected).max() < 1e-6, path.name


@samples.needs_data
@pytest.mark.parametrize(
    ("name", "same"),
    [
        *((f"minisblack-1c-{bits}.tiff", "minisblack-1c-8b.pgm") for bits in ("8b", "16b", "i16b")),
        *(
            (f"{kind}.tiff", "rgb-3c-8b.tiff")
            for kind in ("rgb-3c-16b", "cmyk-3c-8b", "cmyk-3c-16b")
        ),
        ("palette-1c-8b.tiff", "rgb-3c-8b.tiff"),
    ],
)
def test_published_tiffs_of_one_picture_agree(name, same):
    first, second = (fv.read_image(FORMATS / "tiff" / own, 1024) for own in (name, same))
    assert np.abs(first - second).mean() < 0.01


@samples.needs_data
def test_a_packed_tiff_agrees_with_its_array():
    path = FORMATS / "tiff" / "12bit.cropped.tiff"
    with Image.open(path) as image:
        assert_array_equal(fv.read_image(path), fv.read_image(np.asarray(image)))
