"""The options that can be learned, in a form that has numbers to move."""

from typing import Any

from mirrorjax._arrays import as_float
from mirrorjax.batching import AbstractBatched, units
from mirrorjax.domains import PerPlayer
from mirrorjax.dynamics import AbstractSchedule, AdaptiveStep, Multiple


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
