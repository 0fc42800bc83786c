"""Training and scoring with a signature for each class, through all channels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from fishervec.classifiers.linear import LinearClassifier
from fishervec.data.labels import Targets
from fishervec.data.reader import ImageReader, raising
from fishervec.densities.gaussian import GaussianVocabulary
from fishervec.descriptors.base import Member
from fishervec.descriptors.batching import map_images
from fishervec.encoders.per_class import (
    Adaptation,
    AssignedSet,
    ClassEncoder,
    HeldSets,
    assign_set,
    check_adaptable,
    class_signature_size,
    hold,
)
from fishervec.errors import InputError
from fishervec.execution import track
from fishervec.kernels.compiler import Doubles, Floats
from fishervec.pipeline.encoder import ImageEncoder, side_by_side

Adapted = Mapping[str, Sequence[GaussianVocabulary]]  # by channel, then by class


def fit_per_class(
    classifier: LinearClassifier,
    encoder: ImageEncoder,
    adaptation: Adaptation,
    images: ImageReader,
    targets_of: Callable[[], Targets],
    nested: bool,
) -> Adapted:
    """Fit the classifier, holding one class's signatures at a time. Return the vocabularies.

    ``targets_of`` is called once the images have been read, when their copies can be told.
    """

    # What is held is as large as the descriptors, so it is no use to compute it on a cluster.
    assign, descriptors = partial(_assign_image, encoder), encoder.descriptors_.values()
    rows = raising(
        map_images(assign, images, descriptors, encoder.n_jobs, "Describing", local=True)
    )
    held = {
        name: HeldSets(part, sets, adaptation, encoder.n_jobs)
        for (name, part), sets in zip(
            encoder.encoders_.items(), hold(rows, len(images)), strict=True
        )
    }
    columns, size = _columns(encoder)
    targets = targets_of()
    folds = classifier.assign_folds(targets)

    def signatures() -> Iterator[Floats]:
        matrix = np.empty((len(images), size), np.float32)
        for members in targets.matrix.T:
            for name, sets in held.items():
                sets.cross_fit(members, folds, matrix[:, columns[name]])
            yield matrix

    classifier.learn(signatures(), targets, list(columns.values()), nested=nested)
    return {
        name: [sets.adapt(own) for own in track(targets.matrix.T, len(targets.classes), "Adapting")]
        for name, sets in held.items()
    }


class PerClassScorer:
    def __init__(
        self, classifier: LinearClassifier, encoder: ImageEncoder, adapted: Adapted
    ) -> None:
        if not isinstance(classifier, LinearClassifier):
            raise InputError("class vocabularies need a linear classifier")
        if classifier.bounds_ is not None and len(classifier.bounds_) != len(classifier.coef_):
            raise InputError("each class's signature needs ranges of its own")
        for part in encoder.encoders_.values():
            check_adaptable(part)
        counts = {name: len(vocabularies) for name, vocabularies in adapted.items()}
        if counts != dict.fromkeys(encoder.encoders_, len(classifier.coef_)):
            raise InputError("each channel needs one vocabulary for each class")
        self._classifier, self._encoder = classifier, encoder
        self.columns, self._size = _columns(encoder)
        self.classes = [
            [ClassEncoder(part, adapted[name][index]) for name, part in encoder.encoders_.items()]
            for index in range(len(classifier.coef_))
        ]

    def logits(self, image: Member) -> Doubles:
        assigned = _assign_image(self._encoder, image)
        signature, logits = np.empty(self._size, np.float32), np.empty(len(self.classes))
        for index, encoders in enumerate(self.classes):
            for encoder, own, columns in zip(
                encoders, assigned, self.columns.values(), strict=True
            ):
                encoder.encode(own, signature[columns])
            logits[index] = self._classifier.logit(index, signature)
        return logits


def _assign_image(encoder: ImageEncoder, image: Member) -> list[AssignedSet]:
    return [
        assign_set(part, encoder.descriptors_[name].blocks(image))
        for name, part in encoder.encoders_.items()
    ]


def _columns(encoder: ImageEncoder) -> tuple[dict[str, slice], int]:
    return side_by_side({k: class_signature_size(part) for k, part in encoder.encoders_.items()})
