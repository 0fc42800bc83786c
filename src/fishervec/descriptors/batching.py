"""Going through many images, in batches of the size that their descriptors ask for."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from fishervec.data.raster import Pixels
from fishervec.data.reader import ImageReader, Rows
from fishervec.descriptors.base import Batch, Descriptor, Member
from fishervec.errors import UnreadableImagesError
from fishervec.execution import Result


def map_images(
    work: Callable[[Member], Result],
    images: ImageReader,
    descriptors: Iterable[Descriptor],
    n_jobs: int | None,
    stage: str,
    *,
    rows: Rows | None = None,
    local: bool = False,
) -> Iterator[Result | UnreadableImagesError]:
    """Yield ``work(image)`` for each image, as `ImageReader.map` does."""
    batch = max(int(own.batch_size) for own in descriptors)
    work_on_batch = partial(_work_on_batch, work, n_jobs)
    return images.map(work_on_batch, n_jobs, stage, rows=rows, batch=batch, local=local)


def _work_on_batch(
    work: Callable[[Member], Result], n_jobs: int | None, images: list[Pixels]
) -> Iterator[Result]:
    return map(work, Batch(images, n_jobs))
