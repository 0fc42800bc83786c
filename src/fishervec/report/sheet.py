"""A contact sheet: rows of thumbnails with their scores."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from fishervec.data.images import read_image
from fishervec.errors import InputError
from fishervec.execution import map_ordered
from fishervec.report.html import write_page
from fishervec.report.pictures import THUMBNAIL, public_name, to_thumbnail

MOST_PICTURES = 1000

Row = Sequence[tuple[str, float]]  # paths and scores


def write_sheet(path: Path, heading: str, rows: Sequence[Row], n_jobs: int | None) -> None:
    shown, room = [], MOST_PICTURES
    for row in rows:
        if room > 0:
            shown.append(row[:room])
        room -= len(row)
    files = list({file: None for row in shown for file, _ in row})
    pictures = dict(
        zip(files, list(map_ordered(_thumbnail, files, n_jobs, "Drawing")), strict=True)
    )
    cells = [[(public_name(file), score, pictures[file]) for file, score in row] for row in shown]
    write_page(path, "sheet.html", heading=heading, rows=cells, is_cut=room < 0)


def _thumbnail(file: str) -> Image.Image | None:
    try:
        return to_thumbnail(read_image(file, THUMBNAIL**2))
    except InputError:
        return None
