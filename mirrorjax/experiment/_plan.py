"""Checking a whole sweep before it runs, and sizing its chunks."""

import dataclasses
import math
import os
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from mirrorjax.dynamics import Run
from mirrorjax.experiment._batch import Batch
from mirrorjax.experiment._config import Config
from mirrorjax.experiment._grid import Grid
from mirrorjax.experiment._sweep import Sweep
from mirrorjax.experiment._values import NotBatchableError

_MOST_VARIANTS = 1000
_MOST_CHUNKS = 1_000_000
_BASE_BYTES = 6e8  # Python, JAX and the compiler
_COPIES = 8  # of a chunk's arrays alive at once, at most
_BOOKKEEPING_BYTES = 128  # a member's indices, key and status
_ADAPTIVE_STEPS_PER_TIME = 50
# In steps times coordinates: enough to dwarf a chunk's overhead, and little enough to lose.
_CHUNK_WORK = {"cpu": (5e7, 2e9), "accelerator": (5e9, 2e11)}
_WANTED_CHUNKS = 16
_LEG_CHUNKS = 5  # the work of a leg, in that of the largest chunks
_FEWEST_MEMBERS = {"cpu": 64, "accelerator": 16_384}  # that keep one core or device busy
_MOST_STEPS = 2**31
_CHECKED_AT_ONCE = 4096
_SHORTEST_WRITE = 4096  # members that lie together in the results


class _Member(NamedTuple):
    """What one member needs."""

    memory: float
    disk: float
    work: float


@dataclasses.dataclass(frozen=True)
class Plan:
    """A checked sweep, its chunks, and estimates in bytes of what it needs."""

    sweep: Sweep
    grid: Grid
    programs: int
    memory: float
    disk: float  # of the results; until they are whole, the chunks take as much again
    work: float  # of the longest member, in steps times coordinates

    def legs(self, members: int) -> int:
        """In how many legs to run a chunk of `members`, if even so few take long."""
        platform = _platform()
        work = self.work * max(members, _FEWEST_MEMBERS[platform])
        return min(math.ceil(work / (_LEG_CHUNKS * _CHUNK_WORK[platform][1])), _MOST_CHUNKS)


def make_plan(config: Config) -> Plan:
    """Raise for anything wrong that shows without running, and choose the chunks.

    They do not depend on the shards or hosts, so neither do the numbers.
    """
    sweep = Sweep.from_table(config.settings.sweep, list(config.tables))
    while True:
        try:
            members = _inspect(config, sweep)
            break
        except NotBatchableError as error:
            if not any(x.entry == error.where and not x.is_structural for x in sweep.axes):
                raise
            sweep = sweep.one_at_a_time(error.where)
    member = _Member(*np.max(members, axis=0).tolist())
    grid = _cut(sweep, _chunk_size(config, member, sweep.size))
    if grid.count > _MOST_CHUNKS:
        raise ValueError(
            f"{sweep.size:,} members make {grid.count:,} chunks, and the limit is "
            f"{_MOST_CHUNKS:,}. Sweep less, or raise `chunk_size` and `memory_limit_gb`."
        )
    for variant in sweep.variants():
        _check_values(config, variant, min(math.prod(grid.extents), _CHECKED_AT_ONCE))
    memory = _BASE_BYTES + _COPIES * member.memory * math.prod(grid.extents)
    return Plan(sweep, grid, len(members), memory, member.disk * sweep.size, member.work)


def _inspect(config: Config, sweep: Sweep) -> list[_Member]:
    count = math.prod(len(axis.indices) for axis in sweep.axes if axis.is_structural)
    if count > _MOST_VARIANTS:
        raise ValueError(
            f"`sweep` needs {count:,} compiled programs, one for each combination of kinds, flags "
            f"and counts, and the limit is {_MOST_VARIANTS:,}. Sweep fewer of those."
        )
    return [_trace_member(config, variant.first()) for variant in sweep.variants()]


def _trace_member(config: Config, first: Sweep) -> _Member:
    batch = Batch.build(config, first, lambda axis: axis.chosen[0])
    run = _trace(batch, config)
    if run.batch_shape != first.shape:
        # It would otherwise pair up, unlabelled, with one of the sweep's.
        raise ValueError(
            "A value has an extra axis. Put values to compare in [sweep], and write one for each "
            "player as { per_player = [...] }."
        )
    measures = (2 * run.times.size + 1) * np.dtype(config.settings.precision).itemsize
    measures *= config.settings.measures
    stored = {name: x for name, x in run.records.items() if name in batch.record}
    memory = _bytes(run.records) + _bytes(run.end) + measures + _BOOKKEEPING_BYTES
    if any(axis.name.startswith(("game", "mirror", "flow.noise")) for axis in first.axes):
        memory += _bytes([batch.arguments[name] for name in ("game", "mirror")])
    return _Member(memory, _bytes(stored) + measures + 3, _steps(batch) * sum(run.sizes))


def _trace(batch: Batch, config: Config) -> Run:
    return eqx.filter_eval_shape(lambda: batch.run(config.settings.measures))


def _bytes(tree: Any) -> int:
    arrays = [x for x in jax.tree.leaves(tree) if hasattr(x, "dtype")]
    return sum(x.size * x.dtype.itemsize for x in arrays)


def _steps(batch: Batch) -> float:
    end = float(np.max(batch.arguments[batch.job.clock]))
    if not batch.job.in_rounds:
        end /= float(np.min(batch.arguments.get("dt", 1 / _ADAPTIVE_STEPS_PER_TIME)))
    return min(max(end, 1), _MOST_STEPS)


def _platform() -> str:
    return "cpu" if jax.local_devices()[0].platform == "cpu" else "accelerator"


def _chunk_size(config: Config, member: _Member, members: int) -> int:
    devices, limit = jax.local_devices(), config.settings.memory_limit_gb
    if 2 * member.memory > limit * 1e9:
        raise ValueError(
            f"One member needs {2 * member.memory / 1e9:,.3g} GB of memory, and the limit is "
            f"{limit:g} GB. Record less, or raise `memory_limit_gb`."
        )
    room = max(limit * 1e9 - _BASE_BYTES, limit * 1e9 / 4)
    if on_device := (devices[0].memory_stats() or {}).get("bytes_limit"):
        room = min(room, on_device * len(devices))
    platform = _platform()
    workers = (os.cpu_count() or 1) if platform == "cpu" else len(devices)
    work = np.clip(member.work * members / _WANTED_CHUNKS, *_CHUNK_WORK[platform])
    brief = max(work / member.work, _FEWEST_MEMBERS[platform] * workers)
    return int(min(config.settings.chunk_size or brief, room / (_COPIES * member.memory)))


def _cut(sweep: Sweep, size: int) -> Grid:
    """Chunks span the entries if they can, since these share their games, starts and keys."""
    entries = sweep.entries
    shared = math.prod(len(axis.indices) for axis in entries if not axis.is_structural)
    draws = Grid.cover(sweep.shape[len(entries) :], max(size // shared, min(size, _SHORTEST_WRITE)))
    thin = [index for index, axis in enumerate(entries) if axis.is_structural]
    values = Grid.cover(sweep.shape[: len(entries)], size // math.prod(draws.extents), thin)
    return Grid(sweep.shape, values.extents + draws.extents)


def _check_values(config: Config, variant: Sweep, at_once: int) -> None:
    """Trace every swept value, so that a bad one raises now and not in the middle of the night."""
    for axis in variant.axes:
        if axis.values is not None and len(axis.indices) > 1:
            for (side,) in Grid.cover([len(axis.indices)], at_once):
                part = variant.first().part(**{axis.name: axis.indices[side]})
                _trace(Batch.build(config, part), config)
