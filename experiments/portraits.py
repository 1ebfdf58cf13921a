"""Every regularizer cycles in rock-paper-scissors, on level sets of its own coupling."""

import jax
import mpltern  # noqa: F401 (it registers the "ternary" projection)
import numpy as np
from matplotlib.figure import Figure

import mirrorjax as mj
from experiments.claims import Claim, at_most

MAPS = {
    "log barrier (q = 0)": 0.0,
    "replicator (q = 1)": 1.0,
    "Tsallis (q = 1.5)": 1.5,
    "projection (q = 2)": 2.0,
}


def run(figure: Figure) -> list[Claim]:
    payoffs = [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]
    game = mj.games.symmetric(payoffs, actions=["rock", "paper", "scissors"])
    starts, uniform = game.sample(jax.random.key(0), 100), np.full(3, 1 / 3)
    figure.set_size_inches(9, 9)
    axes, claims = figure.subplots(2, 2, subplot_kw={"projection": "ternary"}), []
    for ax, (name, q) in zip(axes.flat, MAPS.items(), strict=True):
        mirror = mj.Tsallis(q)
        mj.plot.portrait(game, mirror, ax=ax).set_title(name, pad=28)
        scores = mj.flow(game, mirror, starts, np.linspace(0, 20, 41)).scores
        coupling = mirror.coupling(uniform, scores, game.domains[0])
        statement = f"{name}: the Fenchel coupling is conserved; its largest drift on 100 orbits"
        claims.append(at_most(statement, np.ptp(coupling, axis=1).max(), 1e-5))
    return claims
