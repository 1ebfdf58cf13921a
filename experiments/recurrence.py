"""The replicator dynamics of a zero-sum game keep volume, and so come back to where they began."""

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

import mirrorjax as mj
from experiments.claims import Claim, at_least, at_most

RADIUS, HORIZON = 0.05, 10_000


def run(figure: Figure) -> list[Claim]:
    game, mirror = mj.games.rock_paper_scissors(), mj.Entropy()
    starts = game.sample(jax.random.key(0), 100)
    returns = mj.analysis.recurrence(game, mirror, starts, HORIZON, radius=RADIUS)
    volumes = mj.analysis.volume_ratio(game, mirror, starts, 20)

    start = np.array([0.6, 0.3, 0.1, 0.2, 0.3, 0.5])
    distance = {"distance from the start": lambda state: jnp.linalg.norm(state.strategy - start)}
    orbit = mj.flow(game, mirror, start, np.linspace(0, 250, 2501), record=[distance])
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))
    mj.plot.portrait(game, mirror, start, horizon=45, ax=left)
    mj.plot.convergence(orbit, "distance from the start", ax=right).get_legend().remove()
    right.set(yscale="linear", ylim=(0, None))

    return [
        at_most(
            "Volume in scores is kept: its largest relative change from 100 starts, by time 20",
            abs(volumes - 1).max(),
            1e-6,
        ),
        at_least(
            f"Orbits leave and come back within {RADIUS}: the share that do by time {HORIZON:,}",
            np.isfinite(returns).mean(),
            0.95,
        ),
    ]
