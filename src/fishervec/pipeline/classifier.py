"""From images to labels."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fishervec.checks import check_array, check_choice, check_kind, check_whole, real_array
from fishervec.classifiers.calibration import decide, probabilities
from fishervec.data.images import ImageLike, as_images
from fishervec.data.labels import FORMS, as_classes, read_labels, read_truth, write_labels
from fishervec.data.reader import ImageReader, leave_out, raising
from fishervec.data.repeats import count_seen
from fishervec.descriptors.base import Member
from fishervec.descriptors.batching import map_images
from fishervec.errors import InputError, UnreadableImagesError
from fishervec.kernels.compiler import Doubles
from fishervec.metrics.outcome import Outcome
from fishervec.metrics.ranking import CONVENTIONS
from fishervec.metrics.summary import check_figures, summarize
from fishervec.pipeline.answers import Answer, Answering
from fishervec.pipeline.encoder import ImageEncoder
from fishervec.pipeline.per_class import PerClassScorer
from fishervec.pipeline.recipe import RecipeLike
from fishervec.pipeline.training import Training
from fishervec.storage.component import Component, RandomState

if TYPE_CHECKING:
    from fishervec.report.explanation import Explanation


class ImageClassifier(ClassifierMixin, Component):
    """Learn to categorize or tag images from examples.

    Parameters
    ----------
    recipe : str, path or dict
        The name of a built-in recipe, a TOML file, or the contents of one.
    random_state : int, optional
    n_jobs : int, optional
        Threads; -1 is all cores. The model does not depend on it.

    Attributes
    ----------
    classes_ : array of shape (C,)
    encoder_ : ImageEncoder
    adapted_ : dict or None
        With class vocabularies, each channel's: a `GaussianVocabulary` for each class.
    columns_ : dict of slice
        Where each channel lies in the signatures that the classifier reads.
    channel_weights_ : dict
        Each channel's share, as chosen by cross-validation.
    estimate_ : dict or None
        What `evaluate` should find on new images, by nested cross-validation, with ``intervals``.
    thresholds_ : array of shape (C,) or None
        The probability from which each tag is given.
    """

    _learnt = (
        "classes_",
        "class_counts_",
        "n_images_",
        "label_form_",
        "encoder_",
        "adapted_",
        "classifier_",
        "fingerprints_",
        "thresholds_",
        "estimate_",
    )

    def __init__(
        self,
        recipe: RecipeLike = "default",
        *,
        random_state: RandomState = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.recipe = recipe
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        images: Iterable[ImageLike],
        labels: Any,
        *,
        vocabulary: "ImageClassifier | ImageEncoder | None" = None,
        cache: str | os.PathLike[str] | None = None,
        estimate: bool = True,
        skip_unreadable: bool = False,
    ) -> Self:
        """Learn from paths, arrays or PIL images.

        ``labels`` is one label an image, a list an image (which may be empty), or a 0/1 matrix.
        ``vocabulary`` is a fitted model whose channels are used in place of the recipe's.
        ``cache`` is a folder that keeps signatures, so that no image is encoded twice by them.
        Without ``estimate`` the model is the same, but ``estimate_`` is None.
        Images that cannot be read are all named in one error, or left out with ``skip_unreadable``.
        """
        images = as_images(images)
        targets = read_labels(labels, len(images))
        donor = None if vocabulary is None else encoder_of(vocabulary)
        trained = Training(self.recipe, donor, estimate, self.random_state, self.n_jobs)
        trained.run(images, targets, cache, skip_unreadable)

        self.encoder_, self.adapted_ = trained.encoder, trained.adapted
        self.classifier_, self.n_cached_ = trained.classifier, trained.n_cached
        self.thresholds_, self.estimate_ = trained.thresholds, trained.estimate
        self.classes_, self.label_form_ = targets.classes, targets.form
        self.class_counts_, self.n_images_ = trained.targets.matrix.sum(axis=0), len(trained.reader)
        self.fingerprints_: NDArray[np.int64] | None = np.unique(trained.reader.notes.fingerprints)
        self._prepare()
        return self

    def predict(self, images: Iterable[ImageLike]) -> Any:
        """Return labels, in the form in which they were given to `fit`."""
        return write_labels(
            self.decide(self.predict_proba(images)), self.classes_, self.label_form_
        )

    def predict_proba(self, images: Iterable[ImageLike]) -> Doubles:
        """Return each class's probability, of shape (images, classes).

        With one label an image, each row adds up to 1, and classes count as equally likely before
        the image is seen. Otherwise each label has a probability of its own.
        """
        rows = list(raising(self.predict_each(images)))
        return np.reshape(rows, (-1, len(self.classes_)))

    def predict_each(
        self, images: Iterable[ImageLike]
    ) -> Iterator[Doubles | UnreadableImagesError]:
        """Yield each image's probabilities, or the error that reading it gave, and carry on."""
        check_is_fitted(self)
        return self._predict_each(self.encoder_.reader(images))

    def decide(self, scores: Doubles) -> NDArray[np.bool_]:
        """Turn probabilities (images, classes) into a boolean matrix of the predicted labels."""
        return decide(scores, self.label_form_ == "single", self.thresholds_)

    def answer(
        self, images: Iterable[ImageLike], *, top: int | None = None, min_confidence: float = 0
    ) -> list[Answer]:
        """Return each image's labels with their probabilities, the likeliest first.

        ``top`` gives that many in place of the predicted ones. Labels below ``min_confidence`` are
        left out, and an image with too little confidence gets None: the model is unsure.
        """
        return list(map(self.answering(top, min_confidence), self.predict_proba(images)))

    def answering(self, top: int | None, min_confidence: float) -> Answering:
        check_is_fitted(self)
        return Answering(self.classes_.tolist(), self.decide, top, min_confidence)

    def explain(self, image: ImageLike, label: object = None) -> "Explanation":
        """Share the score of a class among an image's patches. The default is the likeliest."""
        from fishervec.pipeline.evidence import explain

        check_is_fitted(self)
        return explain(self, image, label)

    def score(self, images: Iterable[ImageLike], labels: Any, sample_weight: Any = None) -> float:
        """Return the share of images whose labels are predicted exactly."""
        outcome, _ = self._test(images, labels, skip_unreadable=False)
        return outcome.truth.share_matched(outcome.chosen, sample_weight)

    def evaluate(
        self,
        images: Iterable[ImageLike],
        labels: Any,
        *,
        convention: str = "sklearn",
        report: str | os.PathLike[str] | None = None,
        skip_unreadable: bool = False,
    ) -> dict[str, Any]:
        """Measure the model on labelled images: the figures of ``fishervec evaluate``.

        ``convention="voc"`` gives the AUC of VOC 2006 and the average precision of VOC 2007.
        ``report`` is an HTML file to write. ``skip_unreadable`` is as in `fit`.
        """
        check_choice("convention", convention, CONVENTIONS)
        if report is not None:
            from fishervec.report.html import check_report_output
            from fishervec.report.page import write_report

            check_report_output(Path(report))
        outcome, reader = self._test(images, labels, skip_unreadable, sketching=report is not None)
        known = self.fingerprints_
        seen = None if known is None else count_seen(reader.notes.fingerprints, known)
        figures = summarize(outcome, convention) | {"seen_in_training": seen}
        if report is not None:
            write_report(Path(report), outcome, figures, convention, reader, self.n_jobs)
        return figures

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.classifier_tags.multi_label = False, True
        return tags

    def _predict_each(self, reader: ImageReader) -> Iterator[Doubles | UnreadableImagesError]:
        def predict(image: Member) -> Doubles:
            return self._probabilities(self._logits(image))

        return map_images(
            predict, reader, self.encoder_.descriptors_.values(), self.n_jobs, "Predicting"
        )

    def _probabilities(self, logits: Doubles) -> Doubles:
        if not np.isfinite(logits).all():
            raise InputError("the model is damaged: its scores are not numbers")
        return probabilities(logits, self.label_form_ == "single")

    def _logits(self, image: Member) -> Doubles:
        if self._per_class:
            return self._per_class.logits(image)
        channels = [name for name, weight in self.channel_weights_.items() if weight]
        return self.classifier_.logits(self.encoder_.encode(image, channels))

    def _test(
        self,
        images: Iterable[ImageLike],
        labels: Any,
        skip_unreadable: bool,
        sketching: bool = False,
    ) -> tuple[Outcome, ImageReader]:
        """Return what is said of the readable images, and their reader."""
        check_is_fitted(self)
        reader = self.encoder_.reader(images, noting=True, sketching=sketching)
        truth = read_truth(labels, len(reader), self.classes_, self.label_form_)
        scores, faults = np.empty(truth.matrix.shape), {}
        for row, result in enumerate(self._predict_each(reader)):
            if isinstance(result, InputError):
                faults[row] = str(result)
            else:
                scores[row] = result
        rows = leave_out(faults, len(reader), skip_unreadable)
        scores, exclusive = scores[rows] if faults else scores, self.label_form_ == "single"
        return Outcome(truth.take(rows), scores, self.decide(scores), exclusive), reader.take(rows)

    def _prepare(self) -> None:
        self.classes_ = as_classes(self.classes_)
        self.class_counts_ = real_array("the classes' counts", self.class_counts_, 1)
        if len(self.class_counts_) != len(self.classes_):
            raise InputError("each class needs one count of images")
        check_whole("the number of images", self.n_images_, 1, 2**40)
        if self.fingerprints_ is not None:
            self.fingerprints_ = real_array("the images' fingerprints", self.fingerprints_, 1)
        if self.thresholds_ is not None:
            check_array("the tags' thresholds", self.thresholds_, self.classes_.shape)
        if self.estimate_ is not None:
            check_figures(self.estimate_)
        check_kind("the encoder", self.encoder_, ImageEncoder)
        check_choice("the form of the labels", self.label_form_, FORMS)
        self._per_class, self.columns_ = None, self.encoder_.columns_
        if self.adapted_ is not None:
            self._per_class = PerClassScorer(self.classifier_, self.encoder_, self.adapted_)
            self.columns_ = self._per_class.columns
        shape = (len(self.classes_), max(own.stop for own in self.columns_.values()))
        if self.classifier_.shape != shape:
            raise InputError("the classifier does not fit the classes and the channels")
        weights = self.classifier_.channel_weights_.tolist()
        self.channel_weights_ = dict(zip(self.encoder_.columns_, weights, strict=True))


def encoder_of(model: object) -> ImageEncoder:
    if not isinstance(model, ImageClassifier | ImageEncoder):
        raise InputError(
            "expected a fitted model, as fishervec.load reads from a file: an "
            f"ImageClassifier or an ImageEncoder, not a {type(model).__name__}"
        )
    check_is_fitted(model)
    return model.encoder_ if isinstance(model, ImageClassifier) else model
