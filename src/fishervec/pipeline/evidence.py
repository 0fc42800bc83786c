"""Where in an image a class's score comes from."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fishervec.data.images import ImageLike
from fishervec.data.labels import find_class
from fishervec.descriptors.base import Member
from fishervec.encoders.base import SetEncoder
from fishervec.encoders.per_class import ClassEncoder
from fishervec.encoders.shares import share_out
from fishervec.report.explanation import Explanation

if TYPE_CHECKING:
    from fishervec.pipeline.classifier import ImageClassifier

Writers = Mapping[str, SetEncoder[Any] | ClassEncoder]


def explain(model: "ImageClassifier", image: ImageLike, label: object) -> Explanation:
    index = None if label is None else find_class(label, model.classes_)
    encoder, per_class = model.encoder_, model._per_class
    member = Member.alone(encoder.reader([image])[0], model.n_jobs)
    used = [name for name, weight in model.channel_weights_.items() if weight or per_class]
    signature = np.zeros(model.classifier_.shape[1], np.float32)

    def measure(writers: Writers) -> dict[str, Any]:
        pooled = {}
        for name in used:
            pooled[name] = writers[name].measure(encoder.descriptors_[name].blocks(member))
            writers[name].write(pooled[name], signature[model.columns_[name]])
        return pooled

    writers: Writers = encoder.encoders_
    pooled = {} if per_class else measure(writers)
    logits = per_class.logits(member) if per_class else model.classifier_.logits(signature)
    chances = model._probabilities(logits)
    index = int(chances.argmax()) if index is None else index
    if per_class:
        writers = dict(zip(used, per_class.classes[index], strict=True))
        pooled = measure(writers)

    contributions, bias = model.classifier_.contributions(index, signature)
    channels = {}
    for name, columns in model.columns_.items():
        # Describing the image again costs less than holding all its descriptors would.
        blocks = encoder.descriptors_[name].blocks(member) if name in used else ()
        parts = encoder.encoders_[name], writers[name], pooled.get(name, {})
        channels[name] = share_out(*parts, contributions[columns], blocks)
    bias += sum(own.unshared for own in channels.values())
    facts = model.classes_[index].item(), float(chances[index]), float(logits[index]), float(bias)
    return Explanation(*facts, member.image, channels)
