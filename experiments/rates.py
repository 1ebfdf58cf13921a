"""The regularizer sets the rate at a strict equilibrium: geometric, polynomial or finite."""

import numpy as np
from matplotlib.figure import Figure

import mirrorjax as mj
from experiments.claims import Claim, near

STEP = 0.1


def run(figure: Figure) -> list[Claim]:
    payoffs = np.array([[3, 0], [4, 1]])  # a prisoner's dilemma, where defecting always gains 1
    game, q = mj.games.normal_form(payoffs, payoffs.T), np.array([0.5, 1.0, 2.0])
    rounds = np.unique([*range(100), *np.geomspace(100, 100_000, 61).round().astype(int)])
    record = [{"distance to equilibrium": lambda state: 2 * state.strategy[::2].sum()}]
    found = mj.play(game, mj.Tsallis(q), [0.9, 0.1] * 2, rounds, step_size=STEP, record=record)

    left, right = figure.subplots(1, 2)
    data, name = found.to_xarray(q=q), "distance to equilibrium"
    mj.plot.convergence(data.sel(time=slice(100)), name, by="q", ax=left).get_legend().remove()
    mj.plot.convergence(data, name, by="q", log_time=True, ax=right).set_ylim(1e-8, 10)

    tsallis, entropy, projection = np.asarray(found[name])
    return [
        near(
            "Entropy is geometric: each round multiplies the distance by exp(-step gap)",
            (entropy[rounds == 1000] / entropy[rounds == 99]).item() ** (1 / 901),
            np.exp(-STEP),
            1e-5,
        ),
        near(
            "Tsallis at q = 1/2 is polynomial, with the power -1 / (1 - q)",
            np.polyfit(np.log(rounds[-10:]), np.log(tsallis[-10:]), 1)[0],
            -2,
            0.01,
        ),
        near(
            "The projection arrives exactly, in the round 2 (0.9) / step",
            rounds[projection > 0].max() + 1,
            1.8 / STEP,
            1,
        ),
    ]
