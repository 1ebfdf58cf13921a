"""The field of a flow, and orbits that are spread evenly over a chart."""

import warnings

import jax
import numpy as np

from mirrorjax._arrays import as_float, promoted
from mirrorjax.batching import evaluate, leading
from mirrorjax.domains import PerPlayer, Vector
from mirrorjax.dynamics import flow
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror, Geometry, Mirrors, as_mirrors
from mirrorjax.plot._charts import AbstractChart

SAMPLES = 1200
_MOST_STEPS = 50_000


def velocities(
    game: AbstractGame, mirror: AbstractMirror | PerPlayer, profiles: np.ndarray
) -> np.ndarray:
    """`dy / dt = -H F(y)` at interior profiles."""
    mirrors, y = as_mirrors(mirror, game.space), leading(as_float(profiles, "profiles"), 1)
    return np.asarray(evaluate(_velocity, game=game, mirrors=mirrors, y=y))


def _velocity(game: AbstractGame, mirrors: Mirrors, y: Vector) -> Vector:
    game, mirrors, y = promoted((game, mirrors, y))
    geometry = Geometry(mirrors, game.space)
    return jax.jvp(geometry.choice, (geometry.score(y),), (-game.operator(y),))[1]


def crossing_time(chart: AbstractChart, field: np.ndarray) -> float:
    """How long a typical member takes to cross the page."""
    speeds = np.linalg.norm(chart.place(field) / chart.extent, axis=-1)
    moving = speeds[np.isfinite(speeds) & (speeds > 0)]
    return 1 / float(np.median(moving)) if moving.size else 1.0


def candidates(
    game: AbstractGame, mirror: AbstractMirror | PerPlayer, starts: np.ndarray, horizon: float
) -> np.ndarray:
    """The orbits `(start, time, n)` from starts that the user did not choose."""
    times = np.linspace(0, horizon, SAMPLES)
    with warnings.catch_warnings():
        # An orbit that runs off to infinity has long left the page, and is drawn that far.
        warnings.filterwarnings("ignore", ".*members failed", RuntimeWarning)
        run = flow(game, mirror, starts, times, record=["strategies"], max_steps=_MOST_STEPS)
    return np.asarray(run.strategies)


def spread(
    chart: AbstractChart, orbits: np.ndarray, spacing: float, ink: float
) -> list[np.ndarray]:
    """The longest of `orbits` that start at least `spacing` of the page from any longer one.

    After the first, they are together no longer than `ink` sides of the page.
    """
    from scipy.spatial import KDTree

    points = np.concatenate(chart.place(orbits) / chart.extent, axis=-1)
    lengths = np.nansum(np.linalg.norm(np.diff(points, axis=1), axis=-1), axis=1)
    clearance, kept = np.full(len(orbits), np.inf), []
    for index in np.argsort(-lengths, kind="stable"):
        fits = lengths[index] <= ink or not kept
        if fits and clearance[index] >= spacing and lengths[index] > spacing / 2:
            ink -= float(lengths[index])
            kept.append(orbits[index, : _first_lap(points[index])])
            drawn = KDTree(points[index][np.isfinite(points[index]).all(-1)])
            clearance = np.minimum(clearance, drawn.query(np.nan_to_num(points[:, 0]))[0])
    return kept


def _first_lap(points: np.ndarray) -> int:
    """How many points it takes an orbit to close; all, if it does not."""
    to_start, steps = points[0] - points[1:-1], np.diff(points[1:], axis=0)
    with np.errstate(all="ignore"):
        along = np.sum(to_start * steps, axis=-1) / np.sum(steps**2, axis=-1)
        missed_by = np.linalg.norm(to_start - along[:, None] * steps, axis=-1)
    [closing] = np.nonzero((along > 0) & (along <= 1) & (missed_by < 1e-3))
    return int(closing[0]) + 3 if closing.size else len(points)
