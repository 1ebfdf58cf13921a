"""Learning finds the equilibria of congestion games, even from bandit feedback."""

import jax
import mpltern  # noqa: F401 (it registers the "ternary" projection)
import numpy as np
from matplotlib.figure import Figure

import mirrorjax as mj
from experiments.claims import Claim, at_least, near


def run(figure: Figure) -> list[Claim]:
    braess = mj.games.braess()
    ends = mj.flow(braess, mj.Entropy(), braess.sample(jax.random.key(0), 100), 10).strategies
    trips = braess.pseudogradient(ends)  # the time on each route

    # Four drivers choose among three roads, whose times grow with their users.
    game = mj.games.congestion([[0, 1, 2]] * 4, polynomial=[[0, 0.2], [0.1, 0.2], [0.05, 0.3]])
    bandit = mj.play(
        game,
        mj.Entropy(),
        game.sample(jax.random.key(1), 200),
        np.unique(np.geomspace(1, 100_000, 60).astype(int)),
        step_size=mj.PowerLaw(1.0, 0.6),
        oracle=mj.oracles.Bandit(mj.PowerLaw(0.2, 0.3)),
        key=jax.random.key(2),
        record=["gap"],
    )

    figure.set_size_inches(11, 4.6)
    left, right = figure.add_subplot(121, projection="ternary"), figure.add_subplot(122)
    mj.plot.portrait(braess, mj.Entropy(), ax=left).set_title("Braess's network", pad=28)
    mj.plot.convergence(bandit, "gap", log_time=True, ax=right).set_title("four bandit drivers")
    return [
        near(
            "In Braess's network all routes come to take 92: the longest from 100 starts",
            trips.max(),
            92,
            1e-6,
        ),
        at_least(
            "Bandit play with steps k^-0.6 reaches Nash: the share of 200 runs within 0.01",
            np.mean(bandit["gap"][:, -1] < 0.01),
            0.95,
        ),
    ]
