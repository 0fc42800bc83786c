"""What a search returns."""

from typing import NamedTuple


class Match(NamedTuple):
    path: str | None  # None in an index of arrays
    score: float  # a cosine, up to 1
    number: int  # the image's place in the index
