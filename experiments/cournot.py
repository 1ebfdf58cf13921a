"""Mirror play in a Cournot duopoly is the equilibrium of a differential game."""

import jax
import numpy as np
from matplotlib.figure import Figure

import mirrorjax as mj
from experiments.claims import Claim, at_least, at_most, near

HORIZON = 2.0


def run(figure: Figure) -> list[Claim]:
    game = mj.games.cournot(intercept=[10], unit_costs=[[1], [2]])
    mirror = mj.PerPlayer(mj.Quadratic([[1.0]]), mj.Quadratic([[2.0]]))
    mdg = mj.MirrorDifferentialGame(game, mirror, HORIZON)
    scores = 5 * jax.random.normal(jax.random.key(0), (10_000, 2))
    starts = scores[:16]

    def inflated(t: jax.Array, x: jax.Array) -> jax.Array:
        return 1.1 * mdg.value(t, x)

    def deviation(t: jax.Array, x: jax.Array) -> jax.Array:
        return mdg.policy(t, x) + np.array([1.0, 0.0])

    axes = figure.subplots(1, 3)
    figure.set_size_inches(13, 4)
    mj.plot.portrait(game, mirror, ax=axes[0]).set_title("mirror play")
    mj.plot.hjb_residual(mdg, ax=axes[1]).set_title("the value V")
    mj.plot.hjb_residual(mdg, inflated, ax=axes[2]).set_title("the wrong value 1.1 V")

    return [
        at_most(
            "V solves the HJB equation: the largest residual at 10,000 states",
            abs(mdg.hjb_residual(0.0, scores)).max(),
            1e-9,
        ),
        at_least(
            "1.1 V does not: its median residual",
            np.median(abs(mdg.hjb_residual(0.0, scores, inflated))),
            0.1,
        ),
        at_most(
            "Mirror play costs each firm V(x0): the largest error from 16 starts",
            abs(mdg.cost(starts) - mdg.lyapunov(starts)).max(),
            1e-8,
        ),
        near(
            "A firm that adds 1 to its control pays T / 4 more",
            (mdg.cost(starts[0], deviation) - mdg.lyapunov(starts[0]))[0],
            HORIZON / 4,
            1e-8,
        ),
    ]
