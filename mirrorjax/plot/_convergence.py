"""How a quantity falls over time, across many members."""

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mirrorjax._arrays import Numbers
from mirrorjax.dynamics import Run
from mirrorjax.plot._style import (
    COLOURS,
    DASHES,
    add_legend,
    clock_name,
    describe,
    graph,
    over_time,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import Dataset


def convergence(
    run: "Run | Dataset",
    name: str,
    *,
    by: Sequence[str] = (),
    log_time: bool = False,
    mean: bool = False,
    bound: Numbers | Callable[[np.ndarray], Numbers] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the median of a record against time, in a band from its 10% to its 90% quantile.

    The scale is logarithmic if the medians span a factor of ten. Members count until they fail.

    Args:
        run: A run, or its dataset.
        name: The record to draw, such as `"gap"`.
        by: Dimensions of the dataset whose values each get a line. The others are pooled.
        log_time: Make time logarithmic too, so that a power law is straight.
        mean: Draw the mean in place of the median, as a bound on an expectation calls for.
        bound: What theory promises: a number, one for each recorded time, or a function of times.
        ax: Where to draw; by default, in a new figure.
    """
    by = [by] if isinstance(by, str) else list(by)
    record = over_time(run, name).transpose(*by, "time", ...)
    shown = (record["time"].values > 0) | (not log_time)
    record = record.isel(time=shown)
    if not record.size:
        raise ValueError(f"`run` has no {name!r} to draw; with `log_time`, record after time 0.")
    times, lines, positive = record["time"].values, {}, []
    limit = None if bound is None else _bound_at(bound, times, shown)
    ax = graph(ax, clock_name(record), record.attrs.get("long_name", name.replace("_", " ")))
    for index in np.ndindex(record.shape[: len(by)]):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all have failed
            pooled = record.values[index].reshape(len(times), -1)
            low, middle, high = np.nanquantile(pooled, [0.1, 0.5, 0.9], axis=1)
            middle = np.nanmean(pooled, axis=1) if mean else middle
        # The first dimension picks the colour, and the last the dashes.
        first, last = (index[0], index[-1]) if by else (0, 0)
        colour, dashes = COLOURS[first % len(COLOURS)], DASHES[last % len(DASHES)]
        label = describe({dim: record[dim].values[i] for dim, i in zip(by, index, strict=True)})
        label = label or ("mean" if mean else "median")
        [lines[label]] = ax.plot(times, middle, color=colour, linestyle=dashes)
        band = ax.fill_between(times, low, high, color=colour, alpha=0.15, linewidth=0)
        if not by and pooled.shape[1] > 1:
            lines["10% to 90%"] = band
        positive.extend(middle[middle > 0])
    if limit is not None:
        [lines["bound"]] = ax.plot(times, limit, color="black", linewidth=1, linestyle=(0, (6, 3)))
    if positive and max(positive) >= 10 * min(positive):
        ax.set_yscale("log", nonpositive="clip")  # masking a zero would tear its band
    if log_time and any(np.isfinite(np.asarray(line.get_ydata())).any() for line in ax.lines):
        ax.set_xscale("log")
    add_legend(ax, lines)
    return ax


def _bound_at(
    bound: Numbers | Callable[[np.ndarray], Numbers], times: np.ndarray, shown: np.ndarray
) -> np.ndarray:
    """The bound at `times`, which are the `shown` ones among those recorded."""
    with np.errstate(divide="ignore"):  # such as 1 / t, at time 0
        values = np.asarray(bound(times) if callable(bound) else bound, float)
    count = len(times if callable(bound) else shown)
    if values.shape not in ((), (count,)):
        raise ValueError(
            f"`bound` has shape {values.shape}, but must be a number or one for each of the "
            f"{count} times."
        )
    values = np.broadcast_to(values, count)
    return values if callable(bound) else values[shown]
