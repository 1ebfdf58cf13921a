"""Computing one chunk of a sweep."""

import math
from collections.abc import Callable
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import xarray

from mirrorjax.dynamics import Run, Status
from mirrorjax.experiment._batch import Batch
from mirrorjax.experiment._chunk_file import save_chunk
from mirrorjax.experiment._config import Config
from mirrorjax.experiment._grid import Grid
from mirrorjax.experiment._legs import can_pause, run_in_legs
from mirrorjax.experiment._measures import Measurer
from mirrorjax.experiment._plan import Plan
from mirrorjax.experiment._results import environment


class Simulator:
    """Computes the chunks of one sweep, in any order."""

    def __init__(self, config: Config, plan: Plan, grid: Grid) -> None:
        self.config, self.sweep, self.grid = config, plan.sweep, grid
        self.measurer, self.attrs = Measurer(plan.sweep), environment()
        self.legs = plan.legs(math.prod(grid.extents))

    def commit(self, index: int, path: Path, watch: Callable[[float], None]) -> None:
        """Write a chunk's records and measures. `watch` is told the share of a long one done."""
        sides = dict(zip(self.sweep.names, self.grid[index], strict=True))
        # A short chunk repeats its last members, so that all share one shape and one compilation.
        padded = {
            name: np.minimum(np.arange(extent) + side.start, side.stop - 1)
            for (name, side), extent in zip(sides.items(), self.grid.extents, strict=True)
        }
        batch = Batch.build(self.config, self.sweep.part(**padded))
        measured, paused = self.config.settings.measures, path.with_suffix(".leg")
        if self.legs > 1 and can_pause(batch):
            run = run_in_legs(batch, measured, self.legs, paused, watch)
        else:
            run = batch.run(measured)
        measures, notes = self.measurer.measure(batch, run) if measured else ({}, [])
        real = {name: slice(side.stop - side.start) for name, side in sides.items()}
        data = self._records(batch, run).assign(measures).isel(real)
        save_chunk(path, data.assign_attrs(self.attrs, notes=notes))
        paused.unlink(missing_ok=True)

    def _records(self, batch: Batch, run: Run) -> xarray.Dataset:
        """What the config asks to keep, without the labels of the sweep."""
        # `to_xarray` spells out every status, so it gets one member, to name the dimensions.
        corner, names = (slice(1),) * len(run.batch_shape), self.sweep.names
        few = jax.tree.map(lambda x: np.asarray(x)[corner], (run.records, run.end.status))
        first = eqx.tree_at(lambda run: (run.records, run.end.status), run, few)
        first = first.to_xarray(**dict.fromkeys(names)).drop_vars(names)
        kept = [name for name in run.names if name in batch.record]
        arrays = {"ok": run.ok, "status": _status_bytes(run)} | {name: run[name] for name in kept}
        variables = {name: (first[name].dims, np.asarray(x)) for name, x in arrays.items()}
        data = xarray.Dataset(variables, first.coords)
        # Games built in different ways may differ in their players and actions.
        if kinds := [x.name for x in self.sweep.axes if x.varies_game and x.is_structural]:
            labels = {
                x: data.variables[x].set_dims([*kinds, "coordinate"]) for x in ("owner", "action")
            }
            data = data.drop_vars("player").assign_coords(labels)
        return data


def _status_bytes(run: Run) -> np.ndarray:
    """The names of the causes, in no more room than the longest that occurs."""
    codes = np.asarray(run.status.code)
    occurs = np.bincount(codes.ravel()) > 0
    names = np.asarray(Status(jax.device_put(np.arange(len(occurs)))))
    return np.array(np.where(occurs, names, "").tolist(), "S")[codes]
