"""What is run in each iteration, a play or a flow, and which of its settings may be learned."""

from collections.abc import Sequence
from typing import Any, final, get_args

import equinox as eqx
import jax

from mirrorjax.domains import PerPlayer
from mirrorjax.dynamics import (
    FirstTime,
    Run,
    as_oracle,
    flow,
    learner_arguments,
    noise,
    oracles,
    play,
    with_start,
)
from mirrorjax.tuning._chart import Settings
from mirrorjax.tuning._family import Batch
from mirrorjax.tuning._objective import Estimator
from mirrorjax.tuning._options import as_learnable, check_single
from mirrorjax.tuning._revision import FIRST_REVISION, changes_since

_SPEEDS_UP = (
    "In a flow, `{}` merely sets the speed of the clock, so learning it would be an empty win. {}"
)


@final
class Job:
    """The arguments of `tune` that describe a run.

    Attributes:
        given: The settings to start from.
        learn: The names of those that are learned.
        pace: The option over which the baseline is searched; None if the speed is held fixed.
        is_noisy: Whether a run depends on its key.
        estimator: How the gradient of the loss is found.
    """

    def __init__(
        self,
        mirror: Any,
        rounds: Any,
        step_size: Any,
        times: Any,
        learn: str | Sequence[str] | None,
        options: dict[str, Any],
        derivative: Estimator | None = None,
    ) -> None:
        if (rounds is None) == (times is None) or (rounds is None) != (step_size is None):
            raise ValueError(
                "Give `rounds` and `step_size` to tune a play, or `times` alone to tune a flow."
            )
        default = ["mirror"] if rounds is None else ["mirror", "step_size"]
        self.learn = default if learn is None else [learn] if isinstance(learn, str) else [*learn]
        if rounds is not None:
            self._dynamics, self._clock, self.pace = play, rounds, "step_size"
            options = options | {"step_size": step_size}
        else:
            # Hessian noise speeds up with the map, so only other noise makes speed cost something.
            costly = not isinstance(options.get("noise"), noise.Hessian | None)
            self._dynamics, self._clock, self.pace = flow, times, "temperature" if costly else None
            options = {"rate": 1.0} | ({"temperature": 1.0} if costly else {}) | options
            self._check_speed(options["rate"])
        check_single(mirror, "mirror")
        names = [x for x in ("step_size", "rate", "discount", "temperature") if x in options]
        self.given = {"mirror": mirror} | {x: as_learnable(options[x], x) for x in names}
        self._options = {name: value for name, value in options.items() if name not in names}
        oracle = as_oracle(options.get("oracle", oracles.Exact()))
        self.is_noisy = oracle.is_random or options.get("noise") is not None
        self._samples_actions = oracle.samples_actions
        self.estimator: Estimator = _estimator(derivative, oracle, options)
        if oracle.samples_actions and self.estimator != "smoothed":
            self._options["derivative"] = self.estimator

    def run(self, batch: Batch, settings: Settings) -> Run:
        """Play or flow."""
        return self._dynamics(**self._arguments(batch), **settings)

    def changes_since(self, revision: int, batches: Sequence[Batch], dtype: Any) -> list[str]:
        """How tuning on `batches` has changed since that revision, as clauses."""
        calls = [self._arguments(batch) | self.given for batch in batches]
        changes = [change for call in calls for change in changes_since(revision, call, dtype)]
        if revision == FIRST_REVISION and self._samples_actions and self.estimator != "smoothed":
            changes.append('sampled actions now follow another gradient than "smoothed"')
        return list(dict.fromkeys(changes))

    def check(self, seen: Batch, unseen: Batch | None) -> None:
        """Raise for bad values, which under `jit` would only fail their members."""
        self._check(seen)
        try:
            if unseen is not None:
                self._check(unseen)
        except ValueError as error:
            raise ValueError(
                f"In `held_out`, which takes `(games, starts)` if it needs its own starts: {error}"
            ) from None

    def _arguments(self, batch: Batch) -> dict[str, Any]:
        clock = {"rounds" if self._dynamics is play else "times": self._clock}
        return dict(game=batch.games, start=batch.starts, key=batch.key, **clock, **self._options)

    def _check(self, batch: Batch) -> None:
        # Nothing is run, and what a closure holds stays concrete.
        with_start(learner_arguments(batch.games, self.given["mirror"], 1, 0, None), batch[1], None)
        eqx.filter_eval_shape(lambda: self.run(batch, self.given))

    def _check_speed(self, rate: Any) -> None:
        learned = {name.split(".")[0] for name in self.learn}
        constants = isinstance(rate, PerPlayer) and not any(map(callable, rate))
        if "rate" in learned and (self.pace is not None or not constants):
            hint = "Without added noise, a `mj.PerPlayer` of numbers learns the players' shares."
            raise ValueError(_SPEEDS_UP.format("rate", hint))
        if "temperature" in learned and self.pace is None:
            raise ValueError(_SPEEDS_UP.format("temperature", "Tune against `mj.noise.Additive`."))


def _estimator(given: Any, oracle: oracles.AbstractOracle, options: dict[str, Any]) -> Estimator:
    if given not in (None, *get_args(Estimator)):
        raise ValueError(
            f'`derivative` must be "expected", "path" or "smoothed", not {given!r:.80}.'
        )
    if given == "smoothed" or _has_first_time(options.get("record")):
        return "smoothed"
    return (given or "smoothed") if oracle.samples_actions else "path"


def _has_first_time(record: Any) -> bool:
    nodes = jax.tree.leaves(record, is_leaf=lambda node: isinstance(node, FirstTime))
    return any(isinstance(node, FirstTime) for node in nodes)
