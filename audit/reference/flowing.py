"""Continuous time: the exact flow, or Euler-Maruyama along a given Brownian path."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, pairwise
from typing import Any

import numpy as np
from numpy import ndarray
from scipy.integrate import DOP853

from audit.reference.ensemble import Ensemble
from audit.reference.first_times import FirstTime
from audit.reference.games import Game
from audit.reference.learner import Learner, Run
from audit.reference.schedules import Schedule

_MOST_STEPS = 2500  # after which later records are left unjudged

Field = Callable[[float, ndarray], ndarray]


def flow(
    game: Game,
    mirror: Any,
    start: Any,
    times: ndarray,
    ensemble: Ensemble,
    chance: Any,
    rate: Any = 1.0,
    dt: ndarray | None = None,
    noise: Any = None,
    **options: Any,
) -> Run:
    """With noise, `chance` gives the Brownian motion at each time."""
    learner = Learner(game, mirror, start, **options)
    system = _Flow(learner, Schedule(rate, game.sizes), None if dt is None else dt[0], ensemble)
    x = learner.start + np.zeros((ensemble.rows, 1))
    x = x + ensemble.rounding(x, learner.temperature(0) * (x != 0))
    return system.exact(x, times) if noise is None else system.noisy(x, times, noise, chance)


class _Flow:
    """The state is four blocks side by side: scores, and the integrals of `y`, `F y` and `F`."""

    def __init__(self, learner: Learner, rate: Schedule, dt: Any, ensemble: Ensemble) -> None:
        self.learner, self.rate, self.dt, self.ensemble = learner, rate, dt, ensemble
        self.jumped = False

    def field(self, piece: float, time: float, state: ndarray) -> ndarray:
        x = self.blocks(state)[0]
        y = self.learner.choice(x, time, piece)
        gradient = self.learner.game.pseudogradient(y)
        velocity = -self.rate(time, piece) * (gradient + self.learner.pull(x, time, piece))
        return np.concatenate([velocity, y, gradient * y / self.unit, gradient / self.unit]).ravel()

    def blocks(self, state: ndarray) -> ndarray:
        return state.reshape(4, self.ensemble.rows, -1)

    def exact(self, x: ndarray, times: ndarray) -> Run:
        learner, ensemble, run = self.learner, self.ensemble, self.learner.empty_run()
        self.unit = learner.cost_magnitude(learner.choice(x, 0))[0] + np.finfo(float).tiny
        schedules = self.rate, learner.temperature, learner.discount
        jumps = set().union(*(schedule.jumps(times[-1]) for schedule in schedules))
        tolerance = ensemble.tolerance if self.dt is None else 0.0
        state, steps, recorded = np.concatenate([x, 0 * x, 0 * x, 0 * x]).ravel(), 0, (0, 0.0)
        for begin, end in pairwise(sorted({0.0, *times, *jumps})):
            for state in self.steps(state, begin, end):  # noqa: B020
                steps += 1
                if steps > _MOST_STEPS or np.isnan(state).any():
                    return run
            x, *integrals = blocks = self.blocks(state)
            error = ensemble.solving(x, learner.temperature(end), tolerance)
            for _ in range(np.count_nonzero(times == end)):
                summed, paid, gradients = (v + ensemble.solving(v, 1, tolerance) for v in integrals)
                past = learner.summaries(summed / end, paid * self.unit, gradients * self.unit, end)
                if "first" in past:
                    first = past["first"].value
                    first += ensemble.solving(first, 1, tolerance)
                run.records.append(learner.records(x + error, end) | past)
                fixed = self.dt and (end - recorded[1]) / self.dt + len(jumps)
                run.jumped.append(self.jumped)
                run.steps.append(fixed or ensemble.steps_per_step * (steps - recorded[0]))
                recorded = steps, end
            if end in jumps:  # which are found to the tolerance, and to the rounding of the clock
                velocity = self.blocks(self.field((begin + end) / 2, end, state))[0]
                blocks[0] += error + ensemble.rounding(end * velocity)
        return run

    def steps(self, state: ndarray, begin: float, end: float) -> Iterator[ndarray]:
        """The state after each step between two jumps, with the errors that are allowed."""
        learner, ensemble, piece = self.learner, self.ensemble, (begin + end) / 2
        field, floors = partial(self.field, piece), np.ones_like(self.blocks(state))
        floors[0] = learner.temperature(piece)
        atol = ensemble.accuracy * floors.ravel()
        solver = DOP853(field, begin, state, end, rtol=ensemble.accuracy, atol=atol)  # type: ignore
        while solver.status == "running":
            time, before, slope = solver.t, solver.y, solver.f
            if solver.step() is not None:
                yield np.nan * before
                return
            self.jumped |= (jumps := self.jumps_between(slope, solver.f))
            if learner.first and learner.first.waiting:
                self.watch(learner.first, solver, piece)
            after, length = self.blocks(solver.y), solver.t - time
            changes = after - self.blocks(before)
            after[0], changes[0] = learner.shifted(after[0]), self.centred(changes[0])
            if self.dt is None:
                errors = list(map(ensemble.adaptive_step, after, floors, changes))
            else:
                estimates = self.blocks(self.truncation(field, time, before) * length / self.dt)
                if jumps:  # which a fixed step crosses at order 1
                    estimates = estimates + self.dt * self.blocks(solver.f - slope)[:, :1] / 8
                errors = list(map(ensemble.fixed_step, estimates, changes))
            errors[0] += self.rounding(after[0], solver.t, piece, length)
            errors[0] += ensemble.solving(after[0], floors[0], 0.0)
            solver.y = (after + errors).ravel()
            solver.f = field(solver.t, solver.y)
            yield solver.y

    def watch(self, first: FirstTime, solver: Any, piece: float) -> None:
        """Looks along the last step, whose states are known to the tolerance."""
        path, tolerance, x = (
            solver.dense_output(),
            self.ensemble.tolerance,
            self.blocks(solver.y)[0],
        )
        error = self.ensemble.solving(x, self.learner.temperature(piece), tolerance)
        first.watch(
            lambda time: self.learner.choice(self.blocks(path(time))[0] + error, time, piece),
            np.linspace(solver.t_old, solver.t, 17),
        )

    def centred(self, change: ndarray) -> ndarray:
        """The part of a change in scores that moves strategies."""
        return (self.learner.shifted(change) - self.learner.shifted(-change)) / 2

    def rounding(self, x: ndarray, time: float, piece: float, length: float) -> ndarray:
        terms = self.learner.game.magnitude(self.learner.choice(x, time, piece))
        error = self.ensemble.rounding(0 * x, terms, "gradient")
        return length * self.rate(time, piece) * error + self.ensemble.rounding(x)

    def truncation(self, field: Field, time: float, state: ndarray) -> ndarray:
        """A bound on the error of a step of order 5: that of order 4, by halving the step."""
        half = _runge_kutta(field, time, state, self.dt / 2)
        whole = _runge_kutta(field, time, state, self.dt)
        return whole - _runge_kutta(field, time + self.dt / 2, half, self.dt / 2)

    def jumps_between(self, before: ndarray, after: ndarray) -> bool:
        """Whether the pseudogradient changed between two fields far faster than its terms allow."""
        _, moved, _, changed = abs(self.blocks(after - before)[:, 0])
        return self.learner.game.jumps and (changed > 1e3 * moved.max()).any()

    def noisy(self, x: ndarray, times: ndarray, noise: Any, path: Callable) -> Run:
        learner, run = self.learner, self.learner.empty_run()

        def moved(x: ndarray, begin: float, end: float) -> ndarray:
            signal = learner.game.pseudogradient(learner.choice(x, begin)) + learner.pull(x, begin)
            diffusion = noise.at(learner, begin) * (path(end) - path(begin))
            x = learner.shifted(x - (end - begin) * self.rate(begin) * signal + diffusion)
            return (
                x + self.rounding(x, begin, begin, end - begin) + self.ensemble.rounding(diffusion)
            )

        for step in count():
            begin, end = step * self.dt, (step + 1) * self.dt
            for time in times[(begin <= times) & (times < end)]:
                run.records.append(learner.records(moved(x, begin, time), time))
                run.steps.append(step + 1)
            if end > times[-1]:
                break
            x = moved(x, begin, end)
        return run


def _runge_kutta(field: Field, time: float, state: ndarray, dt: float) -> ndarray:
    a = field(time, state)
    b = field(time + dt / 2, state + dt / 2 * a)
    c = field(time + dt / 2, state + dt / 2 * b)
    return state + dt / 6 * (a + 2 * b + 2 * c + field(time + dt, state + dt * c))
