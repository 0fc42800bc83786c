import numpy as np
import pytest

import fishervec as fv
from fishervec.report import words

COLORS = np.array([[200, 0, 0], [0, 200, 0], [0, 0, 200]], np.uint8)


def encoder_of(kind, images):
    channel = {"descriptor": {"type": "ColorStatistics", "cell_sizes": [2]}, "encoder": kind}
    return fv.ImageEncoder({"pixels": 48 * 48, "channels": {"c": channel}}).fit(images)


def centre_of(sheet, word, rank=0):
    row, column = divmod(word, words._COLUMNS)
    x, y = column * words._PITCH + words._GAP + 12, row * words._PITCH + words._HEADING + 12
    return list(sheet.getpixel((x + 25 * rank, y)))


def test_each_word_is_drawn_as_patches_of_its_own_colour(caplog):
    bands = np.tile(COLORS.repeat(16, axis=0), (48, 1, 1))
    images = [bands, bands.swapaxes(0, 1)]
    pure = [np.tile(color, (48, 48, 1)) for color in COLORS]
    encoder = encoder_of({"type": "BagOfWords", "n_components": 3}, pure)
    sheet = encoder.picture([*images, "gone.png"])
    for word, mean in enumerate(encoder.encoders_["c"].vocabulary_.means_):
        drawn = [centre_of(sheet, word, rank) for rank in range(3)]
        assert drawn[0] == drawn[1] == np.rint(mean[:3] * 255).tolist() != drawn[2]
    assert "gone.png" in caplog.text
    with pytest.raises(fv.InputError, match="no images"):
        encoder.picture([])


def test_a_word_is_not_drawn_as_its_mirror_image():
    ramp = np.tile(np.linspace(0, 1, 48), (48, 1))
    descriptor = {"type": "PixelPatches", "size": 16, "scales": [1], "mirror": True}
    channel = {"descriptor": descriptor, "encoder": {"type": "BagOfWords", "n_components": 2}}
    encoder = fv.ImageEncoder({"pixels": 48 * 48, "channels": {"c": channel}}).fit([ramp])
    sheet, means = encoder.picture([ramp]), encoder.encoders_["c"].vocabulary_.means_
    rises = (means[:, 15] > means[:, 0]).tolist()
    assert sorted(rises) == [False, True]
    assert [len(set(centre_of(sheet, word))) == 1 for word in range(2)] == rises  # grey if drawn


def test_a_spline_signatures_dimensions_like_their_highest_values():
    pure = [np.tile(color, (48, 48, 1)) for color in COLORS]
    sheet = encoder_of({"type": "SplineFisherVector", "n_knots": 2}, pure).picture(pure)
    assert [centre_of(sheet, word) for word in range(3)] == COLORS.tolist()
