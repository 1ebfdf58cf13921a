"""Options that may change with time, and differ between players and members."""

import abc
from collections.abc import Callable
from typing import Any, final

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from mirrorjax._arrays import Numbers, as_float, require, require_finite
from mirrorjax._functions import as_function, expect_shape
from mirrorjax.batching import AbstractBatched, assemble, leading
from mirrorjax.domains import PerPlayer, Players, Scalar, Space


class AbstractSchedule(AbstractBatched):
    """A number for each time, or round."""

    @abc.abstractmethod
    def __call__(self, time: Scalar) -> Scalar: ...


Option = Numbers | Callable[[Any], Any] | PerPlayer
"""A number or batch of numbers, a schedule, or one of those for each player."""


@final
class PowerLaw(AbstractSchedule):
    """The schedule `scale / (k + 1)^power`, at update `k = 0, 1, ...` or, in `flow`, at time `k`."""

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
class _Constant(AbstractSchedule):
    marker: Array
    scale: Array

    def __call__(self, time: Scalar) -> Scalar:
        return self.scale


@final
class _Function(AbstractSchedule):
    marker: Array
    function: Callable[[Scalar], Any]

    def __call__(self, time: Scalar) -> Scalar:
        return expect_shape(self.function(time), (), "schedule").astype(self.marker.dtype)


@final
class Setting(eqx.Module):
    """A checked `Option`. It must be finite, and `positive` or else nonnegative."""

    schedule: AbstractSchedule | Players[AbstractSchedule]
    positive: bool = eqx.field(static=True)

    def __init__(self, option: Option, name: str, space: Space, *, positive: bool = False) -> None:
        self.positive = positive
        schedules, sizes = as_schedules(option, name, positive), space.layout.sizes
        if isinstance(schedules, PerPlayer):
            schedules = Players(
                schedules.for_players(len(sizes), name), sizes, [None] * len(sizes), name
            )
        self.schedule = schedules

    def at(self, time: Scalar) -> Array:
        """One member's value: a number, or one for each coordinate. NaN where it is not allowed."""
        if isinstance(self.schedule, Players):
            value = self.schedule.per_coordinate(lambda schedule: schedule(time))
        else:
            value = self.schedule(time)
        return jnp.where(_allowed(jnp, value, self.positive), value, jnp.nan)


def as_schedules(option: Option, name: str, positive: bool = False) -> AbstractSchedule | PerPlayer:
    """`option` as a schedule, or one for each player, checked as far as it is concrete."""
    if isinstance(option, PerPlayer):
        return PerPlayer(*(_as_schedule(each, name, positive) for each in option))
    return _as_schedule(option, name, positive)


def _as_schedule(option: Any, name: str, positive: bool) -> AbstractSchedule:
    if isinstance(option, AbstractSchedule):
        schedule = option
    elif callable(option):
        schedule = _Function(*assemble(function=as_function(option, name)))
    else:
        schedule = _Constant(*assemble(scale=leading(as_float(option, name))))
    if isinstance(schedule, _Constant | PowerLaw):
        message = f"`{name}` must be finite and {'positive' if positive else 'not negative'}."
        require(lambda xp, scale: _allowed(xp, scale, positive), schedule.scale, message=message)
    return schedule


def _allowed(xp: Any, value: Any, positive: bool) -> Any:
    return xp.isfinite(value) & (value > 0 if positive else value >= 0)
