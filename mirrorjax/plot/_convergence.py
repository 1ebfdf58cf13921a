"""How a quantity falls over time, across many members."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mirrorjax.dynamics import Run
from mirrorjax.plot._style import COLOURS, DASHES, add_legend, describe, over_time, prepare

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import Dataset


def convergence(
    run: "Run | Dataset",
    name: str,
    *,
    by: Sequence[str] = (),
    log_time: bool = False,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the median of a record against time, in a band from its 10% to its 90% quantile.

    The scale is logarithmic if the medians span a factor of ten. Members count until they fail.

    Args:
        run: A run, or its dataset.
        name: The record to draw, such as `"gap"`.
        by: Dimensions of the dataset whose values each get a line. The others are pooled.
        log_time: Make time logarithmic too, so that a power law is straight.
        ax: Where to draw; by default, in a new figure.
    """
    by = [by] if isinstance(by, str) else list(by)
    record = over_time(run, name).transpose(*by, "time", ...)
    record = record.isel(time=record["time"].values > 0) if log_time else record
    if not record.size:
        raise ValueError(f"`run` has no {name!r} to draw; with `log_time`, record after time 0.")
    ax = prepare(ax, record.attrs.get("long_name", name.replace("_", " ")), record)
    times, lines, positive = record["time"].values, {}, []
    for index in np.ndindex(record.shape[: len(by)]):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all have failed
            pooled = record.values[index].reshape(len(times), -1)
            low, median, high = np.nanquantile(pooled, [0.1, 0.5, 0.9], axis=1)
        # The first dimension picks the colour, and the last the dashes.
        first, last = (index[0], index[-1]) if by else (0, 0)
        colour, dashes = COLOURS[first % len(COLOURS)], DASHES[last % len(DASHES)]
        label = describe({dim: record[dim].values[i] for dim, i in zip(by, index, strict=True)})
        [lines[label or "median"]] = ax.plot(times, median, color=colour, linestyle=dashes)
        band = ax.fill_between(times, low, high, color=colour, alpha=0.15, linewidth=0)
        if not by and pooled.shape[1] > 1:
            lines["10% to 90%"] = band
        positive.extend(median[median > 0])
    if positive and max(positive) >= 10 * min(positive):
        ax.set_yscale("log", nonpositive="mask")
    if log_time and any(np.isfinite(np.asarray(line.get_ydata())).any() for line in ax.lines):
        ax.set_xscale("log")
    add_legend(ax, lines)
    return ax
