import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import fishervec as fv
from tests import samples

GREY = (samples.clouds(30, 40) * 255).astype(np.uint8)
RGB = (samples.clouds(30, 40, 3) * 255).astype(np.uint8)


@pytest.mark.parametrize("pixels", [None, 300, 5000])
@pytest.mark.parametrize("image", [GREY, RGB], ids=["grey", "rgb"])
def test_paths_arrays_and_pil_images_agree(image, pixels, tmp_path):
    Image.fromarray(image).save(path := tmp_path / "image.png")
    expected = fv.read_image(image, pixels)
    deep, opaque = (
        image.astype(np.uint16) * 257,
        np.dstack([image, np.full((30, 40), 255, np.uint8)]),
    )
    for same in (path, str(path), Image.fromarray(image), image / 255, deep, opaque):
        assert_allclose(fv.read_image(same, pixels), expected, atol=1e-6)
    assert_allclose(fv.read_image(image), image / 255, atol=1e-7)


def test_booleans_are_black_and_white():
    assert_array_equal(fv.read_image(GREY > 128), fv.read_image(Image.fromarray(GREY > 128)))
    assert_array_equal(fv.read_image(GREY > 128), GREY > 128)


def test_the_overshoot_of_a_filter_is_clipped():
    sharpened = (GREY / 255 - 0.5) * 1.6 + 0.5
    assert sharpened.min() < 0 < 1 < sharpened.max()
    assert_allclose(fv.read_image(sharpened), sharpened.clip(0, 1), atol=1e-7)


def test_a_long_reduction_stays_close_to_the_cubic():
    image = Image.fromarray(GREY).resize((4000, 3000), Image.Resampling.BICUBIC).convert("F")
    expected = np.asarray(image.resize((80, 60), Image.Resampling.BICUBIC)) / 255
    assert_allclose(fv.read_image(image, 4800), expected, atol=0.005)


def test_transparent_parts_are_white():
    image = Image.new("RGBA", (4, 4), (255, 0, 0, 51))
    assert_allclose(fv.read_image(image)[0, 0], (1, 0.8, 0.8), atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((30, 40), (222, 296)),
        ((220, 293), (220, 293)),
        ((1, 1), (256, 256)),
        ((1, 9000), (45, 1448)),
    ],
)
def test_images_are_brought_to_about_the_same_area(shape, expected):
    assert_allclose(fv.read_image(np.full(shape, 0.25), 65_536), np.full(expected, 0.25), atol=1e-6)


def test_a_large_jpeg_decoded_at_reduced_size_is_nearly_the_same(tmp_path):
    Image.fromarray(RGB).resize((2400, 1800)).save(path := tmp_path / "large.jpg", quality=95)
    assert_allclose(
        fv.read_image(path, 10_000), fv.read_image(fv.read_image(path), 10_000), atol=0.02
    )


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (GREY.astype(float), "must lie in"),
        (np.full((9, 9), np.nan), "must lie in"),
        (GREY / 127.5 - 1, "must lie in"),
        (GREY / 255 - 0.5, "must lie in"),
        (GREY.astype(int), "int64"),
        ([[0.0, 1.0], [1.0]], "equal length"),
        (RGB.transpose(2, 0, 1), "moveaxis"),
        (np.zeros((0, 5)), "shape"),
    ],
)
def test_ambiguous_arrays_are_refused(array, message):
    with pytest.raises(fv.InputError, match=message):
        fv.read_image(array)


def test_unreadable_files_are_named(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:-100])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "program.jpg").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n")
    reasons = {"cut": "truncated", "empty": "empty", "program": "not a readable", "gone": "No such"}
    for name, reason in reasons.items():
        with pytest.raises(fv.InputError, match=rf"{name}\.jpg: .*{reason}"):
            fv.read_image(tmp_path / f"{name}.jpg")
    with (
        Image.open(tmp_path / "cut.jpg") as opened,
        pytest.raises(fv.InputError, match="truncated"),
    ):
        fv.read_image(opened)


@samples.needs_data
@pytest.mark.parametrize("orientation", range(2, 9))
def test_real_photographs_come_out_upright(orientation):
    folder = samples.DATA / "formats" / "exif-orientation"
    upright, turned = (fv.read_image(folder / f"Landscape_{n}.jpg", 4096) for n in (1, orientation))
    assert np.abs(upright - turned).mean() < 0.01
