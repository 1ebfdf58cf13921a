"""Under a projection, strategies enter and leave the boundary; under entropy they never do."""

import numpy as np
from matplotlib.figure import Figure

import mirrorjax as mj
from experiments.claims import Claim, at_least


def run(figure: Figure) -> list[Claim]:
    payoffs = [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]
    game = mj.games.symmetric(payoffs, actions=["rock", "paper", "scissors"])
    start, times = [0.8, 0.1, 0.1], np.linspace(0, 12, 1201)
    maps = {"projection": mj.Euclidean(), "entropy": mj.Entropy()}
    runs = {name: mj.flow(game, mirror, start, times) for name, mirror in maps.items()}

    figure.set_size_inches(11, 6)
    for pair, (name, found) in zip(figure.subplots(2, 2), runs.items(), strict=True):
        for ax in mj.plot.scores_and_strategies(game, found, player=0, ax=pair):
            ax.set_title(name)

    unplayed = np.asarray(runs["projection"].strategies == 0)
    entries, exits = (np.sum(np.diff(1 * unplayed, axis=0) == x, axis=0) for x in (1, -1))
    return [
        at_least(
            "Under the projection, each action drops to exactly 0: how often", entries.min(), 2
        ),
        at_least("Each then comes back into play: how often", exits.min(), 2),
        at_least(
            "Under entropy, every action stays in play: the least share",
            runs["entropy"].strategies.min(),
            0.01,
        ),
    ]
