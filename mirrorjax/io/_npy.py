"""Payoffs saved by NumPy."""

from pathlib import Path

import numpy as np

from mirrorjax.games import AbstractGame, zero_sum

_MOST_PAYOFFS = 25_000_000


def read_npy(path: Path) -> AbstractGame:
    """The zero-sum game of a matrix saved by `numpy.save`."""
    try:
        # A memory map allocates nothing, whatever the header claims, and never unpickles.
        stored = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"this is not a complete array of numbers ({error}). Save it with `numpy.save`."
        ) from None
    if stored.ndim != 2 or stored.dtype.kind not in "biuf":
        raise ValueError(
            f"the array is {stored.dtype} of shape {stored.shape}, but payoffs are real numbers of "
            "shape (rows, columns)."
        )
    if stored.size > _MOST_PAYOFFS:
        raise ValueError(
            f"the array has {stored.size:,} entries, and at most {_MOST_PAYOFFS:,} are read. Load "
            "it yourself, and pass it to `mj.games.zero_sum`."
        )
    return zero_sum(np.array(stored, np.float64))
