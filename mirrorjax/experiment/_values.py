"""Turning a config's values into the API's objects. Only listed constructors are ever called."""

import dataclasses
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray

from mirrorjax.domains import PerPlayer
from mirrorjax.experiment._files import Files
from mirrorjax.experiment._kinds import Kinds, kinds_of, solvers
from mirrorjax.experiment._schema import (
    check_arguments,
    is_static,
    parameters,
    suggest,
    takes_flag,
    takes_text,
)
from mirrorjax.experiment._toml import Table, kind_name, quote

_RANGES = {"linear": np.linspace, "log": np.geomspace}
_FROM_FILES = ("game", "network")
_LONGEST_RANGE = 1_000_000


class NotBatchableError(ValueError):
    """Swept numbers were given together to an argument that shapes the compiled program."""

    def __init__(self, where: str) -> None:
        super().__init__(f"`{where}` takes whole numbers, one at a time.")
        self.where = where


@dataclasses.dataclass(frozen=True)
class Builder:
    """Builds values with what they need from outside: files, and the keys of random games."""

    files: Files
    game_keys: Callable[[], PRNGKeyArray]

    def build(self, value: Any, where: str, argument: str) -> Any:
        """The object for `value`, found at the dotted name `where` and given as `argument`."""
        if argument == "solver":
            return _choose(solvers(), value, where)()
        if argument == "record":
            if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
                raise ValueError(f'`{where}` must list names, such as ["strategies", "gap"].')
            return [kind_name(name) for name in value]
        if isinstance(value, list) and any(isinstance(each, dict) for each in value):
            return self._per_player(value, where, argument)
        if isinstance(value, str):
            raise ValueError(
                f"`{where}` cannot be the text {quote(value)}. Write numbers without quotes, and "
                'an object as { kind = "..." }.'
            )
        if not isinstance(value, dict):
            return value
        if is_range(value):
            return expand_range(value, where)
        if set(value) == {"per_player"}:
            return self._per_player(value["per_player"], f"{where}.per_player", argument)
        if "file" in value:
            return self.files.read(value, where, argument)
        return self._construct(value, where, argument)

    def arguments(
        self, function: Callable[..., Any], table: Table, where: str, supplied: Collection[str] = ()
    ) -> Table:
        """The arguments that `table` gives to `function`."""
        known = parameters(function)
        for name in table.keys() & known.keys():
            if isinstance(table[name], np.ndarray | np.generic) and is_static(known[name]):
                raise NotBatchableError(f"{where}.{name}")
        check_arguments(function, table, where, supplied)
        for name, value in table.items():
            if isinstance(value, bool) and not takes_flag(known[name]):
                raise ValueError(f"`{where}.{name}` cannot be true or false.")
        return {
            name: value
            if isinstance(value, str) and takes_text(known[name]) and name != "record"
            else self.build(value, f"{where}.{name}", name)
            for name, value in table.items()
        }

    def _per_player(self, values: Any, where: str, argument: str) -> PerPlayer:
        if not isinstance(values, list) or not values:
            raise ValueError(f"`{where}` must be a list with one value for each player.")
        return PerPlayer(*(self.build(x, f"{where}.{i}", argument) for i, x in enumerate(values)))

    def _construct(self, table: Table, where: str, argument: str) -> Any:
        constructor = constructor_of(table, where, argument)
        given = {name: value for name, value in table.items() if name != "kind"}
        named, listed = self.arguments(constructor, given, where, ["key"]), []
        for name, parameter in parameters(constructor).items():
            if parameter.kind is parameter.VAR_POSITIONAL:
                listed = named.pop(name)
            elif name == "key":
                named[name] = self.game_keys()
        try:
            return constructor(*listed, **named)
        except (TypeError, ValueError) as error:
            raise ValueError(f"In `{where}`: {error}") from None


def constructor_of(table: Table, where: str, argument: str) -> Callable[..., Any]:
    """The function or class that `table` names as its `kind`."""
    kinds = kinds_of(argument)
    if "kind" not in table:
        forms = (
            ["kind", "file"]
            if argument in _FROM_FILES
            else ["kind", "file", "per_player", *_RANGES]
        )
        for key in table:
            if (hint := suggest(key, forms)).endswith("?") and key not in forms:
                raise ValueError(f"`{where}.{key}` is not a known key. {hint}")
        raise ValueError(f"`{where}.kind` is missing. {suggest('', kinds)}")
    return _choose(kinds, table["kind"], f"{where}.kind")


def is_random(game: Any) -> bool:
    """Whether the table `game` names a family that is drawn with a key."""
    built = isinstance(game, dict) and "kind" in game
    return built and "key" in parameters(constructor_of(game, "game", "game"))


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
        f"{_LONGEST_RANGE:,}, not {quote(ends)}."
    )


def _choose(kinds: Kinds, name: Any, where: str) -> Callable[..., Any]:
    spelled = kind_name(name).replace("_", "") if isinstance(name, str) else None
    for kind, constructor in kinds.items():
        if kind.replace("_", "") == spelled:
            return constructor
    raise ValueError(f"`{where}` cannot be {quote(name)}. {suggest(str(name).lower(), kinds)}")
