"""The figures of a report."""

import io
from typing import NamedTuple

import numpy as np
import xarray
from matplotlib.figure import Figure

from mirrorjax import plot
from mirrorjax.experiment._batch import Batch
from mirrorjax.experiment._config import Config
from mirrorjax.experiment._summary import CURVES, swept_entries
from mirrorjax.experiment._sweep import Axis, Sweep

FILES = tuple(f"{name}.png" for name in ("paths", *CURVES))
"""Every file that a figure may be saved as."""

_PATH_TIMES, _PATH_STARTS = 801, 4
_LEGIBLE_TURNS = 10
_SHARED_PANEL = 7  # coordinates; with more, players get a panel each
_MOST_VALUES = (6, 3)  # of the first and second swept entries, in one figure


class Picture(NamedTuple):
    """A finished figure."""

    file: str
    caption: str
    png: bytes


def trace_paths(config: Config, sweep: Sweep, end: float) -> xarray.Dataset:
    """A few members again, recorded finely. How a member is recorded does not change its path."""
    varied = [axis.name for axis in sweep.entries[:2]]

    def choose(axis: Axis) -> list[int]:
        if axis.name in varied:
            return sorted({axis.indices[0], axis.indices[-1]})
        repeats = axis.name == ("start" if sweep.find("start") else "seed")
        return list(axis.indices[: _PATH_STARTS if repeats else 1])

    batch = Batch.build(config, sweep.part(choose))
    while True:  # many cycles would fill the page, so then only the first few are shown
        times = batch.job.spread(np.linspace(0, end, _PATH_TIMES))
        # Only the values of the times may change from pass to pass, or each would compile.
        times = np.pad(times, (0, _PATH_TIMES - len(times)), "edge")
        run = batch.run(**{batch.job.clock: times}, record=["strategies"])
        paths = np.moveaxis(np.asarray(run.strategies), -2, -1).reshape(-1, _PATH_TIMES)
        turns = _swings(paths) if batch.is_random else _turns(paths)
        if turns <= 2 * _LEGIBLE_TURNS:
            return batch.label(run)
        end *= _LEGIBLE_TURNS / turns


def _turns(paths: np.ndarray) -> int:
    """The most times that one path visibly changes direction."""
    visible = 1e-3 * np.abs(paths[np.isfinite(paths)]).max(initial=0)
    return max(int(np.sum(np.diff(steps[abs(steps) > visible] > 0))) for steps in np.diff(paths))


def _swings(paths: np.ndarray) -> int:
    """The most times that one noisy path crosses the middle half of the range of all."""
    finite = paths[np.isfinite(paths)]
    if not finite.size:
        return 0
    apart, band = paths - (finite.min() + finite.max()) / 2, np.ptp(finite) / 4
    return max(int(np.sum(np.diff(path[abs(path) > band] > 0))) for path in apart)


def draw(results: xarray.Dataset, paths: xarray.Dataset) -> list[Picture]:
    """The paths, and the course of each of `CURVES` that the results hold over time."""
    pictures = [_paths(paths, results["time"].max().item())]
    if results.sizes.get("time", 0) > 1 and results["time"].max() > 0:
        pictures += [_curve(results, name) for name in CURVES if name in results]
    return pictures


def _paths(paths: xarray.Dataset, end: float) -> Picture:
    entries = swept_entries(paths)
    places = list(np.ndindex(*(paths.sizes[dim] for dim in entries)))
    shared = paths.sizes["coordinate"] <= _SHARED_PANEL or paths.sizes["player"] > 2
    players = [None] if shared else range(paths.sizes["player"])
    panels = [(place, player) for place in places for player in players]
    columns = min(len(panels), 2)
    rows = len(panels) // columns
    figure = Figure(figsize=(11 if columns > 1 else 8, 0.6 + 3 * rows), layout="constrained")
    axes = figure.subplots(rows, columns, sharey=True, squeeze=False)
    for ax, (place, player) in zip(axes.flat, panels, strict=True):
        members = paths.isel(dict(zip(entries, place, strict=True)))
        plot.paths(members, player=player, members=_PATH_STARTS if shared else 1, ax=ax)
        title = plot.describe({name: members[name].item() for name in entries})
        ax.set_title(title, fontsize=10, parse_math=False)
    caption = "Strategies over time, for one member."
    if shared and paths["ok"].size > len(places):
        caption += " The faint lines are those of the next few."
    if paths["time"].max() < end / 2:
        caption += f" Only the first cycles are shown, of a run to time {end:g}."
    return _picture(figure, "paths", caption)


def _curve(results: xarray.Dataset, name: str) -> Picture:
    entries = swept_entries(results)
    shown = {
        dim: np.unique(np.linspace(0, results.sizes[dim] - 1, most).round().astype(int))
        for dim, most in zip(entries, _MOST_VALUES, strict=False)
    }
    times = results["time"].values
    log_time = name == "average_gap" or bool(0 < times[0] < times[-1] / 99)
    figure = Figure(figsize=(9, 4), layout="constrained")
    ax = figure.add_subplot()
    plot.convergence(results[[name]].isel(shown), name, by=list(shown), log_time=log_time, ax=ax)
    meaning = ax.get_ylabel()
    caption = f"{meaning[0].upper()}{meaning[1:]}: the median member, in a band from 10% to 90%."
    if len(entries) > len(shown):
        caption += f" Values of {', '.join(entries[len(shown) :])} are pooled."
    last = results[name].isel(time=-1).values
    if name == "average_gap" and (last > 0).any():
        level = np.median(last[last > 0])
        ax.set_yscale("log", nonpositive="mask")
        late = np.array([max(times[-1] / 100, times[times > 0][0]), times[-1]])
        ax.plot(late, 3 * level * times[-1] / late, color="0.3", linewidth=0.8)
        ax.annotate("1/T", (late[-1], 3 * level), (3, 3), textcoords="offset points", color="0.3")
    return _picture(figure, name, caption)


def _picture(figure: Figure, name: str, caption: str) -> Picture:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=140)
    return Picture(f"{name}.png", caption, buffer.getvalue())
