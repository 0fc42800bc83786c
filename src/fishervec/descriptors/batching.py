"""Going through many images, in batches of the size that their descriptors ask for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

from fishervec.data.reader import ImageReader
from fishervec.descriptors.base import Batch, Descriptor, Member
from fishervec.errors import UnreadableImagesError
from fishervec.execution import map_range, track

Result = TypeVar("Result")


def map_images(
    work: Callable[[int, Member], Result],
    images: ImageReader,
    descriptors: Iterable[Descriptor],
    n_jobs: int | None,
    stage: str,
    rows: Sequence[int] | None = None,
) -> Iterator[Result | UnreadableImagesError]:
    """Yield ``work(row, image)`` for all or some images in order, or why one cannot be read."""
    chosen = range(len(images)) if rows is None else rows
    size = max(int(own.batch_size) for own in descriptors)

    def run(number: int) -> list[Result | UnreadableImagesError]:
        own, read, faults = chosen[number * size : (number + 1) * size], [], {}
        for row in own:
            try:
                read.append(images.read(row))
            except UnreadableImagesError as error:
                faults[row] = error
        members = iter(Batch(read, n_jobs))
        return [faults.get(row) or work(row, next(members)) for row in own]

    batches = map_range(run, -(-len(chosen) // size), n_jobs)
    return track(chain.from_iterable(batches), len(chosen), stage)


def raising(results: Iterable[Result | UnreadableImagesError]) -> Iterator[Result]:
    for result in results:
        if isinstance(result, UnreadableImagesError):
            raise result
        yield result
