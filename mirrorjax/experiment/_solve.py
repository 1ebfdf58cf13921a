"""Solving the game in a file."""

import warnings
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from mirrorjax import io
from mirrorjax.analysis import equilibrium, wardrop
from mirrorjax.experiment._config import read_config
from mirrorjax.experiment._files import is_network
from mirrorjax.experiment._summary import Summary, number
from mirrorjax.experiment._toml import Table
from mirrorjax.games import AbstractGame, as_game

_MOST_ROWS = 100
_LISTED_WHOLE = 12  # coordinates; of more, those that are zero are left out
_ZERO = 1e-9


class Solution(NamedTuple):
    """An equilibrium, as data for JSON and as a table for people."""

    data: Table
    summary: Summary


def solve_file(
    path: Path,
    trips: Path | None = None,
    tol: float | None = None,
    float64: bool = True,
    cells: Literal["numbers", "pairs"] | None = None,
) -> Solution:
    """Solve a game file, a TNTP network with its `trips`, or the `[game]` of a config."""
    options = {} if tol is None else {"tol": tol}
    # `converged` tells of a failure.
    with jax.enable_x64(float64), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        if trips is not None or is_network(path):
            if cells is not None:
                raise ValueError("--cells is only for tables, not road networks. Leave it out.")
            return _solve_network(path, trips or _trips_beside(path), options)
        return _solve_game(_read_game(path, cells), options)


def _read_game(path: Path, cells: Literal["numbers", "pairs"] | None) -> AbstractGame:
    if path.suffix.lower() != ".toml":
        return io.read_game(path, cells=cells)
    config = read_config(path, [f"game.cells={cells}"] if cells else [])
    game = as_game(config.builder().build(config.settings.game, "game", "game"))
    if game.batch_shape:
        raise ValueError(
            f"A value in `game` has an extra axis, which makes {game.marker.size} games."
        )
    return game


def _trips_beside(net: Path) -> Path:
    net.stat()
    wanted = "trips".join(net.name.lower().rsplit("net", 1))
    for path in net.parent.iterdir():
        if path.name.lower() == wanted and path.name != net.name:
            return path
    raise ValueError(f"{net} needs its demand too. Give the network, and --trips FILE.")


def _solve_game(game: AbstractGame, options: Table) -> Solution:
    found = equilibrium(game, **options)
    data = _profile(game, found.strategy) | {
        "gap": None if found.gap is None else _plain(found.gap),
        "residual": _plain(found.residual),
        "converged": bool(found.converged),
        "payoffs": _plain(game.payoffs(found.strategy)) if game.has_costs else None,
    }
    facts = {"Converged": "yes" if found.converged else "no"}
    facts |= {x.title(): f"{data[x]:.2e}" for x in ("gap", "residual") if data[x] is not None}
    if not found.converged:
        return Solution(data, Summary(facts, "", [], [], []))
    if data["payoffs"] is not None and len(game.sizes) <= _LISTED_WHOLE:
        facts["Payoffs"] = ", ".join(f"{round(x, 9) + 0.0:.8g}" for x in data["payoffs"])
    rows = [
        [player, action, f"{round(x, 9) + 0.0:.8g}"]
        for player, *own in zip(data["players"], data["actions"], data["strategies"], strict=True)
        for action, x in zip(*own, strict=True)
        if abs(x) > _ZERO or sum(game.sizes) <= _LISTED_WHOLE
    ]
    notes = ["Actions that are not played are left out."] * (len(rows) < sum(game.sizes))
    caption = "An equilibrium; the game may have others"
    return Solution(data, _table(facts, caption, ["player", "action", "strategy"], rows, notes))


def _solve_network(net: Path, trips: Path, options: Table) -> Solution:
    network = io.read_tntp(net, trips)
    found = wardrop(network, **options)
    names = "relative_gap", "link_flows", "link_times", "total_travel_time", "beckmann"
    data = _profile(found.game, found.strategy) | {x: _plain(getattr(found, x)) for x in names}
    data |= {"gap": data["relative_gap"], "converged": found.converged, "links": network.links}
    facts = {
        "Converged": "yes" if found.converged else "no",
        "Relative gap": number(found.relative_gap, ".2e"),
        "Total travel time": number(found.total_travel_time, ".8g"),
    }
    rows = [
        [str(tail), str(head), f"{flow:.6g}", f"{time:.6g}"]
        for (tail, head), flow, time in zip(
            network.links, found.link_flows, found.link_times, strict=True
        )
    ]
    return Solution(data, _table(facts, "The links", ["from", "to", "flow", "time"], rows, []))


def _profile(game: AbstractGame, strategy: Any) -> Table:
    parts = game.space.layout.split(np.asarray(strategy))
    known = game.action_names or [None] * len(parts)
    return {
        "strategies": [_plain(part) for part in parts],
        "players": game.player_names or [f"player {i + 1}" for i in range(len(parts))],
        "actions": [
            names or [str(i + 1) for i in range(size)]
            for names, size in zip(known, game.sizes, strict=True)
        ],
    }


def _plain(values: Any) -> Any:
    """Numbers for JSON, which has null and no NaN."""
    values = np.asarray(values, float)
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def _table(
    facts: Table, caption: str, header: list[str], rows: list[list[str]], notes: list[str]
) -> Summary:
    if len(rows) > _MOST_ROWS:
        notes = [*notes, f"These are {_MOST_ROWS} of {len(rows):,} rows; --json gives all."]
    return Summary(facts, caption, header, rows[:_MOST_ROWS], notes)
