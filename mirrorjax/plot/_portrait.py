"""Phase portraits."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mirrorjax._arrays import Numbers, as_float
from mirrorjax.domains import PerPlayer, as_profile, check_inside
from mirrorjax.dynamics import Run, flow
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror, as_mirrors
from mirrorjax.plot import _orbits
from mirrorjax.plot._charts import AbstractChart, chart_of, check_drawable, nudged, player_name
from mirrorjax.plot._equilibria import equilibria_to_frame, mark_equilibria, search_equilibria
from mirrorjax.plot._style import add_legend_below, line_style

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

MOST_ORBITS = 500


def portrait(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    starts: Numbers | Run | None = None,
    *,
    horizon: float | None = None,
    equilibria: Numbers | None = None,
    limits: Numbers | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the field and some orbits of `mj.flow`, with equilibria marked by their stability.

    A 2x2 game is drawn in a square, three actions in a triangle, a 2x2x2 game in a cube, and a
    continuous game in a plane or a box. Two players with three actions share one triangle. A field
    is drawn wherever a point of a flat page is a whole profile.

    Args:
        game: One game.
        mirror: One map, or one for each player.
        starts: The profiles from which to draw orbits; by default, they are spread over the page.
            Or `[]` for none, or a run of `flow` or `play`, whose strategies are then drawn.
        horizon: How long to follow each orbit; by default, a few crossings of the page.
        equilibria: The profiles to mark, or `[]` for none; by default, all on the page.
        limits: `(low, high)`, or one such pair for each axis; by default, the domains' bounds, or
            else room for the equilibria and `starts`.
        ax: Where to draw. A cube needs `projection="3d"`, and a triangle has ticks only with
            mpltern's `projection="ternary"`.
    """
    check_drawable(game)
    check_one_mirror(mirror, game)
    if horizon is not None and not 0 < horizon < np.inf:
        raise ValueError(f"`horizon` must be positive and finite, not {horizon!r}.")
    given = None if starts is None else _as_paths(game, starts)
    if equilibria is not None:
        framed = _as_profiles(game, equilibria, "equilibria")
    elif limits is None and not game.space.bounded:
        framed = equilibria_to_frame(game)
    else:
        framed = np.empty((0, sum(game.sizes)))
    chart = chart_of(game, limits, framed if given is None else np.vstack([framed, *given]))
    marked = search_equilibria(game, chart) if equilibria is None else framed
    if given is not None and (isinstance(starts, Run) or not len(given)):
        orbits = list(given)
    else:
        orbits = _follow(chart, game, mirror, None if given is None else given[:, 0], horizon)

    axes = chart.frame(ax)
    if chart.is_flat_map:
        _draw_field(axes, chart, game, mirror)
    tracks = draw_orbits(axes, chart, orbits)
    legend = {player_name(game.player_names, i): x for i, x in enumerate(tracks) if len(tracks) > 1}
    add_legend_below(axes, legend | mark_equilibria(axes, chart, game, mirror, marked))
    return axes


def check_one_mirror(mirror: AbstractMirror | PerPlayer, game: AbstractGame) -> None:
    """Raise unless `mirror` is a single map for each player of `game`."""
    if shape := as_mirrors(mirror, game.space).batch_shape:
        raise ValueError(
            f"`mirror` is a batch of shape {shape}; draw one of them, such as `mirror[0]`."
        )


def strategy_paths(game: AbstractGame, run: Run) -> np.ndarray:
    """The strategies `(member, time, n)` of a run of `game`."""
    if not isinstance(run, Run) or "strategies" not in run or not run.has_time_axis:
        raise ValueError('The run must record "strategies" at a list of times.')
    if run.sizes != game.sizes:
        raise ValueError(f"The run has sizes {run.sizes}, but the game has {game.sizes}.")
    return np.asarray(run.strategies).reshape(-1, *run.strategies.shape[-2:])


def _as_paths(game: AbstractGame, starts: Numbers | Run) -> np.ndarray:
    if isinstance(starts, Run):
        paths = strategy_paths(game, starts)
    else:
        paths = _as_profiles(game, starts, "starts")[:, None]
    if len(paths) > MOST_ORBITS:
        raise ValueError(
            f"A portrait shows at most {MOST_ORBITS} orbits, and `starts` has {len(paths):,}. "
            "Give a few of them, or see `mj.plot.animation`."
        )
    return paths


def _as_profiles(game: AbstractGame, value: Numbers, name: str) -> np.ndarray:
    """The argument `name` as a list of profiles, which may be empty."""
    if as_float(value, name).size:
        check_inside(game.space, as_profile(value, game.space, name), name)
    return np.asarray(value, float).reshape(-1, sum(game.sizes))


def _follow(
    chart: AbstractChart,
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    starts: np.ndarray | None,
    horizon: float | None,
) -> list[np.ndarray]:
    """The orbits from `starts`, or from starts of our own."""
    # Orbits cross on the page unless it is a flat map, so there a few must do.
    shared = len(chart.projection) > 1
    divisions, spacing = (12, 0.07) if chart.is_flat_map else (3, 0.3)
    ink = np.inf if chart.is_flat_map else 6 if shared else 25
    lattice = chart.lattice(divisions, inset=1 if shared else 0.4)
    if horizon is None:
        crossing = _orbits.crossing_time(chart, _orbits.velocities(game, mirror, lattice))
        horizon = (4 if shared else 10) * crossing
    if starts is not None:
        times = np.linspace(0, horizon, _orbits.SAMPLES)
        return list(np.asarray(flow(game, mirror, starts, times, record=["strategies"]).strategies))
    orbits = _orbits.candidates(game, mirror, nudged(lattice, spacing / 10), horizon)
    return _orbits.spread(chart, orbits, spacing, ink)


def _draw_field(
    ax: "Axes", chart: AbstractChart, game: AbstractGame, mirror: AbstractMirror | PerPlayer
) -> None:
    from matplotlib.quiver import Quiver

    divisions = 13
    profiles = chart.lattice(divisions, inset=1)
    [points], [arrows] = map(chart.place, (profiles, _orbits.velocities(game, mirror, profiles)))
    speeds = np.linalg.norm(arrows / chart.extent, axis=-1)
    fastest = np.max(speeds, initial=0, where=np.isfinite(speeds))
    if fastest > 0:
        style = {"angles": "xy", "scale_units": "xy", "pivot": "mid", "width": 0.004}
        field = Quiver(ax, *points.T, *arrows.T, scale=divisions * fastest, color="0.62", **style)
        ax.add_collection(field, autolim=False).set_gid("field")


def draw_orbits(ax: Any, chart: AbstractChart, orbits: list[np.ndarray]) -> "list[Artist]":
    """Draw each orbit with an arrowhead, and return one line of each track."""
    lines = {}
    for orbit in orbits:
        for track, points in enumerate(chart.place(orbit)):
            style = line_style(track)
            [lines[track]] = ax.plot(*points.T, lw=1, transform=ax.transData, gid="orbit", **style)
            _draw_arrowhead(ax, chart, points, style["color"])
    return list(lines.values())


def _draw_arrowhead(ax: Any, chart: AbstractChart, points: np.ndarray, colour: str) -> None:
    from matplotlib.patches import FancyArrowPatch

    steps = np.linalg.norm(np.diff(points, axis=0) / chart.extent, axis=-1)
    travelled = np.cumsum(steps[np.isfinite(steps)])
    if not travelled.size or travelled[-1] < 1e-3:
        return
    at = np.searchsorted(travelled, min(0.15, travelled[-1] / 2))
    tail, head = points[at : at + 2]
    if len(head) == 3:
        arrow = 0.05 * (head - tail) / steps[at]
        style = {"arrow_length_ratio": 1, "pivot": "tip", "linewidth": 1.2, "in_layout": False}
        ax.quiver(*head, *arrow, color=colour, **style)
        return
    shape = {"arrowstyle": "-|>", "mutation_scale": 14, "shrinkA": 0, "shrinkB": 0}
    ax.add_artist(
        FancyArrowPatch(tail, head, color=colour, lw=0, zorder=2, in_layout=False, **shape)
    )
