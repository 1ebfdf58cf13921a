"""Cutting an array of members into boxes."""

import dataclasses
import math
from collections.abc import Collection, Iterator, Sequence

Box = tuple[slice, ...]


@dataclasses.dataclass(frozen=True)
class Grid:
    """Boxes of `extents` that cover `shape`, numbered in row-major order."""

    shape: tuple[int, ...]
    extents: tuple[int, ...]

    @classmethod
    def cover(cls, shape: Sequence[int], most: int, thin: Collection[int] = ()) -> "Grid":
        """Even boxes of up to `most` cells, filled from the last axis and one cell along `thin`."""
        extents = []
        for axis, length in reversed(list(enumerate(shape))):
            longest = 1 if axis in thin else max(most, 1)
            extents.append(math.ceil(length / math.ceil(length / longest)) if length else 1)
            most //= extents[-1]
        return cls(tuple(shape), tuple(reversed(extents)))

    @property
    def count(self) -> int:
        """The number of boxes."""
        return math.prod(self._counts)

    @property
    def _counts(self) -> list[int]:
        return [-(-n // extent) for n, extent in zip(self.shape, self.extents, strict=True)]

    def __getitem__(self, index: int) -> Box:
        box = []
        axes = list(zip(self.shape, self.extents, self._counts, strict=True))
        for length, extent, count in reversed(axes):
            index, place = divmod(index, count)
            box.append(slice(place * extent, min((place + 1) * extent, length)))
        return tuple(reversed(box))

    def __iter__(self) -> Iterator[Box]:
        return (self[index] for index in range(self.count))

    def cells(self, index: int) -> int:
        """The number of cells in a box."""
        return math.prod(side.stop - side.start for side in self[index])
