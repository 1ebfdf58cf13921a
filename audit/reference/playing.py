"""Discrete time."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from audit.reference.domains import Domain, Simplex
from audit.reference.ensemble import Ensemble
from audit.reference.games import Game
from audit.reference.learner import Learner, Record, Refusal, Run
from audit.reference.oracles import Bandit, Exact, Query
from audit.reference.rules import Plain
from audit.reference.schedules import Schedule


@dataclass
class AdaptiveStep:
    scale: ndarray


def play(
    game: Game,
    mirror: Any,
    start: Any,
    rounds: ndarray,
    ensemble: Ensemble,
    chance: Any,
    step_size: Any,
    oracle: Exact | None = None,
    rule: Plain | None = None,
    lazy: bool = True,
    alternate: bool = False,
    **options: Any,
) -> Run:
    """`chance(round, query)` gives the oracle's random draws."""
    learner = Learner(game, mirror, start, **options)
    run, oracle, rule = learner.empty_run(), oracle or Exact(), rule or Plain()
    _check(learner, oracle, rule, alternate)
    adaptive = isinstance(step_size, AdaptiveStep)

    def query(k: int, x: ndarray, index: int, turn: int = 0) -> Query:
        return Query(game, learner.choice(x, k), k, turn, chance(k, index))

    def ask(k: int, x: ndarray, index: int) -> ndarray:
        return oracle.estimate(query(k, x, index)) + learner.pull(x, k)

    def take_turns(k: int, x: ndarray, step: ndarray, guess: ndarray) -> tuple[ndarray, ...]:
        """Each player's signal, what she played, and the pseudogradient that she faced."""
        standing, signal, played, faced = x - step * guess, *(np.zeros_like(x) for _ in range(3))
        for turn, own in enumerate(game.players if alternate else [slice(None)]):
            asked = query(k, standing, 1, turn)
            profile = oracle.played(asked)
            played[:, own], faced[:, own] = profile[:, own], game.pseudogradient(profile)[:, own]
            heard = oracle.estimate(asked) + learner.pull(standing, k)
            heard += ensemble.rounding(heard, oracle.magnitude(asked), "gradient")
            signal[:, own] = heard[:, own]
            if alternate:
                moved = x - step * signal
                moved = moved if lazy else _greedy(learner, moved, k)
                following = rule.guess(moved, step, signal, partial(ask, k))
                standing[:, own] = (moved - step * following)[:, own]
        return signal, played, faced

    def squared(signal: ndarray) -> ndarray:
        return (game.each(_centred, signal) ** 2).sum(-1, keepdims=True)

    x = learner.start + np.zeros((ensemble.rows, 1))
    x = x + ensemble.rounding(x, learner.temperature(0) * (x != 0))
    weighted, weights, paid, gradients = (np.zeros_like(x) for _ in range(4))
    surprises, last, best = squared(ask(0, x, 0)) if adaptive else 0, None, np.inf
    for k in range(rounds[-1] + 1):
        if adaptive:
            step = step_size.scale[:, None] / np.sqrt(surprises)
        else:
            step = Schedule(step_size, game.sizes)(k)
        guess = rule.guess(x, step, last, partial(ask, k))
        signal, played, faced = take_turns(k, x, step, guess)

        if learner.first and learner.first.waiting:
            learner.first.watch(partial(learner.choice, x), np.array([k]))
        if game.domains[0].bounded:
            best = np.minimum(best, game.gap(learner.choice(x, k)))
        if k in rounds:
            records = learner.records(x, k) | {"played": Record(played, 1.0)}
            average = weighted / weights if k else records["strategies"].value
            records |= learner.summaries(average, paid, gradients, k)
            if "gap" in records:
                records["best_gap"] = Record(best + 0 * x[:, :1], records["gap"].magnitude)
            run.records += [records] * np.count_nonzero(rounds == k)

        if adaptive:
            surprises = surprises + squared(signal - guess)
            step = step_size.scale[:, None] / np.sqrt(surprises)
        weighted, weights = weighted + step * played, weights + step
        paid, gradients = paid + faced * played, gradients + faced
        x, last, floor = learner.shifted(x - step * signal), signal, learner.temperature(k)
        if rule.implicit:
            x = x + ensemble.solving(x, floor, max(1e-10, ensemble.epsilon))
        if not lazy:
            x = _greedy(learner, x, k + 1)
        x = x + ensemble.rounding(x, floor * (x != 0), "" if lazy else "score")
    run.steps = list(np.diff(rounds, prepend=0))
    return run


def _check(learner: Learner, oracle: Exact, rule: Plain, alternate: bool) -> None:
    if alternate and not rule.alternates:
        raise Refusal("this rule does not alternate")
    if oracle.samples and rule.implicit:
        raise Refusal("an implicit step takes no sampled actions")
    steep = all(mirror.steep for mirror in learner.mirrors)
    oracle = getattr(oracle, "oracle", oracle)
    if isinstance(oracle, Bandit) and np.all(oracle.exploration == 0) and not steep:
        raise Refusal("bandit feedback needs exploration or a steep map")


def _greedy(learner: Learner, x: ndarray, k: int) -> ndarray:
    steep = np.repeat([mirror.steep for mirror in learner.mirrors], learner.game.sizes)
    return np.where(steep, x, learner.score(learner.choice(x, k), k))


def _centred(domain: Domain, v: ndarray) -> ndarray:
    return v - v.mean(-1, keepdims=True) if isinstance(domain, Simplex) else v
