"""Bringing the tree of an older model file up to today's format."""

from typing import Any

from fishervec import __version__
from fishervec.errors import InputError

_WITH_A_VOCABULARY = (
    "GaussianVocabulary",
    "Codebook",
    "FisherVector",
    "Vlad",
    "BagOfWords",
    "LogLikelihood",
)

# For each format version: what each type of component gained, with the values that keep its
# behaviour.
_ADDED: dict[int, dict[str, dict[str, dict[str, Any]]]] = {
    2: {
        "DenseSift": {"settings": {"scales": [1]}},
        "ColorStatistics": {"settings": {"scales": [1]}},
        "GaussianVocabulary": {"settings": {"init": "k-means++"}},
        "FisherVector": {
            "settings": {"init": "k-means++", "normalization": "fisher"},
            "learnt": {"range": None},
        },
        "LinearSvm": {"settings": {"fusion": "joint"}},
        "ImageClassifier": {"learnt": {"adapted": None}},
    },
    3: {
        kind: {"settings": {"scaling": "channel"}, "learnt": {"bounds": None}}
        for kind in ("LinearSvm", "SparseLogisticRegression", "MapDecoder")
    },
    4: {
        "ImageClassifier": {"learnt": {"fingerprints": None}},
        "ImageEncoder": {"learnt": {"depth": 16}},
    },
    5: {
        "ImageClassifier": {"learnt": {"thresholds": None, "estimate": None}},
        "GaussianVocabulary": {"learnt": {"n_samples_seen": 0}},
    },
    6: {
        "LinearSvm": {"settings": {"solver": "auto"}},
        **{kind: {"settings": {"passes": 0}} for kind in _WITH_A_VOCABULARY},
    },
    7: {
        kind: {"settings": {"mirror": False}}
        for kind in ("DenseSift", "PixelPatches", "ColorStatistics", "IcaFilters")
    },
}
FORMAT_VERSION = max(_ADDED)
_FIRST_IN_STORES = 5


def check_version(version: int, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise InputError(
            f"has format version {version}, and fishervec {__version__} reads up to "
            f"{newest}; upgrade fishervec"
        )


def as_first_stored(kind: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Leave out the settings that came after the first signature stores, if they change nothing.

    Stores name an encoder by a hash, which so stays the same from release to release.
    """
    later = (_ADDED[version] for version in range(_FIRST_IN_STORES + 1, FORMAT_VERSION + 1))
    neutral = [item for own in later for item in own.get(kind, {}).get("settings", {}).items()]
    return dict(item for item in settings.items() if item not in neutral)


def migrate(node: Any, version: int) -> None:
    """Change, in place, every component in a tree of format ``version``."""
    match node:
        case {"items": items}:
            migrate(list(items.values()), version)
        case {"type": kind, "settings": settings, "learnt": learnt}:
            migrate([*settings.values(), *learnt.values()], version)
            for later in range(version + 1, FORMAT_VERSION + 1):
                for part, added in _ADDED[later].get(kind, {}).items():
                    if added.keys() & node[part].keys():  # the checksum leaves out the version
                        raise InputError("the model is damaged: its format version is wrong")
                    node[part] |= added
        case list():
            for item in node:
                migrate(item, version)
