"""Equilibria on a chart, marked by their stability."""

import warnings
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from mirrorjax.analysis import equilibrium, stability
from mirrorjax.domains import PerPlayer
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror
from mirrorjax.plot._charts import AbstractChart, chart_of
from mirrorjax.plot._faces import on_spheres, rest_points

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
_FAR, _MOST_FAR = 1000, 12  # more than a few are a continuum or a pattern, which no page can hold
_BATCH = 256  # starts are padded to a multiple, so that games of one kind share a program
_SAME, _ALONG_A_CONTINUUM = 1e-3, 0.15  # distances, as shares of the page


def equilibria_to_frame(game: AbstractGame) -> np.ndarray:
    """The equilibria that an unbounded page makes room for: near ones, and a few far ones."""
    chart = chart_of(game)
    near = search_equilibria(game, chart)
    far = search_equilibria(game, chart_of(game, cover=_FAR * chart.lattice(2)))
    return np.vstack([near, far]) if len(far) <= _MOST_FAR else near


def search_equilibria(game: AbstractGame, chart: AbstractChart) -> np.ndarray:
    """The equilibria on the page, and any beyond it to which its points lead.

    `equilibrium` judges the rest points of every face, and adds what it finds from other starts.
    """
    shared = len(chart.projection) > 1
    fine = chart.lattice(48 if chart.is_flat_map else 5 if shared else 10)
    resting, isolated = rest_points(game, fine)
    starts = np.vstack(
        [
            _thinned(chart, resting[isolated], _SAME / 10),
            _thinned(chart, resting[~isolated], _ALONG_A_CONTINUUM),
            _thinned(chart, on_spheres(game, fine), _ALONG_A_CONTINUUM / 4),
            chart.lattice(6 if chart.is_flat_map else 3),
            game.sample(jax.random.key(0), _SAMPLES),
        ]
    )
    starts = np.pad(starts, [(0, -len(starts) % _BATCH), (0, 0)], "edge")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*members failed", RuntimeWarning)
        found = np.asarray(equilibrium(game, starts).strategy, float)
    return _thinned(chart, found[np.isfinite(found).all(axis=1)], _SAME)


def _thinned(chart: AbstractChart, profiles: np.ndarray, spacing: float) -> np.ndarray:
    """`profiles`, less those within `spacing` of the page of an earlier one that is kept."""
    points = np.concatenate(chart.place(profiles) / chart.extent, axis=-1)
    kept = np.ones(len(points), bool)
    for index, point in enumerate(points):
        if kept[index]:
            kept[index + 1 :] &= ~np.isclose(points[index + 1 :], point, 1e-5, spacing).all(-1)
    return profiles[kept]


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
