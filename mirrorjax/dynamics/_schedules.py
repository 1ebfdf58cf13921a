"""Options that may change with time, and differ between players and members."""

import abc
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal, Self, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PyTree

from mirrorjax._arrays import (
    Numbers,
    as_float,
    check_axes,
    require,
    require_finite,
    require_positive,
)
from mirrorjax._functions import as_function, expect_shape
from mirrorjax.batching import AbstractBatched, assemble, batch_shape, leading, void_if_invalid
from mirrorjax.domains import PerPlayer, Players, Scalar, Space
from mirrorjax.dynamics._late_rounds import at_any_round


class AbstractSchedule(AbstractBatched):
    """A number for each time, or round."""

    @abc.abstractmethod
    def __call__(self, time: Scalar) -> Scalar: ...

    @property
    def steady(self) -> Array | None:
        """Its value, if it was given as a plain number."""
        return None


Option = Numbers | Callable[[Any], Any] | PerPlayer
"""A number or batch of numbers, a schedule, or one of those for each player."""


@final
class PowerLaw(AbstractSchedule):
    """The schedule `scale / (k + 1)^power`, at update `k = 0, 1, ...`; in `flow`, at time `k`."""

    marker: Array
    scale: Array
    power: Array

    def __init__(self, scale: Numbers, power: Numbers) -> None:
        scale, power = as_float(scale, "scale"), as_float(power, "power")
        checks = require_finite(scale, "scale", 0), require_finite(power, "power", 0)
        self.marker, self.scale, self.power = assemble(
            *checks, scale=leading(scale), power=leading(power)
        )

    def __call__(self, time: Scalar) -> Scalar:
        return self.scale * jnp.exp(-self.power * jnp.log(time + 1))


@final
class Piecewise(AbstractSchedule):
    """A schedule that jumps: `values[0]` at first, then `values[k]` from `times[k - 1]` on.

    The steps of a `flow` end on its times, and derivatives in them are exact. In `play`, times
    count updates from 0. Leading axes of each argument are batch axes.

    >>> import mirrorjax as mj
    >>> decay = mj.games.affine([[1]], [0], mj.Reals(1))
    >>> an_hour_a_day = mj.Piecewise(times=[1], values=[1, 0], period=24)
    >>> print(mj.flow(decay, mj.Euclidean(), [1], 48, rate=an_hour_a_day).strategies.round(4))
    [0.1353]

    Args:
        times: When it jumps, `(..., K)`, never decreasing.
        values: Its values, `(..., K + 1)`.
        period: If given, the schedule begins again after this time, and `times` lie within it.
    """

    marker: Array
    times: Array
    values: Array
    period: Array | None

    def __init__(self, times: Numbers, values: Numbers, period: Numbers | None = None) -> None:
        times, values = as_float(times, "times"), as_float(values, "values")
        check_axes(times, "times", None, meaning="(jumps,); for one, write [time]")
        pieces = times.shape[-1] + 1
        check_axes(values, "values", pieces, meaning=f"{pieces} entries, one more than `times`")
        period = None if period is None else as_float(period, "period")
        parts = {
            "times": leading(times, 1),
            "values": leading(values, 1),
            "period": None if period is None else leading(period),
        }
        batch_shape(**parts)
        checks = [
            require_finite(values, "values", 1),
            require(
                lambda xp, x: xp.isfinite(x).all(-1) & (xp.diff(x) >= 0).all(-1),
                times,
                message="`times` must be finite and never decreasing.",
            ),
        ]
        if period is not None:
            checks.append(require_positive(period, "period"))
            checks.append(
                require(
                    lambda _, x, period: (x[..., 0] >= 0) & (x[..., -1] <= period),
                    times,
                    period,
                    message="`times` must lie between 0 and `period`.",
                )
            )
        self.marker, self.times, self.values, self.period = assemble(*checks, **parts)

    def __call__(self, time: Scalar) -> Scalar:
        phase = time if self.period is None else time % self.period
        value = self.values[jnp.sum(phase >= self.times, dtype=jnp.int32)]
        return void_if_invalid(value, self.marker)


@final
class _Constant(AbstractSchedule):
    marker: Array
    scale: Array

    def __call__(self, time: Scalar) -> Scalar:
        return self.scale

    @property
    def steady(self) -> Array:
        return self.scale


@final
class Multiple(AbstractSchedule):
    """`scale` times a schedule that is a function, such as one of optax's."""

    marker: Array
    scale: Array
    function: Callable[[Scalar], Any]

    def __init__(self, scale: Numbers, function: Callable[[Scalar], Any]) -> None:
        self.marker, self.scale, self.function = assemble(
            scale=leading(as_float(scale, "scale")),
            function=as_function(function, "schedule", np.zeros(())),
        )

    def __call__(self, time: Scalar) -> Scalar:
        value = expect_shape(self.function(time), (), "schedule")
        return self.scale * value.astype(self.scale.dtype)


Sign = Literal["positive", "not negative", "any"]


@final
class Setting(eqx.Module):
    """An `Option` that has been checked against the players.

    It must be finite, and of its `sign`.
    """

    schedule: AbstractSchedule | Players[AbstractSchedule]
    sign: Sign = eqx.field(static=True)

    def at(self, time: Scalar) -> Array:
        """One member's value: a number, or one for each coordinate. NaN where it is not allowed."""
        value = self.unchecked(time)
        return jnp.where(_allowed(jnp, value, self.sign), value, jnp.nan)

    def unchecked(self, time: Scalar) -> Array:
        """The value as its schedule gives it."""
        if isinstance(self.schedule, Players):
            return self.schedule.per_coordinate(lambda schedule: _value(schedule, time))
        return _value(self.schedule, time)


def _value(schedule: AbstractSchedule, time: Scalar) -> Scalar:
    """`time` is an integer where the run's floats cannot tell one round from the next."""
    if not jnp.issubdtype(jnp.result_type(time), jnp.integer):
        return schedule(time)
    dtype = schedule.marker.dtype
    if isinstance(schedule, _Constant | PowerLaw):
        return schedule(jnp.asarray(time, dtype))
    return at_any_round(schedule, time, dtype)


def as_setting(
    option: Option | Setting, name: str, space: Space, *, sign: Sign = "not negative"
) -> Setting:
    """Check the option `name` against the players."""
    if isinstance(option, Setting):
        return option
    if type(option) is float or type(option) is int:
        return _number_setting(option, name, sign, jax.enable_x64.value)
    schedules, sizes = as_schedules(option, name, sign), space.layout.sizes
    if isinstance(schedules, PerPlayer):
        each = schedules.for_players(len(sizes), name)
        schedules = Players.of(each, sizes, [None] * len(sizes), name)
    return Setting(schedules, sign)


def option(*, sign: Sign = "not negative", **options: Any) -> Any:
    """Declare a field of an oracle or rule that takes a number, a schedule or a `PerPlayer`.

    It broadcasts with the batch. In a run, its value at `time` is `field.at(time)`.
    """
    return eqx.field(metadata={"sign": sign}, **options)


class AbstractOptioned(eqx.Module):
    """Its `option` fields become `Setting`s once the players are known."""

    def for_players(self, space: Space) -> Self:
        """A copy with a `Setting` for each option."""
        signs = self._signs()
        settings = [
            as_setting(getattr(self, name), name, space, sign=sign) for name, sign in signs.items()
        ]
        return (
            eqx.tree_at(lambda x: [getattr(x, name) for name in signs], self, settings)
            if signs
            else self
        )

    def _signs(self) -> dict[str, Sign]:
        return {
            f.name: f.metadata["sign"] for f in dataclasses.fields(self) if "sign" in f.metadata
        }


class Options(AbstractOptioned):
    """Its `option` fields are also checked when it is built, and hold schedules from then on."""

    def __post_init__(self) -> None:
        for name, sign in self._signs().items():
            setattr(self, name, as_schedules(getattr(self, name), name, sign))


def settings_hold(tree: PyTree, time: Scalar) -> Bool[Array, ""]:
    """Whether every `Setting` in one member's `tree` has an allowed value at `time`."""
    return jnp.all(jnp.array([jnp.isfinite(x.at(time)).all() for x in _find(Setting, tree)], bool))


def has_own_schedule(tree: PyTree) -> bool:
    """Whether a schedule in `tree` is a user's function, which might do anything."""
    return bool(_find(Multiple, tree))


def may_jump(tree: PyTree) -> list[Setting]:
    """The `Setting`s in `tree` that are not known to be smooth in time."""
    return [each for each in _find(Setting, tree) if _find(Multiple | Piecewise, each)]


def _find(kind: Any, tree: PyTree) -> list[Any]:
    nodes = jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, kind))
    return [node for node in nodes if isinstance(node, kind)]


def as_schedules(
    option: Option, name: str, sign: Sign = "not negative"
) -> AbstractSchedule | PerPlayer:
    """`option` as a schedule, or one for each player, checked as far as it is concrete."""
    if isinstance(option, PerPlayer):
        return PerPlayer(*(_as_schedule(each, name, sign) for each in option))
    return _as_schedule(option, name, sign)


def as_constant(value: Array) -> AbstractSchedule:
    """The schedule that stays at `value`, whose axes are batch axes."""
    return _Constant(*assemble(scale=leading(value)))


def decay_power(schedules: AbstractSchedule | PerPlayer, name: str) -> tuple[float, float]:
    """The least and greatest `p` for which an option is of order `k^-p`; infinite for zero."""
    powers = []
    for schedule in schedules if isinstance(schedules, PerPlayer) else [schedules]:
        if not isinstance(schedule, _Constant | PowerLaw):
            raise ValueError(
                f"`{name}` must be a number or a PowerLaw for its rate of decay to be known."
            )
        power = schedule.power if isinstance(schedule, PowerLaw) else 0
        powers.extend(np.where(np.asarray(schedule.scale) == 0, np.inf, power).flat)
    return float(min(powers)), float(max(powers))


@functools.lru_cache(maxsize=1024)
def _number_setting(number: float, name: str, sign: Sign, x64: bool) -> Setting:
    """Most calls repeat their numbers, and checking one costs as much as a small run."""
    return Setting(_as_schedule(number, name, sign), sign)


def _as_schedule(option: Any, name: str, sign: Sign) -> AbstractSchedule:
    if isinstance(option, AbstractSchedule):
        schedule = option
    elif callable(option):
        schedule = Multiple(1, option)
    else:
        schedule = as_constant(as_float(option, name))
    if isinstance(schedule, _Constant | PowerLaw | Piecewise):
        message = f"`{name}` must be finite" + ("." if sign == "any" else f" and {sign}.")
        levels = schedule.values if isinstance(schedule, Piecewise) else schedule.scale
        require(lambda xp, x: _allowed(xp, x, sign), levels, message=message)
    return schedule


def _allowed(xp: Any, value: Any, sign: Sign) -> Any:
    return xp.isfinite(value) & (sign == "any" or (value > 0 if sign == "positive" else value >= 0))
