"""Cournot play keeps to its finite-time bounds, with and without noise."""

import jax
import numpy as np
from matplotlib.figure import Figure

import mirrorjax as mj
from experiments.claims import Claim, at_most

EPS, PATHS, DT = 0.1, 4096, 0.01


def run(figure: Figure) -> list[Claim]:
    game = mj.games.cournot(intercept=[10], unit_costs=[[1], [2]])
    mirror = mj.PerPlayer(mj.Quadratic([[1.0]]), mj.Quadratic([[2.0]]))
    start, times, key = np.array([8.0, 1.0]), np.linspace(0.1, 8, 80), jax.random.key(0)
    points = mj.equilibrium(game).strategy + game.sample(key, 100)
    sampling = {"key": key, "dt": DT, "paths": PATHS}
    claims = []
    for ax, eps in zip(figure.subplots(1, 2), (0.0, EPS), strict=True):
        mdg = mj.MirrorDifferentialGame(game, mirror, horizon=8, eps=eps)
        options = sampling if eps else {}
        decay = mj.mdg.decay_bound(mdg, start, times=times, **options)
        average = mj.mdg.time_average_bound(mdg, start, points, times=times, **options)
        case = f"With noise {eps}" if eps else "Without noise"
        claims += [
            at_most(
                f"{case}, V stays under its exponential bound: the largest ratio",
                np.max(decay.measured / decay.bound),
                1,
            ),
            at_most(
                f"{case}, the time average meets its bound at 100 profiles: the largest ratio",
                np.max(average.measured / average.bound),
                1,
            ),
        ]
        noise = {"noise": mj.noise.Hessian(eps), "dt": DT, "key": jax.random.split(key, PATHS)}
        record = [{"V": lambda state, mdg=mdg: mdg.lyapunov(state.score).sum()}]
        paths = mj.flow(
            game, mirror, mj.Scores(start), times, record=record, **noise if eps else {}
        )
        mj.plot.convergence(paths, "V", mean=True, bound=decay.bound, ax=ax).set_title(case.lower())
    return claims
