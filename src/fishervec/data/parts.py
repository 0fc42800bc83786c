"""Some items of a sequence, as one task's share of the work."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from fishervec.errors import InputError


class Part(Sequence[Any]):
    """A view that reads an item only when it is asked for. A worker gets these items alone."""

    def __init__(self, items: Sequence[Any], indices: Any) -> None:
        self._items, self._indices = items, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._items[int(own)] for own in self._indices[index]]
        return self._items[int(self._indices[index])]

    def __repr__(self) -> str:
        return f"<{len(self):,} items: {self[:3]!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(map(self._for_worker, self)),)

    def _for_worker(self, item: Any) -> Any:
        if isinstance(item, Image.Image):  # a pickle loses its depth and its tags
            raise InputError("PIL images cannot be sent to workers; give paths or arrays")
        return str(Path(item).absolute()) if isinstance(item, str | os.PathLike) else item
