"""The same workloads beside Numba, Nashpy, OpenSpiel and SciPy. They need the `bench` extra."""

import dataclasses
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
import scipy.integrate
import scipy.linalg
import scipy.optimize

import mirrorjax as mj
from benchmarks import workloads
from benchmarks.baselines import RPS
from benchmarks.workloads import CHECKED, END, Workload, starts_of


def numba_replicator() -> Workload:
    from benchmarks import numba_loops

    starts = np.asarray(starts_of(16_384))
    payoffs, tableau = RPS.astype(starts.dtype), numba_loops.TSIT5.astype(starts.dtype)
    return dataclasses.replace(
        workloads.replicator(0.2),
        baseline=lambda: numba_loops.replicator(payoffs, tableau, starts, 0.2, round(END / 0.2)),
    )


def numba_cournot() -> Workload:
    from benchmarks import numba_loops

    market, dtype = workloads.MARKET, jnp.result_type(float)
    matrix = scipy.linalg.block_diag(*market.matrices)
    arrays = [
        (market.intercept - market.unit_costs).ravel(),
        np.linalg.inv(matrix),
        np.linalg.cholesky(2 * market.eps * matrix),
        np.ones((8192, 8)) @ matrix,
    ]
    arrays = [x.astype(dtype) for x in arrays]
    return dataclasses.replace(
        workloads.stochastic_cournot(),
        baseline=lambda: numba_loops.noisy_cournot(
            *arrays, market.end / market.steps, market.steps
        ),
    )


def _one_at_a_time(trajectory: Callable[[np.ndarray], np.ndarray]) -> Workload:
    """A loop over the checked starts, against our whole batch at the default tolerance."""
    game, starts = mj.games.rock_paper_scissors(), starts_of(16_384)
    return dataclasses.replace(
        workloads.replicator(None),
        ours=lambda: mj.flow(game, mj.Entropy(), starts, END).strategies,
        baseline=lambda: np.array([trajectory(y) for y in np.asarray(starts)[:CHECKED]]),
        baseline_share=CHECKED / len(starts),
    )


def nashpy_replicator() -> Workload:
    import nashpy

    game = nashpy.Game(RPS)

    def trajectory(start: np.ndarray) -> np.ndarray:
        paths = game.asymmetric_replicator_dynamics(start[:3], start[3:], np.array([0, END]))
        return np.hstack(paths)[-1]

    return _one_at_a_time(trajectory)


def open_spiel_replicator() -> Workload:
    from open_spiel.python.egt import dynamics

    field = dynamics.MultiPopulationDynamics(np.stack([RPS, -RPS]), dynamics.replicator)
    return _one_at_a_time(lambda start: scipy.integrate.odeint(field, start, [0, END])[-1])


def linear_programs() -> Workload:
    """The error is the largest gap. SciPy solves the first 500 of the games."""
    tables, solved = np.random.default_rng(0).normal(size=(10_000, 10, 10)), 500
    games = mj.games.zero_sum(tables)

    def solve(table: np.ndarray) -> np.ndarray:
        found = scipy.optimize.linprog(-np.ones(10), table - table.min() + 1, np.ones(10))
        return np.concatenate([found.ineqlin.marginals, -found.x]) / found.fun

    def gap(profiles: np.ndarray) -> float:
        own, (row, column) = tables[: len(profiles)], np.split(np.asarray(profiles), 2, axis=1)
        return float((np.matvec(own, column).max(1) - np.vecmat(row, own).min(1)).max())

    return Workload(
        lambda: mj.equilibrium(games).strategy,
        lambda: np.array([solve(table) for table in tables[:solved]]),
        gap,
        sampling_error=1e-8,
        baseline_share=solved / len(tables),
    )
