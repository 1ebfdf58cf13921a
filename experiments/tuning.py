"""A tuned mirror map solves unseen ill-conditioned markets in far fewer rounds."""

import warnings

import jax
import numpy as np
import xarray
from matplotlib.figure import Figure

import mirrorjax as mj
from experiments.claims import Claim, at_least

GOODS, TOLERANCE, MOST_ROUNDS = 4, 1e-6, 5000
DIRECTIONS = np.linalg.qr(np.random.default_rng(0).normal(size=(GOODS, GOODS)))[0]


def market(key: jax.Array) -> mj.games.AbstractGame:
    """Demand slopes of condition number 100, each varied by a fifth, along shared directions."""
    variation = jax.random.uniform(key, (GOODS,), minval=0.8, maxval=1.2)
    slope = DIRECTIONS * (np.geomspace(0.01, 1, GOODS) * variation) @ DIRECTIONS.T
    return mj.games.cournot(np.full(GOODS, 10), np.array([[1], [2]]) * np.ones(GOODS), slope)


def run(figure: Figure) -> list[Claim]:
    key = jax.random.key(0)
    seen, unseen = (jax.vmap(market)(keys) for keys in jax.random.split(key, (2, 64)))
    mirror = mj.Quadratic(np.eye(GOODS))
    tuned = mj.tune(seen, mirror, None, rounds=20, step_size=0.1, key=key, held_out=unseen)

    # The rival is Euclidean play at the step size that is best on the unseen markets themselves.
    arrival = [{"arrival": mj.FirstTime(lambda s: s.game.residual(s.strategy) < TOLERANCE)}]
    steps = np.geomspace(0.1, 1, 41)[:, None]
    with warnings.catch_warnings(action="ignore"):  # the largest steps diverge
        plain = mj.play(unseen, mj.Euclidean(), None, MOST_ROUNDS, step_size=steps, record=arrival)
    ours = mj.play(unseen, tuned.mirror, None, MOST_ROUNDS, record=arrival, **tuned.options)
    slowest = np.nan_to_num(plain["arrival"], nan=np.inf).max(axis=1)

    learners = {"tuned": (tuned.mirror, tuned.step_size)}
    learners["Euclidean"] = mj.Euclidean(), steps[slowest.argmin(), 0]
    rounds = np.unique(np.geomspace(1, MOST_ROUNDS, 80).astype(int))
    curves = [
        mj.play(unseen, own, None, rounds, step_size=step, record=["residual"])
        .to_xarray()
        .expand_dims(map=[name])
        for name, (own, step) in learners.items()
    ]
    figure.set_size_inches(11, 7)
    axes = figure.subplot_mosaic([["learning", "learning"], ["rounds", "geometry"]])
    mj.plot.learning_curve(tuned, ax=axes["learning"])
    both = xarray.concat(curves, "map")
    mj.plot.convergence(both, "residual", by="map", log_time=True, ax=axes["rounds"])
    mj.plot.geometry(tuned.mirror, mj.Reals(GOODS), ax=axes["geometry"])

    return [
        at_least(
            f"To solve all 64 unseen markets to {TOLERANCE:g}, Euclidean play at its best step "
            "needs this many times the rounds",
            slowest.min() / ours["arrival"].max(),
            30,
        )
    ]
