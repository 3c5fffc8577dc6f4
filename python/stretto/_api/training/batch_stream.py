from collections.abc import Callable, Iterator
from typing import Any


class BatchStream:
    """What `iter_batches` and `iter_torch_batches` return. Each iteration over it is one epoch."""

    def __init__(
        self, one_pass: Callable[[], Iterator[Any]], length: Callable[[], int | None]
    ) -> None:
        self._one_pass = one_pass
        self._length = length

    def __iter__(self) -> Iterator[Any]:
        return self._one_pass()

    def __len__(self) -> int:
        """The number of batches, unless that would take a pass over the data to find out."""
        if (length := self._length()) is None:
            raise TypeError("The number of batches is not known yet. Call count() on the dataset.")
        return length

    def __bool__(self) -> bool:
        return True
