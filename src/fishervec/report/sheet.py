"""A contact sheet: rows of thumbnails with their scores."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from fishervec.data.images import read_image
from fishervec.errors import InputError
from fishervec.execution import map_ordered
from fishervec.report.html import check_report_output, write_page
from fishervec.report.pictures import THUMBNAIL, public_name, to_thumbnail

_MOST_PICTURES = 1000

Row = Sequence[tuple[str, float]]  # paths and scores


class ContactSheet:
    """It keeps only the rows that it has room for."""

    def __init__(self, path: Path) -> None:
        check_report_output(path)
        self.path, self._rows, self._room = path, list[Row](), _MOST_PICTURES

    def add(self, row: Row) -> None:
        if self._room > 0:
            self._rows.append(row[: self._room])
        self._room -= len(row)

    def write(self, heading: str, n_jobs: int | None) -> None:
        files = list({file: None for row in self._rows for file, _ in row})
        drawn = list(map_ordered(_thumbnail, files, n_jobs, "Drawing"))
        pictures = dict(zip(files, drawn, strict=True))
        cells = [
            [(public_name(file), score, pictures[file]) for file, score in row]
            for row in self._rows
        ]
        write_page(self.path, "sheet.html", heading=heading, rows=cells, is_cut=self._room < 0)


def _thumbnail(file: str) -> Image.Image | None:
    try:
        return to_thumbnail(read_image(file, THUMBNAIL**2))
    except InputError:
        return None
