"""The guards against an empty win, in which a map gains only by running faster."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics import as_setting
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import Geometry
from mirrorjax.tuning._chart import Chart, Point

_OCTAVES = 20  # searched on either side of the given step size
_REFINEMENTS = 2
_PROBES = 32  # the strategies at which a map's speed is measured


def best_multiple(loss: Callable[[float], float]) -> float:
    """The logarithm of the factor on a step size that gives the least `loss` of that logarithm.

    A grid, since the loss may be rough, and is flat where steps are far too small or too large.
    """
    best, spacing, reach = 0.0, math.log(2), _OCTAVES
    for _ in range(1 + _REFINEMENTS):
        # Nearest first, so that a tie keeps the step size as it was.
        grid = best + spacing * np.array(sorted(range(-reach, reach + 1), key=abs))
        best = float(min(grid.tolist(), key=loss))
        spacing, reach = spacing / 5, 4
    return best


def at_fixed_speed(
    chart: Chart, games: AbstractGame, key: PRNGKeyArray
) -> Callable[[Point], Point]:
    """A function that rescales a point, until its flow is as fast as that of the given map.

    The speed is the trace of `rate * dQ/dx / temperature`, averaged over random strategies. The
    maps take the factor if they have a scale to learn, and otherwise the rate does.
    """
    game = games[(0,) * len(games.batch_shape)]
    probes = game.sample(key, _PROBES).astype(chart.origin.dtype)
    slower = chart.dilation()
    if slower is None:
        slower = -chart.scaling("rate")

    def log_speed(point: Point) -> Scalar:
        settings, zero = chart.at(point), jnp.zeros((), point.dtype)
        geometry = Geometry(settings["mirror"], game.space)
        rate, temperature = (
            as_setting(settings.get(name, 1.0), name, game.space).at(zero)
            for name in ("rate", "temperature")
        )

        def speeds(strategy: Vector) -> Vector:
            return geometry.per_coordinate(
                lambda kernel, y: jnp.diag(jax.jacfwd(kernel.choice)(kernel.score(y))), strategy
            )

        return jnp.log((jax.vmap(speeds)(probes) * rate / temperature).sum())

    given = jax.jit(log_speed)(chart.origin)
    return lambda point: point + (log_speed(point) - given) * slower
