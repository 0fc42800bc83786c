"""Bringing the tree of an older model file up to today's format."""

from typing import Any

from fishervec import __version__
from fishervec.errors import InputError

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
}
FORMAT_VERSION = max(_ADDED)


def check_version(version: int, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise InputError(
            f"has format version {version}, and fishervec {__version__} reads up to "
            f"{newest}; upgrade fishervec"
        )


def migrate(node: Any, version: int) -> None:
    """Change, in place, every component in a tree of format ``version``."""
    match node:
        case {"items": items}:
            migrate(list(items.values()), version)
        case {"type": kind, "learnt": learnt}:
            migrate(list(learnt.values()), version)
            for later in range(version + 1, FORMAT_VERSION + 1):
                for part, added in _ADDED[later].get(kind, {}).items():
                    if added.keys() & node[part].keys():  # the checksum leaves out the version
                        raise InputError("the model is damaged: its format version is wrong")
                    node[part] |= added
        case list():
            for item in node:
                migrate(item, version)
