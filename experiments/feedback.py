"""Strict equilibria attract under all six feedback models, and sampling repels from mixed ones."""

import jax
import numpy as np
from matplotlib.figure import Figure

import mirrorjax as mj
from experiments.claims import Claim, at_least, at_most

MODELS = {
    "mixed payoff vectors": {},
    "pure payoff vectors (Hedge)": {"oracle": mj.oracles.PureActions()},
    "bandit (EXP3)": {"oracle": mj.oracles.Bandit()},
    "bandit with exploration": {"oracle": mj.oracles.Bandit(mj.PowerLaw(0.1, 0.25))},
    "optimistic": {"rule": mj.rules.Optimistic()},
    "clairvoyant": {"rule": mj.rules.Clairvoyant()},
}
TRIALS = 100


def run(figure: Figure) -> list[Claim]:
    payoffs = np.array([[0, -1], [-0.25, -0.75]])  # its mixed equilibrium is uniform
    game = mj.games.normal_form(payoffs, payoffs.T, actions=[("stag", "hare")] * 2)
    chances = [
        (0.95, 0.95),
        (0.05, 0.05),
        (0.5, 0.5),
        (0.2, 0.9),
        (0.9, 0.2),
        (0.1, 0.7),
        (0.7, 0.1),
    ]
    starts = np.array([[p, 1 - p, q, 1 - q] for p, q in chances])
    rounds, key = np.unique(np.geomspace(1, 20_001, 400).astype(int)) - 1, jax.random.key(0)
    trials = np.broadcast_to(starts, (TRIALS, *starts.shape))

    figure.set_size_inches(11, 8)
    claims = []
    for ax, (name, model) in zip(figure.subplots(2, 3).flat, MODELS.items(), strict=True):
        options = {"step_size": mj.PowerLaw(0.2, 0.5), "key": key, **model}
        found = mj.play(game, mj.Entropy(), trials, rounds, record=["strategies"], **options)
        shown = mj.play(game, mj.Entropy(), starts[2:], rounds, record=["strategies"], **options)
        mj.plot.portrait(game, mj.Entropy(), shown, ax=ax).set_title(name)

        ends = found.strategies[:, :, -1]
        arrived = abs(ends[:, :2] - starts[:2].round()).max(-1) < 0.01
        left = np.mean(abs(ends[:, 2] - 0.5).max(-1) > 0.25)
        claims += [
            at_least(
                f"{name}: the share drawn to a nearby strict equilibrium", arrived.mean(), 0.9
            ),
            at_least(f"{name}: the share that leaves the mixed equilibrium", left, 0.9)
            if "oracle" in model
            else at_most(f"{name}: the share that leaves the mixed equilibrium", left, 0),
        ]
    return claims
