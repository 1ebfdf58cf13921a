"""A GAN with sampled data spirals out under plain steps, and settles with a look ahead."""

import jax
import numpy as np
from matplotlib.figure import Figure

import mirrorjax as mj
from experiments.claims import Claim, at_most, near

STEP, BATCH, ROUNDS, MEMBERS = 0.2, 32, 300, 4096


def run(figure: Figure) -> list[Claim]:
    game, mirror = mj.games.gaussian_gan([1.0]), mj.Euclidean()
    start, equilibrium = np.array([1.5, 0.0]), np.array([1.0, 0.0])
    keys = jax.random.split(jax.random.key(0), MEMBERS)
    record = [{"V": lambda state: ((state.strategy - equilibrium) ** 2).sum() / 2}]
    exact = mj.flow(game, mirror, start, np.linspace(0, 50, 101), record=record)["V"]
    claims = [at_most("The flow only circles the equilibrium: the drift in V", np.ptp(exact), 1e-7)]

    # Each step multiplies the mean of V by a factor, and sampling adds a constant.
    rules = {
        "plain": (mj.rules.Plain(), 1 + STEP**2, STEP**2 / BATCH),
        "extragradient": (
            mj.rules.Extragradient(),
            1 - STEP**2 + STEP**4,
            (STEP**2 + STEP**4) / BATCH,
        ),
    }
    figure.set_size_inches(11, 7.5)
    columns = figure.subplots(2, 2, height_ratios=(3, 2)).T
    for (top, bottom), (name, (rule, factor, added)) in zip(columns, rules.items(), strict=True):
        options = {"step_size": STEP, "rule": rule, "oracle": mj.oracles.Minibatch(BATCH)}
        one = mj.play(game, mirror, start, range(90), key=keys[0], **options)
        mj.plot.portrait(game, mirror, one, ax=top).set_title(name)
        many = mj.play(game, mirror, start, range(ROUNDS + 1), key=keys, record=record, **options)
        mj.plot.convergence(many, "V", mean=True, ax=bottom)
        rest, last = added / (1 - factor), many["V"][:, -1]
        claims.append(
            near(
                f"After {ROUNDS} {name} steps E V has its closed form, to 4 standard errors",
                last.mean(),
                rest + factor**ROUNDS * (exact[0] - rest),
                4 * float(last.std()) / MEMBERS**0.5,
            )
        )
    return claims
