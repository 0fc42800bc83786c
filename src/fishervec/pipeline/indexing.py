"""The steps that bring an `ImageIndex` up to date: looking, learning, encoding and sorting."""

import copy
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fishervec.data.images import is_path
from fishervec.data.parts import Part
from fishervec.data.reader import leave_out
from fishervec.errors import InputError, logger
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.pipeline.recipe import read_recipe
from fishervec.search.catalog import NEW, Catalog, Numbers, Survey
from fishervec.search.compression import Codes
from fishervec.search.library import faiss_on
from fishervec.search.neighbours import MOST_EXACT, Lists
from fishervec.storage.component import make_rng

if TYPE_CHECKING:
    from fishervec.pipeline.index import ImageIndex

SAMPLE = 2048  # images that the compressor is learnt from
TOGETHER = 128  # signatures that are projected at once

_FEW = 300  # images, which are learnt again in a moment
_MOST_AWAY = 0.1  # the share of the images that may wait for new codes
_FEWEST_WORDS = 4


class Changes(NamedTuple):
    """What `ImageIndex.fit`, `update` or `remove` did."""

    added: int  # new or changed images
    dropped: int
    unreachable: int  # kept, though they cannot be read now
    unreadable: int  # left out
    relearnt: bool


def take_in(index: "ImageIndex", given: Sequence[Any], skip_unreadable: bool) -> Changes:
    """Replace the index's attributes, and change none of them in place."""
    with faiss_on(index.n_jobs):  # that it is missing is said before the long work
        survey = _survey(index, given)
    learning = _must_learn(index, survey)
    sources = np.full_like(survey.sources, NEW) if learning else survey.sources
    is_waiting = survey.is_away & (sources == NEW)
    codes = np.empty((len(sources), index.codes_.shape[1]), np.uint8)
    codes[sources != NEW] = index.codes_[sources[sources != NEW]]
    wanted = np.flatnonzero((sources == NEW) & ~is_waiting)
    faults = _encode(index, survey.images, wanted, codes, learning)
    lost = {row: faults.pop(row) for row in sorted(faults) if survey.formers[row] != NEW}
    is_waiting[list(lost)] = True
    if lost and is_waiting.mean() > _MOST_AWAY:
        raise InputError(f"{lost[min(lost)]}; it went away in mid-run, so the index is as it was")
    rows = leave_out(faults, len(codes), skip_unreadable)
    rows, dropped = rows[~is_waiting[rows]], 0

    if (before := index.paths_) is not None:
        waiting = Part(survey.images, np.flatnonzero(is_waiting))
        places = survey.folders, survey.mounts, waiting
        index.paths_ = Catalog.of(Part(survey.images, rows), survey.marks[rows], *places)
        dropped = len(set(before).difference(index.paths_, waiting))
    index.n_since_ += int(np.count_nonzero(survey.sources[rows] == NEW))
    if learning:
        index.lists_, index.n_learnt_, index.n_since_ = None, len(rows), 0
    set_codes(index, codes[rows], sources[rows])
    added = int(np.count_nonzero(survey.formers[rows] == NEW))
    return Changes(added, dropped, int(survey.is_away.sum()), len(faults), learning)


def set_codes(index: "ImageIndex", codes: Codes, sources: Numbers) -> None:
    """Sort them into lists, if they are many. ``sources`` has each one's former row."""
    if not len(codes):
        raise InputError("that would leave the index empty; make a new one")
    lists, compressor = copy.copy(index.lists_), index.compressor_
    if len(codes) <= MOST_EXACT:
        lists = None
    elif lists is None or not lists.n_learnt_ / 2 <= len(codes) <= lists.n_learnt_ * 2:
        lists = Lists().learn(compressor, codes, make_rng(compressor.random_state), index.n_jobs)
    else:
        lists.members_, new = lists.members_[sources], sources == NEW
        lists.members_[new] = lists.assign(compressor, codes[new], index.n_jobs)
    index.codes_, index.lists_ = codes, lists


def _survey(index: "ImageIndex", given: Sequence[Any]) -> Survey:
    if index.paths_ is None:
        held = len(index.codes_)
        rows = np.append(np.arange(held), np.full(len(given), NEW))
        images = Part(given, np.arange(-held, len(given)))  # the earlier ones are never read
        survey = Survey(images, rows, rows, np.zeros(len(rows), bool))
    elif all(map(is_path, given)):
        survey = index.paths_.survey(given, index.n_jobs)
    else:
        raise InputError("this is an index of files, so give it paths")
    if not len(survey.images):
        raise InputError("there are no images to index")
    if len(away := np.flatnonzero(survey.is_away).tolist()):
        logger.warning(
            "%s images cannot be reached, such as %s. They stay in the index until you drop them",
            f"{len(away):,}",
            survey.images[away[0]],
        )
    return survey


def _must_learn(index: "ImageIndex", survey: Survey) -> bool:
    """Learning again only when it has grown by a share keeps the cost linear over all."""
    new, total = np.flatnonzero((survey.sources == NEW) & ~survey.is_away), len(survey.images)
    if len(index.codes_) and len(new) <= _FEW:  # a broken file is new on every run
        faults = index.encoder_.reader(survey.images).find_unreadable(index.n_jobs, new)
        new = np.setdiff1d(new, list(faults))
    share = 0 if total <= _FEW else 0.25 if index.n_learnt_ < SAMPLE else 3
    if index.is_frozen_:
        is_poor = index.n_learnt_ < min(total, _FEW)
        obstacle = "it has the parts of an index of few images" if is_poor else ""
    elif index.n_since_ + len(new) <= share * index.n_learnt_:
        return False
    elif index.paths_ is None and len(index.codes_):
        obstacle = "it cannot read arrays again; fit it on all"
    elif survey.is_away.mean() > _MOST_AWAY:
        obstacle = "too many images cannot be reached"
    else:
        return True
    if obstacle:
        logger.warning("Matches may be poor: the index should learn again, but %s", obstacle)
    return False


def _encode(
    index: "ImageIndex", images: Sequence[Any], rows: Numbers, codes: Codes, learning: bool
) -> dict[int, str]:
    """Fill these rows of ``codes``, and return what is wrong with those that fail."""
    compressor, n_jobs = copy.copy(index.compressor_), index.n_jobs
    faults: dict[int, str] = {}
    if learning and index.recipe_ is not None:
        recipe = _sized_for(index.recipe_, len(rows))
        new = ImageEncoder(recipe, random_state=compressor.random_state, n_jobs=n_jobs)
        index.encoder_ = new.learn(Part(images, rows), skipping=True)
    encoder = index.encoder_.set_params(n_jobs=n_jobs)
    if learning:  # the first are the sample
        rows = make_rng(compressor.random_state).permutation(rows)
    done = encoder.encode_readable(encoder.reader(images), rows, faults)
    while batch := dict(islice(done, SAMPLE if learning else TOGETHER)):
        signatures = np.array(list(batch.values()))
        if learning:
            channels, learning = list(encoder.columns_.values()), False
            index.compressor_ = compressor.learn(signatures, channels, n_jobs)
        codes[list(batch)] = compressor.encode(compressor.project(signatures))
    return dict(sorted(faults.items()))


def _sized_for(recipe: dict[str, Any], images: int) -> dict[str, Any]:
    """A Gaussian that one image has to itself fits it, and leaves it a gradient of mere noise."""
    sized, most = copy.deepcopy(recipe), max(images // 2, _FEWEST_WORDS)
    for name, (_, encoder) in read_recipe(recipe).channels.items():
        if getattr(encoder, "n_components", 0) > most:
            sized["channels"][name]["encoder"]["n_components"] = most
    return sized
