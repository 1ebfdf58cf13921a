"""The labelled dimensions of an experiment, and which members a part of it holds."""

import copy
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from mirrorjax._arrays import as_count
from mirrorjax.batching import evaluate, leading
from mirrorjax.experiment._schema import suggest
from mirrorjax.experiment._toml import Table, as_toml, quote
from mirrorjax.experiment._values import expand_range, is_range

REPEATS = {"game": "games", "start": "starts", "seed": "seeds"}
"""The dimensions along which members differ by their draws, and their keys in `[sweep]`."""

_START_STREAM, _NOISE_STREAM, _GAME_STREAM = 0, 1, 2
_MOST_REPEATS = 2**31 - 1  # indices are folded into keys as 32-bit numbers
_MOST_AXES = 16
_LONGEST_LABEL = 60


@dataclasses.dataclass(frozen=True)
class Axis:
    """One dimension. `indices` are those of the whole sweep, also in a part of it."""

    name: str
    indices: Sequence[int] | np.ndarray
    entry: str | None = None  # the dotted name of what it varies in the config
    written: Sequence[Any] | None = None  # its values, as in the config
    values: np.ndarray | None = None  # the same, if one compiled program can take them together

    @property
    def is_structural(self) -> bool:
        """Whether each value needs a program of its own."""
        return self.written is not None and self.values is None

    @property
    def varies_game(self) -> bool:
        """Whether the members along it play different games."""
        return self.name.partition(".")[0] == "game"

    @property
    def chosen(self) -> np.ndarray:
        """The values at `indices`, or the indices themselves."""
        indices = _as_array(self.indices)
        return indices if self.values is None else self.values[indices]

    @property
    def labels(self) -> np.ndarray:
        """Numbers and names label themselves, and tables are described. The rest are counted."""
        if self.is_structural:
            return _labels(self.written or [])[_as_array(self.indices)]
        return self.chosen if self.chosen.ndim == 1 else _as_array(self.indices)


@dataclasses.dataclass(frozen=True)
class Sweep:
    """The product of some axes: the entries as written, then games, starts and seeds."""

    axes: tuple[Axis, ...]

    @classmethod
    def from_table(cls, table: Table, roots: Sequence[str]) -> "Sweep":
        """Check `[sweep]`, whose entries lie in the tables called `roots`, the job's last."""
        given = dict(flatten(table))
        if len(given) < len(list(flatten(table))):
            raise ValueError("`sweep` has an entry twice, with and without quotes. Keep one.")
        if len(given) > _MOST_AXES:
            raise ValueError(f"`sweep` can have at most {_MOST_AXES} entries.")
        entries = {name: x for name, x in given.items() if name not in REPEATS.values()}
        axes = [_entry(name, values, roots) for name, values in entries.items()]
        for name, key in REPEATS.items():
            if key == "starts" and isinstance(given.get(key), list):
                axes.append(_listed_starts(given[key]))
            elif key in given:
                if (count := as_count(given[key], f"sweep.{key}")) > _MOST_REPEATS:
                    raise ValueError(f"`sweep.{key}` can be at most {_MOST_REPEATS:,}.")
                axes.append(Axis(name, range(count)))
        return cls(tuple(axes))

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of indices on each axis."""
        return tuple(len(axis.indices) for axis in self.axes)

    @property
    def size(self) -> int:
        """The number of members."""
        return math.prod(self.shape)

    @property
    def names(self) -> list[str]:
        """The names of the axes."""
        return [axis.name for axis in self.axes]

    @property
    def entries(self) -> list[Axis]:
        """The axes that vary an entry of the config."""
        return [axis for axis in self.axes if axis.entry]

    def find(self, name: str) -> Axis | None:
        """The axis called `name`, if there is one."""
        return next((axis for axis in self.axes if axis.name == name), None)

    def part(self, **indices: Sequence[int] | np.ndarray) -> "Sweep":
        """The members at the given indices of some axes. They keep their starts and keys."""
        return Sweep(
            tuple(dataclasses.replace(x, indices=indices.get(x.name, x.indices)) for x in self.axes)
        )

    def first(self, but: Sequence[str] = ()) -> "Sweep":
        """The members at the first index of every axis `but` those named."""
        return self.part(**{x.name: x.indices[:1] for x in self.axes if x.name not in but})

    def variants(self) -> Iterator["Sweep"]:
        """The parts that each share one compiled program."""
        axes = [axis for axis in self.axes if axis.is_structural]
        for place in itertools.product(*(axis.indices for axis in axes)):
            yield self.part(**{axis.name: [i] for axis, i in zip(axes, place, strict=True)})

    def one_at_a_time(self, entry: str) -> "Sweep":
        """The same sweep, with a program for each value of `entry`."""
        return Sweep(tuple(_as_counts(x) if x.entry == entry else x for x in self.axes))

    def spread(self, axis: Axis, values: np.ndarray | None = None) -> np.ndarray:
        """`values`, by default those of `axis`, laid along it to broadcast in the batch."""
        values = axis.chosen if values is None else values
        shape = [-1 if each is axis else 1 for each in self.axes]
        return values.reshape(*shape, *values.shape[1:])

    def fill(self, tables: Table, values: Callable[[Axis], Any]) -> Table:
        """A copy of `tables` for one variant, with `values(axis)` at each entry of numbers."""
        tables = copy.deepcopy(tables)
        for axis in sorted(self.entries, key=lambda axis: str(axis.entry).count(".")):
            if axis.is_structural:
                [index] = axis.indices
                value = copy.deepcopy((axis.written or [])[index])
            else:
                value = values(axis)
            set_entry(tables, str(axis.entry), value, create=axis.name.endswith(".kind"))
        return tables

    def game_keys(self, seed: int) -> PRNGKeyArray:
        """The keys that random games are drawn with."""
        return self._keys(seed, _GAME_STREAM, ["game"])

    def start_keys(self, seed: int, random_game: bool) -> PRNGKeyArray:
        """The keys that starts are drawn with."""
        return self._keys(seed, _START_STREAM, ["start"] + ["game"] * random_game)

    def member_keys(self, seed: int, random_game: bool) -> PRNGKeyArray:
        """The keys of the noise. Members that differ only in entries share one."""
        return self._keys(seed, _NOISE_STREAM, ["start", "seed"] + ["game"] * random_game)

    def _keys(self, seed: int, stream: int, names: list[str]) -> PRNGKeyArray:
        # With `fold_in`, the key of an index does not depend on how many there are.
        keys = jax.random.fold_in(jax.random.key(seed), stream)
        for axis in map(self.find, names):
            blank = np.zeros([1] * len(self.axes), int)
            index = blank if axis is None else self.spread(axis, _as_array(axis.indices))
            data = evaluate(_fold_in, key=leading(keys), index=leading(jnp.uint32(index)))
            keys = jax.random.wrap_key_data(data)
        return keys


def _as_counts(axis: Axis) -> Axis:
    """The numbers of a range are real, but may stand for whole ones."""
    values, written = np.asarray(axis.values), axis.written
    if (
        values.ndim == 1
        and np.abs(values).max() < 2**53
        and np.allclose(values, values.round(), 1e-12)
    ):
        written = values.round().astype(int).tolist()
    return dataclasses.replace(axis, written=written, values=None)


def _fold_in(key: PRNGKeyArray, index: Array) -> Array:
    return jax.random.key_data(jax.random.fold_in(key, index))


def _as_array(indices: Sequence[int] | np.ndarray) -> np.ndarray:
    if isinstance(indices, range):
        return np.arange(indices.start, indices.stop, indices.step)
    return np.asarray(indices)


def flatten(table: Table, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The entries of `[sweep]`. TOML reads `flow.rate`, without quotes, as a table in a table."""
    for key, value in table.items():
        if isinstance(value, dict) and value and not is_range(value):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _entry(entry: str, given: Any, roots: Sequence[str]) -> Axis:
    root, dot, rest = entry.partition(".")
    if root not in roots or entry == roots[-1]:
        paths = [f"{root}.{rest}" for root in roots] if dot else [f"{roots[-1]}.{entry}"]
        known = [*REPEATS.values(), *paths]
        raise ValueError(f"`sweep.{entry}` is not a known key. {suggest(entry, known)}")
    written = expand_range(given, f"sweep.{entry}").tolist() if is_range(given) else given
    if not isinstance(written, list) or not written:
        meant = " For random games, write `games`." if entry == "game" else ""
        raise ValueError(f"`sweep.{entry}` must list values, not {quote(given)}.{meant}")
    values = _numbers(written)
    _check_distinct(written, values, entry)
    name = "game.table" if entry == "game" else entry  # `game` counts the random ones
    return Axis(name, range(len(written)), entry, written, values)


def _listed_starts(written: list[Any]) -> Axis:
    values = _numbers(written)
    if values is None or values.ndim != 2:
        raise ValueError(
            f"`sweep.starts` must be a count, or list profiles of one length, not {quote(written)}."
        )
    _check_distinct(written, values, "starts")
    return Axis("start", range(len(values)), None, written, values)


def _numbers(written: list[Any]) -> np.ndarray | None:
    try:
        values = np.asarray(written)
    except ValueError:
        return None  # ragged
    return values.astype(float) if values.size and values.dtype.kind in "if" else None


def _check_distinct(written: list[Any], values: np.ndarray | None, key: str) -> None:
    distinct = set(map(as_toml, written)) if values is None else np.unique(values, axis=0)
    if len(distinct) < len(written):
        raise ValueError(f"`sweep.{key}` lists a value twice. For repeats, use `seeds`.")


def _labels(written: Sequence[Any]) -> np.ndarray:
    if {type(value) for value in written} in ({int}, {bool}, {str}):
        return np.array(written)
    labels = [_describe(value) for value in written]
    if len(set(labels)) < len(labels) or max(map(len, labels)) > _LONGEST_LABEL:
        return np.arange(len(labels))
    return np.array(labels)


def _describe(value: Any) -> str:
    if not isinstance(value, dict):
        return as_toml(value)
    named = [str(value[key]) for key in ("kind", "file") if key in value]
    rest = [f"{key} = {as_toml(x)}" for key, x in value.items() if key not in ("kind", "file")]
    return ", ".join(named + rest)


def set_entry(tables: Table, name: str, value: Any, create: bool) -> None:
    """Put `value` at the dotted `name`. `create` adds the tables on the way that are missing."""
    *parents, last = name.split(".")
    holder = tables
    for part in parents:
        key = _key(holder, part, name)
        if isinstance(holder, dict) and key not in holder:
            if not create:
                raise ValueError(
                    f"`sweep` varies `{name}`, but the config has no `{part}` to hold it. Add it, "
                    "with its `kind`."
                )
            holder[key] = {}
        holder = holder[key]
    holder[_key(holder, last, name)] = value


def _key(holder: Any, part: str, name: str) -> Any:
    """`part` as a key of a table, or as an index into a list of players' values."""
    if isinstance(holder, dict):
        return part
    per_player = isinstance(holder, list) and (
        ".per_player." in name or any(isinstance(each, dict) for each in holder)
    )
    if per_player and part.isdecimal() and int(part) < len(holder):
        return int(part)
    raise ValueError(
        f"`{name}` cannot be set: the config has no `{part}` there. Name an entry of a table, "
        'counting players from 0, as in "mirror.0.q".'
    )
