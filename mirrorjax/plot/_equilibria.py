"""Equilibria on a chart, marked by their stability."""

import warnings
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from mirrorjax._arrays import Numbers
from mirrorjax.analysis import equilibrium, stability
from mirrorjax.domains import PerPlayer
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror
from mirrorjax.plot._charts import AbstractChart, chart_of

if TYPE_CHECKING:
    from matplotlib.artist import Artist

# Where markers coincide, the later one is seen.
_MARKERS = {
    "not at rest": {"marker": "X", "markerfacecolor": "white"},
    "undetermined": {"marker": "D", "markerfacecolor": "0.7"},
    "unstable": {"marker": "o", "markerfacecolor": "white"},
    "neutral": {"marker": "o", "fillstyle": "left", "markerfacecoloralt": "white"},
    "attracting": {"marker": "o"},
}
_SAMPLES = 32


def search_equilibria(game: AbstractGame, limits: Numbers | None) -> np.ndarray:
    """The distinct equilibria that are found from starts all over the page, corners included."""
    chart = chart_of(game, limits)
    lattice = chart.lattice(6 if chart.is_flat_map else 3)
    starts = np.vstack([lattice, game.sample(jax.random.key(0), _SAMPLES)])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*members failed", RuntimeWarning)
        found = np.asarray(equilibrium(game, starts).strategy, float)
    found = found[np.isfinite(found).all(axis=1)]
    points = np.concatenate(chart.place(found) / chart.extent, axis=-1)
    alike = np.isclose(points[:, None], points, rtol=1e-3, atol=5e-3).all(axis=-1)
    return found[~np.tril(alike, -1).any(axis=1)]


def mark_equilibria(
    ax: Any,
    chart: AbstractChart,
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    profiles: np.ndarray,
) -> "dict[str, Artist]":
    """Mark the `profiles` that are on the page, and return one marker for each verdict."""
    profiles, marks = profiles[chart.shows(profiles)], {}
    if not len(profiles):
        return marks
    verdicts, points = np.asarray(stability(game, mirror, profiles).verdict), chart.place(profiles)
    style = {"color": "black", "clip_on": False, "in_layout": False, "transform": ax.transData}
    if len(points) > 1:  # the two players' parts of an equilibrium are joined
        ax.plot(*points.transpose(2, 0, 1), linestyle=":", linewidth=0.8, **style)
    for verdict, marker in _MARKERS.items():
        if (chosen := np.concatenate(points[:, verdicts == verdict])).size:
            look = {"linestyle": "", "markersize": 8, "zorder": 5, "gid": verdict}
            [marks[verdict]] = ax.plot(*chosen.T, **look, **marker, **style)
    return dict(reversed(marks.items()))
