"""The arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


class Convention(StrEnum):
    SKLEARN = "sklearn"
    VOC = "voc"


class Quantizer(StrEnum):
    PRODUCT = "product"
    SIGN = "sign"


class RowFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by train.")]
Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA", help="A folder of class folders, a label table or a VOC folder."
    ),
]
Images = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where a table's images are, if not beside the table."),
]
Split = Annotated[
    str | None, typer.Option(metavar="NAME", help="A VOC folder's part, such as trainval or test.")
]
ImageColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="A table's column of image names.")
]
LabelColumns = Annotated[
    list[str] | None,
    typer.Option(
        "--label-column", metavar="NAME", help="A table's column of labels. Repeat it for several."
    ),
]
Skip = Annotated[
    bool, typer.Option("--skip-unreadable", help="Leave out images that cannot be read.")
]
FigureFormat = Annotated[Format, typer.Option(help="How to print the figures.")]
Jobs = Annotated[int, typer.Option(metavar="N", help="Threads; -1 is all cores.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same result.")]
Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images or folders.")]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Work on this Dask scheduler's workers, as in tcp://host:8786."
    ),
]
