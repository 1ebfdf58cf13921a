"""The figures of a run's report."""

import io
import re
import warnings
from typing import NamedTuple, cast

import numpy as np
import xarray
from matplotlib.figure import Figure

from mirrorjax import plot
from mirrorjax.experiment._batch import Batch
from mirrorjax.experiment._config import Config
from mirrorjax.experiment._reading import evenly, sample, swept_entries
from mirrorjax.experiment._summary import CURVES, label
from mirrorjax.experiment._sweep import REPEATS, Sweep

FILES = tuple(f"{name}.png" for name in ("portrait", "paths", *CURVES))
"""Every file that a figure may be saved as."""

_PATH_TIMES, _PATH_STARTS = 801, 4
_LEGIBLE_TURNS = 10
_SHARED_PANEL = 7  # coordinates; with more, players get a panel each
_MOST_VALUES = (6, 3)  # of the first and second swept entries, in one figure
_MOST_TIMES = 1000


class Picture(NamedTuple):
    """A finished figure."""

    file: str
    caption: str
    png: bytes

    @classmethod
    def of(cls, figure: Figure, name: str, caption: str) -> "Picture":
        """`figure`, drawn."""
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=140)
        return cls(f"{name}.png", caption, buffer.getvalue())


def draw(config: Config, sweep: Sweep, results: xarray.Dataset, paths: bool) -> list[Picture]:
    """The course of each of `CURVES` that the results hold, and some members' `paths`."""
    end, pictures = results["time"].values.max().item(), []
    if results.sizes.get("time", 0) > 1 and end > 0:
        pictures += [_curve(results, name) for name in CURVES if name in results]
    if paths:
        pictures.append(_paths(_trace_paths(config, sweep, end), end))
    return [*_portrait(config, sweep), *pictures]


def _portrait(config: Config, sweep: Sweep) -> list[Picture]:
    import matplotlib.pyplot as plt

    arguments = Batch.build(config, sweep.first(), lambda axis: axis.chosen[0]).arguments
    game = arguments["game"]
    try:
        with plt.ioff(), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            ax = plot.portrait(game[(0,) * len(game.batch_shape)], arguments["mirror"])
    except ValueError:  # most games have too many coordinates for a page
        return []
    figure = cast(Figure, ax.figure)
    plt.close(figure)
    varied = any(axis.name.startswith(("game", "mirror")) for axis in sweep.axes)
    caption = (
        f"The flow of the {'first ' * varied}game and map in continuous time, with exact feedback, "
        "equal rates and no discount."
    )
    return [Picture.of(figure, "portrait", caption)]


def _trace_paths(config: Config, sweep: Sweep, end: float) -> dict[str, xarray.Dataset]:
    """A few members at the corners of the first two entries, by the titles of their panels."""
    corners = {x.name: sorted({x.indices[0], x.indices[-1]}) for x in sweep.entries[:2]}
    if repeats := sweep.find("start") or sweep.find("seed"):
        corners[repeats.name] = list(repeats.indices[:_PATH_STARTS])
    panels = {}
    for variant in sweep.first().part(**corners).variants():
        paths = _record_finely(Batch.build(config, variant), end)
        entries = swept_entries(paths)
        for place in np.ndindex(*(paths.sizes[dim] for dim in entries)):
            members = paths.isel(dict(zip(entries, place, strict=True)))
            title = plot.describe({name: label(members[name].item()) for name in entries})
            panels[title.replace(", ", "\n", 1) if len(title) > 60 else title] = members
    return panels


def _record_finely(batch: Batch, end: float) -> xarray.Dataset:
    """Run members again. How a member is recorded does not change its path."""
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


def _paths(traced: dict[str, xarray.Dataset], end: float) -> Picture:
    panels = []
    for title, members in traced.items():
        shared = members.sizes["coordinate"] <= _SHARED_PANEL or members.sizes["player"] > 2
        players = [None] if shared else range(members.sizes["player"])
        panels += [(title, members, player) for player in players]
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(11 if columns > 1 else 8, 0.6 + 3 * rows), layout="constrained")
    for index, (title, members, player) in enumerate(panels):
        ax = figure.add_subplot(rows, columns, index + 1, sharey=figure.axes[0] if index else None)
        plot.paths(members, player=player, members=_PATH_STARTS if player is None else 1, ax=ax)
        ax.set_title(title, fontsize=10, parse_math=False)
    caption = "Strategies over time, for one member."
    if any(player is None and members["ok"].size > 1 for _, members, player in panels):
        caption += " The faint lines are those of the next few."
    if any(members["time"].max() < end / 2 for members in traced.values()):
        caption += f" Only the first cycles are shown, of a run to time {end:g}."
    return Picture.of(figure, "paths", caption)


def _short_names(entries: list[str]) -> dict[str, str]:
    """For legends, `play.rule.kind` is `rule`, unless that would be ambiguous."""
    short = [re.sub(r"^(play|flow)\.|\.kind$", "", entry) for entry in entries]
    clear = len({*short, *REPEATS, "time"}) == len(short) + len(REPEATS) + 1
    return dict(zip(entries, short if clear else entries, strict=True))


def _curve(results: xarray.Dataset, name: str) -> Picture:
    entries = swept_entries(results)
    shown = {
        dim: evenly(results.sizes[dim], most)
        for dim, most in zip(entries, _MOST_VALUES, strict=False)
    }
    whole = results[name].isel(shown)
    whole = whole.isel(time=evenly(whole.sizes["time"], _MOST_TIMES))
    record = sample(whole, whole.sizes["time"], keep=list(shown))
    times = record["time"].values
    log_time = name == "average_gap" or bool(0 < times[0] < times[-1] / 99)
    figure = Figure(figsize=(9, 4), layout="constrained")
    ax = figure.add_subplot()
    first = record.isel(time=0).values
    # Rounding errors would stretch a logarithmic axis.
    floor = np.finfo(record.dtype).eps * np.median(
        first[(first > 0) & (first < np.inf)].tolist() or 0
    )
    short = _short_names(list(shown))
    drawn = record.clip(min=floor, keep_attrs=True).to_dataset().rename(short)
    plot.convergence(drawn, name, by=list(short.values()), log_time=log_time, ax=ax)
    meaning = ax.get_ylabel()
    caption = f"{meaning[0].upper()}{meaning[1:]}: the median member, in a band from 10% to 90%."
    if len(entries) > len(shown):
        caption += f" Values of {', '.join(entries[len(shown) :])} are pooled."
    if ax.get_yscale() == "log" and (record.values < floor).any():
        caption += f" Values below {floor:.0e} are drawn there."
    if record.size < whole.size:
        caption += f" Drawn from {record.size // len(times):,} of the members."
    last = record.isel(time=-1).values
    if name == "average_gap" and (last > 0).any():
        level = np.median(last[last > 0])
        ax.set_yscale("log", nonpositive="mask")
        late = np.array([max(times[-1] / 100, times[times > 0][0]), times[-1]])
        ax.plot(late, 3 * level * times[-1] / late, color="0.3", linewidth=0.8)
        ax.annotate("1/T", (late[-1], 3 * level), (3, 3), textcoords="offset points", color="0.3")
    return Picture.of(figure, name, caption)
