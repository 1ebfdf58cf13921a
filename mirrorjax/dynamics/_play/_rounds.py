"""One member's rounds of play."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, final

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, PyTree

from mirrorjax._arrays import common_float, unknown_slope
from mirrorjax.batching import isolated, select
from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics._driver import AbstractStepper, Walk
from mirrorjax.dynamics._late_rounds import whole_numbers
from mirrorjax.dynamics._learner import Learner
from mirrorjax.dynamics._likelihood import Derivative, Likelihood, refuse_derivative
from mirrorjax.dynamics._play._step_size import AdaptiveStep
from mirrorjax.dynamics._random import Draws, Stream
from mirrorjax.dynamics._records import Point, Records
from mirrorjax.dynamics._rounding import Lost
from mirrorjax.dynamics._schedules import Setting
from mirrorjax.dynamics._state import Outcome, Snapshot
from mirrorjax.dynamics._status import Cause, fail
from mirrorjax.dynamics.oracles._base import AbstractOracle, Feedback, Query
from mirrorjax.dynamics.rules._base import AbstractRule, Turn

_OPENING_QUERY = 255  # numbers the draws of the signal at the start, apart from any rule's


@dataclasses.dataclass(frozen=True)
class Choices:
    """What is fixed when a play is compiled."""

    dtype: Any
    lazy: bool
    alternate: bool
    derivative: Derivative
    outgrows_floats: bool  # whether it may come to rounds that `dtype` cannot tell apart

    @classmethod
    def of(
        cls, arguments: PyTree, lazy: bool, alternate: bool, derivative: Derivative, last: int
    ) -> "Choices":
        """For a play with these `arguments`, which ends by the round `last`."""
        dtype = common_float(arguments)
        outgrows_floats = last > whole_numbers(dtype)
        return cls(dtype, bool(lazy), bool(alternate), derivative, outgrows_floats)


class Recall(NamedTuple):
    """What play carries between rounds, beside the scores."""

    round: Int[Array, ""]
    last_signal: Vector | None
    surprises: Scalar | None  # the sum of squares under an adaptive step
    oracles: tuple[PyTree, ...]  # the oracle's memory for each of the rule's queries
    likelihood: Likelihood | None = None


class _Round(NamedTuple):
    score: Vector
    lost: Lost
    recall: Recall
    outcome: Outcome
    solved: Bool[Array, ""]


@final
@dataclasses.dataclass(frozen=True)
class Rounds(AbstractStepper):
    """Round `k` is the state after `k` updates."""

    learner: Learner
    step_size: Setting | AdaptiveStep
    oracle: AbstractOracle
    rule: AbstractRule
    stream: Stream | None
    records: Records
    choices: Choices
    differentiable: bool

    def begin(self, point: Point, status: Int[Array, ""], saved: PyTree) -> Walk:
        blank = (self.oracle.remember(len(point.score), point.score.dtype),) * self.rule.queries
        saved = saved or Recall(jnp.int32(0), None, None, blank)
        oracles = (
            saved.oracles if jax.tree.leaves(saved.oracles) and jax.tree.leaves(blank) else blank
        )
        if jax.tree.map(jnp.shape, oracles) != jax.tree.map(jnp.shape, blank):
            raise ValueError(
                "`oracle` and `rule` must keep the delay and the queries of the run given as "
                "`start`."
            )
        last_signal, surprises, likelihood = saved.last_signal, saved.surprises, saved.likelihood
        remembers, adapts = self.rule.remembers_signal, isinstance(self.step_size, AdaptiveStep)
        if likelihood is None and self._weighs_draws:
            likelihood = Likelihood.begin(self.stream, point.score.dtype)
        if (remembers and last_signal is None) or (adapts and surprises is None):
            opening, feedback = self._ask(saved.round, point.score, blank[0], _OPENING_QUERY, 0)
            last_signal = opening if last_signal is None else last_signal
            surprises = self._squared(opening) if surprises is None else surprises
            likelihood = self._after_draws(likelihood, [feedback])
        recall = Recall(
            saved.round,
            last_signal if remembers else None,
            surprises if adapts else None,
            oracles,
            likelihood,
        )
        return Walk(point, status, jnp.int32(0), recall)

    def going(self, walk: Walk, target: Int[Array, ""]) -> Int[Array, ""]:
        # A failed member keeps playing, so that a tile shares one round and needs no masks.
        return target - walk.cursor.round

    def step(self, walk: Walk, target: Int[Array, ""]) -> Walk:
        def advance() -> tuple[Point, Recall, Array]:
            point = walk.point
            score, lost, recall, outcome, solved = self._round(point, walk.cursor)
            time = recall.round.astype(score.dtype)
            totals = self.records.integrands(
                Snapshot(self.learner, self._time(walk.cursor.round), point.score, lambda: outcome)
            )
            point = Point(time, score, point.memory.add(totals), lost)
            memory = self.records.watch(point.memory, self.state(point, recall))
            return point._replace(memory=memory), recall, solved

        point, recall, solved = isolated(advance) if self.differentiable else advance()
        # A score that had already overflowed is not the implicit step's fault.
        unsolved = ~solved & jnp.isfinite(walk.point.score).all()
        return Walk(point, fail(walk.status, unsolved, Cause.solver_failed), walk.steps + 1, recall)

    def view(self, walk: Walk, target: Int[Array, ""]) -> tuple[Point, Int[Array, ""]]:
        return walk.point, walk.status

    def state(self, point: Point, cursor: PyTree) -> Snapshot:
        def limit(state: Snapshot, weightless: Array) -> Vector:
            # After steps of size 0, the slope of the average depends on which of them grow.
            step_size = self._step_size(cursor.round, cursor.surprises)
            return state.strategy + unknown_slope(step_size, weightless & (cursor.round > 0))

        # What is played in a round is found by playing it, which only the records that ask pay for.
        time = self._time(cursor.round)
        return Snapshot(
            self.learner, time, point.score, lambda: self._round(point, cursor).outcome, limit
        )

    def save(self, walk: Walk) -> PyTree:
        recall = walk.cursor
        if recall.likelihood is None or not {"played", "actions"} & {*self.records.names}:
            return recall
        # These records have already seen the draws of the coming round.
        seen = self._round(walk.point, recall).recall.likelihood
        assert seen is not None
        return recall._replace(likelihood=recall.likelihood._replace(recorded=seen.past))

    @property
    def _weighs_draws(self) -> bool:
        return self.oracle.samples_actions and self.choices.derivative == "expected"

    def _after_draws(
        self, likelihood: Likelihood | None, feedback: Sequence[Feedback]
    ) -> Likelihood | None:
        if likelihood is None:
            return None
        drawn = sum(each.log_probability for each in feedback) if self._weighs_draws else 0.0
        return likelihood.after(drawn)

    def _time(self, round: Array) -> Scalar:
        """The round, as options take it."""
        return round if self.choices.outgrows_floats else round.astype(self.choices.dtype)

    def _round(self, point: Point, recall: Recall) -> _Round:
        take = self._in_turns if self.choices.alternate else self._turn
        played = take(point.score, point.lost, recall)
        return played._replace(recall=played.recall._replace(round=recall.round + 1))

    def _in_turns(self, score: Vector, lost: Lost, recall: Recall) -> _Round:
        sizes = self.learner.game.sizes
        owner = jnp.asarray(np.repeat(np.arange(len(sizes)), sizes))
        players = jnp.arange(len(sizes), dtype=jnp.int32)

        def take_turn(before: _Round, player: Int[Array, ""]) -> tuple[_Round, None]:
            own = owner == player
            after = self._turn(before.score, before.lost, before.recall, own, player)
            score, lost, last_signal, oracles, *outcome = select(
                own, _per_coordinate(after), _per_coordinate(before)
            )
            actions = select(players == player, after.outcome.actions, before.outcome.actions)
            recall = after.recall._replace(last_signal=last_signal, oracles=oracles)
            solved = before.solved & after.solved
            return _Round(score, lost, recall, Outcome._make((*outcome, actions)), solved), None

        blank = jax.eval_shape(lambda: self._turn(score, lost, recall).outcome)
        first = _Round(score, lost, recall, jax.tree.map(jnp.zeros_like, blank), jnp.asarray(True))
        return lax.scan(take_turn, first, players)[0]

    def _turn(
        self,
        score: Vector,
        lost: Lost,
        recall: Recall,
        moving: Array | int = 1,
        player: Array | int = 0,
    ) -> _Round:
        """All follow the rule, so that all stand where it says; only those `moving` keep it."""
        step_size = self._step_size(recall.round, recall.surprises)

        def ask(score: Vector, number: int) -> tuple[Vector, Feedback]:
            return self._ask(recall.round, score, recall.oracles[number], number, player)

        time, recentre = self._time(recall.round), self.learner.recentre
        turn = Turn(score, step_size, ask, recall.last_signal, recentre, time)
        move = self.rule.move(turn)
        change, surprises = move.change, recall.surprises
        if recall.surprises is not None:
            # So that a large surprise cannot throw it far, the rule moves again on the same
            # feedback, with a step that heeds it.
            def ask_again(_: Vector, number: int) -> tuple[Any, Feedback]:
                return move.feedback[number].signal, move.feedback[number]

            surprises = recall.surprises + self._squared(move.surprise * moving)
            step_size = self._step_size(recall.round, surprises)
            heeding = self.rule.move(turn._replace(step_size=step_size, ask=ask_again)).change
            change = jnp.where(surprises > recall.surprises, heeding, change)
        moved, lost = self.learner.move(score, lost, change)
        if not self.choices.lazy:
            moved, lost = self.learner.reset(self._time(recall.round + 1), moved, lost)

        last_signal = move.signal if self.rule.remembers_signal else None
        memories = tuple(each.memory for each in move.feedback)
        likelihood = self._after_draws(recall.likelihood, move.feedback)
        recall = Recall(recall.round, last_signal, surprises, memories, likelihood)
        last = move.feedback[-1]
        outcome = Outcome(
            last.played,
            self.learner.levelled.operator(last.played),
            jnp.broadcast_to(step_size, score.shape),
            last.actions,
        )
        return _Round(moved, lost, recall, outcome, jnp.asarray(move.solved))

    def _ask(
        self, round: Array, score: Vector, memory: PyTree, number: int, player: Any
    ) -> tuple[Vector, Feedback]:
        time, draws = self._time(round), Draws(self.stream, round, number, player)
        game = self.learner.levelled if self.oracle.ignores_constants else self.learner.game
        strategy = self.learner.strategy(time, score)
        feedback = self.oracle.respond(Query(game, strategy, round, time, draws, memory))
        if self.oracle.samples_actions and self.choices.derivative is None:
            feedback = feedback._replace(estimate=refuse_derivative(feedback.estimate))
        signal = self.learner.signal(time, score, feedback.estimate)
        return signal, feedback._replace(signal=signal)

    def _step_size(self, round: Array, surprises: Scalar | None) -> Array:
        time = self._time(round)
        if isinstance(self.step_size, Setting):
            return self.step_size.at(time)
        assert surprises is not None
        scale = self.step_size.scale.at(time)
        return jnp.where(
            surprises == 0, 0, scale * lax.rsqrt(jnp.where(surprises == 0, 1, surprises))
        )

    def _squared(self, signal: Vector) -> Scalar:
        """The squared norm, leaving out each simplex's constant."""

        def squared(domain: Any, part: Vector, free: Vector) -> Scalar:
            mean = (part * free).sum() / free.sum() if domain.equalities else 0
            return jnp.square((part - mean) * free).sum()

        free = (self.learner.pinned == 0).astype(signal.dtype)
        return self.learner.game.space.per_player(squared, signal, free).sum()


def _per_coordinate(played: _Round) -> tuple:
    """The parts of a round whose last axis is the profile's."""
    recall = played.recall
    return played.score, played.lost, recall.last_signal, recall.oracles, *played.outcome[:3]
