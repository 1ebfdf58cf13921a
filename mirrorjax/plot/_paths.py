"""Strategies and scores over time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mirrorjax._arrays import as_count
from mirrorjax.domains import Simplex
from mirrorjax.dynamics import Run
from mirrorjax.games import AbstractGame, as_game
from mirrorjax.plot._style import COLOURS, add_legend, clock_name, graph, line_style, over_time

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from xarray import DataArray, Dataset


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
    strategies = over_time(run, "strategies")
    names, whose = choose_coordinates(strategies, player)
    values = _first_members(strategies, members)
    ax = graph(ax, clock_name(strategies), f"strategy{whose}")
    add_legend(ax, _draw(ax, strategies["time"].values, values, names, _largest(values, names)))
    return ax


def scores_and_strategies(
    game: AbstractGame,
    run: "Run | Dataset",
    *,
    player: int | None = None,
    members: int = 1,
    ax: "Sequence[Axes] | None" = None,
) -> "tuple[Axes, Axes]":
    """Draw the scores against time, beside the strategies that they choose.

    On a simplex only differences of scores matter, so each player's are shown about their mean.
    `ax` is a pair of axes, and the other arguments are as in `paths`.
    """
    scores, strategies = over_time(run, "scores"), over_time(run, "strategies")
    if scores.sizes["coordinate"] != sum(as_game(game).sizes):
        raise ValueError(f"`run` is not a run of this game, whose sizes are {game.sizes}.")
    names, whose = choose_coordinates(strategies, player)
    dual, primal = (_first_members(record, members) for record in (scores, strategies))
    if ax is not None and np.shape(np.asarray(ax, object)) != (2,):
        raise ValueError("`ax` must be a pair of axes, as from `plt.subplots(1, 2)`.")
    left, right = _new_pair() if ax is None else ax
    times, clock, named = scores["time"].values, clock_name(scores), _largest(primal, names)
    _draw(graph(left, clock, f"score{whose}"), times, _centred(game, dual), names, named)
    add_legend(right, _draw(graph(right, clock, f"strategy{whose}"), times, primal, names, named))
    return left, right


def choose_coordinates(record: "DataArray", player: int | None) -> tuple[dict[int, str], str]:
    """The names of the coordinates of `player`, or of all; and " of" that player, if one."""
    owners = record["owner"].values
    players = list(dict.fromkeys(owners))
    actions = [f"entry {x}" if x.isdecimal() else str(x) for x in record["action"].values]
    if player is not None:
        if player not in range(len(players)):
            raise ValueError(f"`player` must be from 0 to {len(players) - 1}, not {player!r}.")
        [own] = np.nonzero(owners == players[player])
        return {i: actions[i] for i in own.tolist()}, f" of {players[player]}"
    names = [
        f"{owner}: {action}" if np.sum(owners == owner) > 1 else str(owner)
        for owner, action in zip(owners, actions, strict=True)
    ]
    return dict(enumerate(names)), ""


def _new_pair() -> "Sequence[Axes]":
    import matplotlib.pyplot as plt

    return plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")[1]


def _first_members(record: "DataArray", members: int) -> np.ndarray:
    values = record.transpose(..., "time", "coordinate").values
    return values.reshape(-1, *values.shape[-2:])[: as_count(members, "members")]


def _centred(game: AbstractGame, scores: np.ndarray) -> np.ndarray:
    parts = game.space.layout.split(np.ma.masked_invalid(scores))
    parts = [
        part - np.mean(part, -1, keepdims=True) if isinstance(domain, Simplex) else part
        for domain, part in zip(game.domains, parts, strict=True)
    ]
    return np.ma.concatenate(parts, axis=-1).filled(np.nan)


def _largest(values: np.ndarray, names: dict[int, str]) -> list[int]:
    sizes = np.nansum(np.abs(values), (0, 1))
    return sorted(sorted(names, key=lambda index: -sizes[index])[: len(COLOURS)])


def _draw(
    ax: "Axes", times: np.ndarray, values: np.ndarray, names: dict[int, str], named: list[int]
) -> "dict[str, Artist]":
    lines = {}
    for rank, index in enumerate(named):
        style = line_style(rank)
        [lines[names[index]]] = ax.plot(times, values[0, :, index], lw=1.5, zorder=3, **style)
        ax.plot(times, values[1:, :, index].T, color=style["color"], lw=0.6, alpha=0.35)
    if others := [index for index in names if index not in named]:
        lines["others"], *_ = ax.plot(times, values[0][:, others], c="0.75", lw=0.7, zorder=1)
    return lines
