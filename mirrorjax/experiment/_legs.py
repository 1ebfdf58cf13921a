"""Running a long chunk in legs, each saved, so that a kill loses one leg and not the night."""

from collections.abc import Callable
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import GetAttrKey, KeyPath, keystr

from mirrorjax.dynamics import Run
from mirrorjax.experiment._batch import Batch
from mirrorjax.experiment._chunk_file import read_arrays, save_arrays

# The first revision numbered the leaves of a run, which had these fields and no others.
_FIRST_FIELDS = {
    *("times", "records", "end", "point", "status", "stream", "stepper"),
    *("time", "score", "memory", "lost", "totals", "least"),
    *("round", "last_signal", "surprises", "oracles", "dt", "place", "cell", "beyond", "number"),
}


def can_pause(batch: Batch) -> bool:
    """Whether continuing a run is the same as not stopping it."""
    given = batch.arguments
    return batch.job.in_rounds or ("dt" in given and "max_steps" not in given)


def run_in_legs(
    batch: Batch, measured: bool, legs: int, saved: Path, watch: Callable[[float], None]
) -> Run:
    """`batch.run(measured)`, from the leg after that in the file `saved`."""
    times = np.asarray(batch.arguments[batch.job.clock])
    run, reached = None, 0
    if saved.exists():
        blank = batch.run(measured, **{batch.job.clock: np.clip(times, 0, 0)})
        run, reached = _read_leg(saved, blank)
    for stop in batch.job.spread(np.linspace(0, times.max(), legs + 1)[1:]):
        if run is not None and stop <= reached:
            continue
        # Times outside the leg are moved to its ends, so that every leg has the same shapes.
        start = {} if run is None else {"start": run, "key": None}
        leg = batch.run(measured, **start, **{batch.job.clock: np.clip(times, reached, stop)})
        run = leg if run is None else _with_earlier(leg, run, times <= reached)
        reached = stop
        leaves = {keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(run)}
        save_arrays(saved, {"reached": reached} | leaves)
        watch(reached / times.max())
    assert run is not None
    return eqx.tree_at(lambda run: run.times, run, jnp.asarray(times, run.times.dtype))


def _read_leg(saved: Path, blank: Run) -> tuple[Run | None, float]:
    """The saved run and the time that it reached. Fields that it lacks are those of `blank`.

    A leg that does not fit `blank` is of no use, and the chunk begins again.
    """
    arrays = read_arrays(saved)
    reached = arrays.pop("reached").item()
    fresh, structure = jax.tree.flatten_with_path(blank)
    if "leaf_0" in arrays:
        names = [keystr(path) for path, _ in fresh if _was_stored_first(path)]
        if len(names) != len(arrays):
            return None, 0
        arrays = dict(zip(names, arrays.values(), strict=True))
    leaves = {keystr(path): leaf for path, leaf in fresh}
    if any(name not in leaves or leaves[name].shape != x.shape for name, x in arrays.items()):
        return None, 0
    restored = [jnp.asarray(arrays.get(name, leaf), leaf.dtype) for name, leaf in leaves.items()]
    return jax.tree.unflatten(structure, restored), reached


def _was_stored_first(path: KeyPath) -> bool:
    return {key.name for key in path if isinstance(key, GetAttrKey)} <= _FIRST_FIELDS


def _with_earlier(leg: Run, before: Run, earlier: np.ndarray) -> Run:
    """`leg`, with the records of `before` at the `earlier` times."""

    def choose(new: jax.Array, old: jax.Array) -> jax.Array:
        own_axes = new.ndim - len(leg.batch_shape) - earlier.ndim
        return jnp.where(earlier.reshape(earlier.shape + (1,) * own_axes), old, new)

    records = jax.tree.map(choose, leg.records, before.records)
    return eqx.tree_at(lambda run: run.records, leg, records)
