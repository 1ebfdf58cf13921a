"""On two roads, multiplicative weights turn chaotic at large steps, yet average to equilibrium."""

import numpy as np
from matplotlib.figure import Figure

import mirrorjax as mj
from experiments.claims import Claim, at_least, at_most

SHARE = 0.7  # of the first road, at the equilibrium


def run(figure: Figure) -> list[Claim]:
    game = mj.games.symmetric(-np.diag([1 - SHARE, SHARE]), actions=["first road", "second road"])
    mirror, start, steps = mj.Entropy(), [0.4, 0.6], np.linspace(5, 50, 901)
    late = mj.play(
        game, mirror, start, range(4800, 5001), step_size=steps, record=["strategies", "average"]
    )
    exponents = mj.analysis.lyapunov_exponents(game, mirror, start, 2000, step_size=steps)[:, 0]

    figure.set_size_inches(9, 6)
    top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=(5, 2))
    mj.plot.bifurcation(late, steps, "", ax=top).set_ylabel("share on the first road")
    bottom.plot(steps, exponents, linewidth=1)
    bottom.axhline(0, color="black", linewidth=0.6)
    bottom.set(xlabel="step size", ylabel="Lyapunov exponent", ylim=(-1, 0.6))
    bottom.spines[["top", "right"]].set_visible(False)

    threshold = 2 / (SHARE * (1 - SHARE))
    errors = abs(late.strategies[..., 0] - SHARE).max(axis=1)
    return [
        at_most(
            f"Below the step {threshold:.2f} play converges: the largest error",
            errors[steps < threshold].max(),
            1e-6,
        ),
        at_least(
            "Above it play never settles: the least swing", errors[steps > threshold].min(), 0.01
        ),
        at_least("Large steps are chaotic: the largest Lyapunov exponent", exponents.max(), 0.1),
        at_most(
            "At every step the time average is the equilibrium: the largest error in round 5,000",
            abs(late["average"][:, -1, 0] - SHARE).max(),
            1e-3,
        ),
    ]
