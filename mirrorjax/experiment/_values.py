"""Turning a config's values into the API's objects. Only listed constructors are ever called."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from mirrorjax.domains import PerPlayer
from mirrorjax.experiment._kinds import Kinds, kinds_of, solvers
from mirrorjax.experiment._schema import Table, check_arguments, parameters, suggest

_RANGES = {"linear": np.linspace, "log": np.geomspace}
_LONGEST_RANGE = 1_000_000


def build(value: Any, where: str, argument: str) -> Any:
    """The object for `value`, found at the dotted name `where` and given as `argument`."""
    if argument == "solver":
        return _choose(solvers(), value.lower() if isinstance(value, str) else value, where)()
    if argument == "record":
        if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
            raise ValueError(f'`{where}` must be a list of names, such as ["strategies", "gap"].')
        return value
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        return _per_player(value, where, argument)
    if isinstance(value, str):
        raise ValueError(
            f"`{where}` cannot be the text {value!r:.60}. Write numbers without quotes, and an "
            'object as { kind = "..." }.'
        )
    if not isinstance(value, dict):
        return value
    if is_range(value):
        return expand_range(value, where)
    if set(value) == {"per_player"}:
        return _per_player(value["per_player"], f"{where}.per_player", argument)
    return _construct(value, where, argument)


def build_arguments(
    function: Callable[..., Any], table: Table, where: str, supplied: Collection[str] = ()
) -> Table:
    """The arguments that `table` gives to `function`."""
    known = parameters(function)
    for name in table.keys() & known.keys():
        swept = isinstance(table[name], np.ndarray | np.generic)
        if swept and known[name].annotation in (bool, int, int | None):
            raise ValueError(
                f"`{where}.{name}` shapes the compiled program, so it cannot be swept."
            )
    check_arguments(function, table, where, supplied)
    for name, value in table.items():
        if isinstance(value, bool) and known[name].annotation is not bool:
            raise ValueError(f"`{where}.{name}` cannot be true or false.")
    return {
        name: value if known[name].annotation is str else build(value, f"{where}.{name}", name)
        for name, value in table.items()
    }


def is_range(value: Any) -> bool:
    """Whether `value` is written like `{ linear = [first, last, count] }`."""
    return isinstance(value, dict) and len(value) == 1 and set(value) <= set(_RANGES)


def expand_range(value: Table, where: str) -> np.ndarray:
    """The numbers of a range, both ends included."""
    [(spacing, ends)] = value.items()
    match ends:
        case [int() | float() as first, int() | float() as last, int() as count] if (
            1 < count <= _LONGEST_RANGE and np.isfinite([first, last]).all()
        ):
            if spacing == "log" and min(first, last) <= 0:
                raise ValueError(f"`{where}.log` needs positive ends, not {first} and {last}.")
            return _RANGES[spacing](first, last, count)
    raise ValueError(
        f"`{where}.{spacing}` must be [first, last, count], with a whole count from 2 to "
        f"{_LONGEST_RANGE:,}, not {ends!r:.60}."
    )


def _per_player(values: Any, where: str, argument: str) -> PerPlayer:
    if not isinstance(values, list):
        raise ValueError(f"`{where}` must be a list with one value for each player.")
    return PerPlayer(*(build(each, f"{where}.{i}", argument) for i, each in enumerate(values)))


def _choose(kinds: Kinds, name: Any, where: str) -> Callable[..., Any]:
    if not isinstance(name, str) or name not in kinds:
        raise ValueError(f"`{where}` cannot be {name!r:.60}. {suggest(name, kinds)}")
    return kinds[name]


def _construct(table: Table, where: str, argument: str) -> Any:
    kinds, table = kinds_of(argument), dict(table)
    if "kind" not in table:
        forms = ["kind", "file"] if argument == "game" else ["kind", "per_player", *_RANGES]
        for key in table:
            if (hint := suggest(key, forms)).endswith("?") and key not in forms:
                raise ValueError(f"`{where}.{key}` is not a known key. {hint}")
        raise ValueError(f"`{where}.kind` is missing. {suggest('', kinds)}")
    constructor = _choose(kinds, table.pop("kind"), f"{where}.kind")
    named, listed = build_arguments(constructor, table, where), []
    for name, parameter in parameters(constructor).items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            listed = named.pop(name)
    try:
        return constructor(*listed, **named)
    except (TypeError, ValueError) as error:
        raise ValueError(f"In `{where}`: {error}") from None
