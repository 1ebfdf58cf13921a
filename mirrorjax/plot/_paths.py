"""Strategies over time."""

from typing import TYPE_CHECKING

import numpy as np

from mirrorjax.dynamics import Run
from mirrorjax.plot._style import COLOURS, DASHES, add_legend, over_time, prepare

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import Dataset


def paths(
    run: "Run | Dataset", *, player: int | None = None, members: int = 5, ax: "Axes | None" = None
) -> "Axes":
    """Draw each coordinate of the strategies against time.

    The seven largest coordinates are coloured and named, and any others are grey.

    Args:
        run: A run that recorded `"strategies"`, or its dataset.
        player: Draw only this player, counted from 0.
        members: How many members to draw, from the first on. All but the first are faint.
        ax: Where to draw; by default, in a new figure.
    """
    strategies = over_time(run, "strategies").transpose(..., "time", "coordinate")
    quantity, owners = "strategy", strategies["owner"].values
    actions = [f"entry {x}" if x.isdecimal() else str(x) for x in strategies["action"].values]
    names = [
        f"{owner}: {action}" if np.sum(owners == owner) > 1 else str(owner)
        for owner, action in zip(owners, actions, strict=True)
    ]
    if player is not None:
        players = list(dict.fromkeys(owners))
        if player not in range(len(players)):
            raise ValueError(f"`player` must be from 0 to {len(players) - 1}, not {player!r}.")
        [own] = np.nonzero(owners == players[player])
        strategies = strategies.isel(coordinate=own)
        quantity, names = f"strategy of {players[player]}", [actions[i] for i in own]

    values = strategies.values.reshape(-1, *strategies.shape[-2:])[:members]
    largest = np.argsort(-np.nansum(np.abs(values), (0, 1)), kind="stable")[: len(COLOURS)]
    named = sorted(largest.tolist())
    ax, times, lines = prepare(ax, quantity, strategies), strategies["time"].values, {}
    for index, name in enumerate(names):
        if index not in named:
            [lines["others"]] = ax.plot(times, values[0, :, index], c="0.75", lw=0.7, zorder=1)
            continue
        rank = named.index(index)
        colour, dashes = COLOURS[rank], DASHES[rank % len(DASHES)]
        [lines[name]] = ax.plot(times, values[0, :, index], c=colour, ls=dashes, lw=1.5, zorder=3)
        ax.plot(times, values[1:, :, index].T, c=colour, lw=0.6, alpha=0.35)
    add_legend(ax, dict(sorted(lines.items(), key=lambda item: item[0] == "others")))
    return ax
