"""Running a long chunk in legs, each saved, so that a kill loses one leg and not the night."""

from collections.abc import Callable
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from mirrorjax.dynamics import Run
from mirrorjax.experiment._batch import Batch
from mirrorjax.experiment._chunk_file import read_arrays, save_arrays


def can_pause(batch: Batch) -> bool:
    """Whether continuing a run is the same as not stopping it."""
    given = batch.arguments
    return batch.job.in_rounds or ("dt" in given and "max_steps" not in given)


def run_in_legs(
    batch: Batch, measured: bool, legs: int, saved: Path, watch: Callable[[float], None]
) -> Run:
    """`batch.run(measured)`, from the leg after that in the file `saved`."""
    times = np.asarray(batch.arguments[batch.job.clock])
    whole = eqx.filter_eval_shape(lambda: batch.run(measured))
    run, reached = None, 0
    if saved.exists():
        arrays = read_arrays(saved)
        reached = arrays.pop("reached").item()
        run = jax.tree.unflatten(jax.tree.structure(whole), map(jnp.asarray, arrays.values()))
    for stop in batch.job.spread(np.linspace(0, times.max(), legs + 1)[1:]):
        if run is not None and stop <= reached:
            continue
        # Times outside the leg are moved to its ends, so that every leg has the same shapes.
        start = {} if run is None else {"start": run, "key": None}
        leg = batch.run(measured, **start, **{batch.job.clock: np.clip(times, reached, stop)})
        run = leg if run is None else _with_earlier(leg, run, times <= reached)
        reached = stop
        leaves = {f"leaf_{i}": leaf for i, leaf in enumerate(jax.tree.leaves(run))}
        save_arrays(saved, {"reached": reached} | leaves)
        watch(reached / times.max())
    return eqx.tree_at(lambda run: run.times, run, jnp.asarray(times, whole.times.dtype))


def _with_earlier(leg: Run, before: Run, earlier: np.ndarray) -> Run:
    """`leg`, with the records of `before` at the `earlier` times."""

    def choose(new: jax.Array, old: jax.Array) -> jax.Array:
        own_axes = new.ndim - len(leg.batch_shape) - earlier.ndim
        return jnp.where(earlier.reshape(earlier.shape + (1,) * own_axes), old, new)

    records = jax.tree.map(choose, leg.records, before.records)
    return eqx.tree_at(lambda run: run.records, leg, records)
