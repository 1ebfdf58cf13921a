"""The options that can be learned, in a form that has numbers to move."""

from collections.abc import Callable
from typing import Any, final

from jaxtyping import Array

from mirrorjax._arrays import Numbers, as_float
from mirrorjax._functions import as_function, expect_shape
from mirrorjax.batching import AbstractBatched, assemble, leading, units
from mirrorjax.domains import PerPlayer, Scalar
from mirrorjax.dynamics import AdaptiveStep
from mirrorjax.dynamics._schedules import AbstractSchedule


@final
class Multiple(AbstractSchedule):
    """`scale` times a schedule that is a function, such as one of optax's."""

    marker: Array
    scale: Array
    function: Callable[[Scalar], Any]

    def __init__(self, scale: Numbers, function: Callable[[Scalar], Any]) -> None:
        scale, self.function = as_float(scale, "scale"), as_function(function, "function")
        self.marker, self.scale = assemble(scale=leading(scale))

    def __call__(self, time: Scalar) -> Scalar:
        return self.scale * expect_shape(self.function(time), (), "schedule").astype(
            self.scale.dtype
        )


def as_learnable(option: Any, name: str) -> Any:
    """`option` as an array or a schedule with a `scale`, or one of those for each player."""
    if isinstance(option, PerPlayer):
        return PerPlayer(*(as_learnable(each, name) for each in option))
    if isinstance(option, AbstractSchedule | AdaptiveStep):
        check_single(option, name)
        return option
    if callable(option):
        return Multiple(1.0, option)
    number = as_float(option, name)
    if number.ndim:
        raise _batched(name, number.shape)
    return number


def check_single(setting: Any, name: str) -> None:
    """Raise if a map or schedule in `setting` is a batch."""
    for unit in units(setting):
        if isinstance(unit, AbstractBatched) and unit.batch_shape:
            raise _batched(name, unit.batch_shape)


def _batched(name: str, shape: tuple[int, ...]) -> ValueError:
    return ValueError(
        f"`{name}` is a batch of shape {shape}, but `tune` learns one for the whole family. Give "
        "a single one, or one for each player with `mj.PerPlayer`."
    )
