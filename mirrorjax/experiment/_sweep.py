"""The labelled dimensions of an experiment, and which members a part of it holds."""

import copy
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from mirrorjax._arrays import as_count
from mirrorjax.experiment._schema import Table, suggest
from mirrorjax.experiment._values import expand_range, is_range

_REPEATS = {"starts": "start", "seeds": "seed"}
_START_STREAM, _NOISE_STREAM = 0, 1
_MOST_REPEATS = 2**31 - 1  # indices are folded into keys as 32-bit numbers


@dataclasses.dataclass(frozen=True)
class Axis:
    """One dimension. `indices` are those of the whole sweep, also in a part of it."""

    name: str
    indices: Sequence[int]
    values: np.ndarray | None = None  # None where members differ by their random draws

    @property
    def is_entry(self) -> bool:
        """Whether it varies an entry of the config, rather than starts or seeds."""
        return self.name not in _REPEATS.values()

    @property
    def chosen(self) -> np.ndarray:
        """The values at `indices`, or the indices themselves."""
        indices = np.asarray(self.indices)
        return indices if self.values is None else self.values[indices]

    @property
    def labels(self) -> np.ndarray:
        """Numbers label themselves; vectors and matrices are counted."""
        return self.chosen if self.chosen.ndim == 1 else np.asarray(self.indices)


@dataclasses.dataclass(frozen=True)
class Sweep:
    """The product of some axes: the entries as written, then starts, then seeds."""

    axes: tuple[Axis, ...]

    @classmethod
    def from_table(cls, table: Table, roots: Sequence[str]) -> "Sweep":
        """Check `[sweep]`, whose entries lie in the tables called `roots`, the job's last."""
        given = dict(_flatten(table))
        axes = []
        for name, values in given.items():
            if name in _REPEATS:
                continue
            if name.partition(".")[0] not in roots or "." not in name:
                _, dot, rest = name.partition(".")
                paths = [f"{root}.{rest}" for root in roots] if dot else [f"{roots[-1]}.{name}"]
                known = [*_REPEATS, *paths]
                raise ValueError(f"`sweep.{name}` is not a known key. {suggest(name, known)}")
            axes.append(_listed(name, values, name))
        for key, name in _REPEATS.items():
            if key == "starts" and isinstance(given.get(key), list):
                axes.append(_listed(name, given[key], key))
            elif key in given:
                if (count := as_count(given[key], f"sweep.{key}")) > _MOST_REPEATS:
                    raise ValueError(f"`sweep.{key}` can be at most {_MOST_REPEATS:,}.")
                axes.append(Axis(name, range(count)))
        return cls(tuple(axes))

    @property
    def size(self) -> int:
        """The number of members."""
        return math.prod(len(axis.indices) for axis in self.axes)

    @property
    def entries(self) -> list[Axis]:
        """The axes that vary an entry of the config."""
        return [axis for axis in self.axes if axis.is_entry]

    def find(self, name: str) -> Axis | None:
        """The axis called `name`, if there is one."""
        return next((axis for axis in self.axes if axis.name == name), None)

    def part(self, choose: Callable[[Axis], Sequence[int]]) -> "Sweep":
        """The members at the chosen indices of each axis. They keep their starts and keys."""
        return Sweep(tuple(dataclasses.replace(x, indices=choose(x)) for x in self.axes))

    def spread(self, axis: Axis, values: np.ndarray | None = None) -> np.ndarray:
        """`values`, by default those of `axis`, laid along it to broadcast in the batch."""
        values = axis.chosen if values is None else values
        shape = [-1 if each is axis else 1 for each in self.axes]
        return values.reshape(*shape, *values.shape[1:])

    def fill(self, tables: Table, values: Callable[[Axis], Any]) -> Table:
        """A copy of `tables` with `values(axis)` at each swept entry."""
        tables = copy.deepcopy(tables)
        for axis in self.entries:
            *parents, last = axis.name.split(".")
            holder = tables
            for part in parents:
                key = _key(holder, part, axis.name)
                if isinstance(holder, dict) and key not in holder:
                    raise ValueError(
                        f"`sweep` varies `{axis.name}`, but the config has no `{part}` to hold it. "
                        "Add it, with its `kind`."
                    )
                holder = holder[key]
            holder[_key(holder, last, axis.name)] = values(axis)
        return tables

    def start_keys(self, seed: int) -> PRNGKeyArray:
        """The keys that starts are drawn with."""
        return self._keys(seed, _START_STREAM, ["start"])

    def member_keys(self, seed: int) -> PRNGKeyArray:
        """The keys of the noise. Members that differ only in entries share one."""
        return self._keys(seed, _NOISE_STREAM, ["start", "seed"])

    def _keys(self, seed: int, stream: int, names: list[str]) -> PRNGKeyArray:
        # With `fold_in`, the key of an index does not depend on how many there are.
        axes = [self.find(name) for name in names]
        blank = np.zeros([1] * len(self.axes), int)
        indices = np.broadcast_arrays(
            *(blank if x is None else self.spread(x, np.asarray(x.indices)) for x in axes)
        )

        def derive(*indices: Any) -> PRNGKeyArray:
            key = jax.random.key(seed)
            for index in (stream, *indices):
                key = jax.random.fold_in(key, index)
            return key

        return jax.vmap(derive)(*map(np.ravel, indices)).reshape(indices[0].shape)


def _flatten(table: Table, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `flow.rate`, without quotes, as a table in a table."""
    for key, value in table.items():
        if isinstance(value, dict) and value and not is_range(value):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _listed(name: str, given: Any, key: str) -> Axis:
    given = expand_range(given, f"sweep.{key}") if is_range(given) else given
    try:
        values = np.asarray(given)
    except ValueError:
        values = np.empty(0)  # ragged
    if not values.ndim or not values.size or values.dtype.kind not in "if":
        raise ValueError(
            f"`sweep.{key}` must list numbers, or arrays of one shape, not {given!r:.60}."
        )
    if len(np.unique(values, axis=0)) < len(values):
        raise ValueError(f"`sweep.{key}` lists a value twice. For repeats, use `seeds`.")
    return Axis(name, range(len(values)), values.astype(float))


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
        f"`sweep` varies `{name}`, but the config has no `{part}` there. Name an entry of a table, "
        'counting players from 0, as in "mirror.0.q".'
    )
