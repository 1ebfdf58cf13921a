"""Looking at stored results that may be far larger than memory."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import xarray

from mirrorjax.experiment._grid import Grid
from mirrorjax.experiment._sweep import REPEATS

MOST_VALUES = 2**21
"""Of one variable, in memory at once."""


def swept_entries(results: xarray.Dataset) -> list[str]:
    """The dimensions that vary an entry of the config."""
    return [str(dim) for dim in results["ok"].dims if dim not in REPEATS]


def blocks(*variables: xarray.Variable) -> Iterator[list[xarray.Variable]]:
    """All of some variables of one shape, a piece at a time. A piece is read when it is used."""
    for box in Grid.cover(variables[0].shape, MOST_VALUES):
        yield [variable[box] for variable in variables]


def sample(record: xarray.DataArray, times: int, keep: Sequence[str] = ()) -> xarray.DataArray:
    """`record` in memory, or as many of its members as fit with `times` values each.

    The first games, starts and seeds are as good as any others, and entries are thinned evenly.
    """
    sizes = {dim: n for dim, n in record.sizes.items() if dim not in (*keep, "time")}
    room = MOST_VALUES / times / math.prod(record.sizes[dim] for dim in keep)
    chosen = dict(sizes)
    while math.prod(chosen.values()) > max(room, 1):
        longest = max(chosen, key=lambda dim: chosen[dim])
        chosen[longest] = chosen[longest] * 3 // 4
    return record.isel(
        {
            dim: slice(n) if dim in REPEATS else slice(None, None, -(-sizes[dim] // n))
            for dim, n in chosen.items()
        }
    ).compute()


def evenly(count: int, most: int) -> np.ndarray:
    """Up to `most` of `count` indices, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, most).round().astype(int))
