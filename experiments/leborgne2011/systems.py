"""The systems that are compared, as changes to the recipe leborgne2011, and the paper's figures."""

from itertools import product

RECIPE = "leborgne2011"

BASES, SUPPORTS = ("cubic", "linear", "binary"), ("above", "between")
SIGNATURES = ("simple", "centered", "normalized")
SCALINGS = ("range", "channel")
KNOTS = (8, 16, 32, 64)

TABLE_1 = {"cubic": (0.294, 0.254), "linear": (0.286, 0.257), "binary": (0.256, 0.254)}
TABLE_2 = {64: (74.20, 74.30, 73.92), 128: (75.58, 75.71, 76.08), 256: (78.56, 78.86, 78.42)}
TABLE_3 = {
    64: (71.55, 75.11, 74.20, 73.47),
    128: (71.82, 75.88, 75.58, 74.84),
    256: (76.78, 78.49, 78.56, 77.69),
}
TABLE_4 = {
    "Lazebnik et al. 2006, without a pyramid": 74.8,
    "Liu and Shah 2007": 75.16,
    "Rasiwasia and Vasconcelos 2008": 72.2,
    "Rasiwasia and Vasconcelos 2009": 72.5,
    "Masnadi-Shirazi et al. 2010": 76.74,
}

# Each is the settings of the encoder, then those of the classifier.
VARIANTS = {
    "The paper's": ({}, {}),
    "A count in place of the linear term": ({"linear_term": False}, {}),
    "The same, with roots": ({"linear_term": False, "power": 0.5}, {}),
    "The natural basis, normalised": ({"basis": "natural", "signature": "normalized"}, {}),
}
SIFT = {"type": "DenseSift", "step": 6, "bin_sizes": [3, 6, 12], "smoothing": 0}
ON_SIFT = {
    "128 values as they are": ({}, {}),
    "PCA to 128": ({"pca": 128}, {}),
    "ICA to 128": ({"ica": True}, {}),
    "PCA to 64": ({"pca": 64}, {}),
    "ICA to 64": ({"pca": 64, "ica": True}, {}),
    "Gaussian Fisher vector: PCA to 64, 16 Gaussians": (
        {"type": "FisherVector", "n_components": 16, "pca": 64},
        {"scaling": "channel"},
    ),
}


def system(descriptor, encoder, classifier):
    channel = {"descriptor": descriptor, "encoder": encoder}
    return {"base": RECIPE, "channels": {"ica": channel}, "classifier": classifier}


def on_scenes(filters):
    """Tables 2 and 3 for one bank of filters, and other variants for the smallest."""
    rows = {f"{knots} knots": ({"n_knots": knots}, {}) for knots in KNOTS}
    for signature, scaling in product(SIGNATURES, SCALINGS):
        encoder = {"n_knots": 32, "signature": signature}
        rows[f"{signature} {scaling}"] = encoder, {"scaling": scaling}
    if filters == min(TABLE_3):
        rows |= VARIANTS
    return {name: system({"n_filters": filters}, *row) for name, row in rows.items()}


def on_sift():
    return {name: system(SIFT, *row) for name, row in ON_SIFT.items()}


def on_tags():
    """Table 1 with shared boosting, and again with the SVM."""
    return {
        f"{basis} {support} {kind}": system(
            {"n_filters": min(TABLE_3)},
            {"n_knots": 32, "basis": basis, "support": support},
            {"type": kind},
        )
        for basis, support, kind in product(BASES, SUPPORTS, ("SharedBoosting", "LinearSvm"))
    }
