"""Computing one chunk of a sweep."""

import numpy as np
import xarray

from mirrorjax.dynamics import Run, Status
from mirrorjax.experiment._batch import MEASURED_FROM, Batch
from mirrorjax.experiment._config import Config
from mirrorjax.experiment._grid import Grid
from mirrorjax.experiment._measures import Measurer
from mirrorjax.experiment._sweep import Sweep


class Simulator:
    """Computes the chunks of one sweep, in any order."""

    def __init__(self, config: Config, sweep: Sweep, grid: Grid) -> None:
        self.config, self.sweep, self.grid = config, sweep, grid
        self.measurer = Measurer(sweep)

    def chunk(self, index: int) -> xarray.Dataset:
        """The records and measures of a chunk's members, without the labels of the sweep."""
        sides = dict(zip(self.sweep.names, self.grid[index], strict=True))
        # A short chunk repeats its last members, so that all share one shape and one compilation.
        padded = {
            name: np.minimum(np.arange(extent) + side.start, side.stop - 1)
            for (name, side), extent in zip(sides.items(), self.grid.extents, strict=True)
        }
        batch = Batch.build(self.config, self.sweep.part(**padded))
        run = batch.run(measured=self.config.settings.measures)
        measures, notes = {}, []
        if self.config.settings.measures:
            measures, notes = self.measurer.measure(batch, run)
        unwanted = [*(set(MEASURED_FROM) - set(batch.record)), *sides]
        data = batch.label(run).drop_vars(unwanted, errors="ignore")
        data = data.assign(measures | {"status": (list(sides), _status_bytes(run))})
        # Games built in different ways may differ in their players and actions.
        if kinds := [x.name for x in self.sweep.axes if x.varies_game and x.is_structural]:
            names = {name: data.variables[name] for name in ("owner", "action")}
            names = {name: x.set_dims([*kinds, "coordinate"]) for name, x in names.items()}
            data = data.drop_vars("player").assign_coords(names)
        real = {name: slice(side.stop - side.start) for name, side in sides.items()}
        return data.isel(real).assign_attrs(notes=notes)


def _status_bytes(run: Run) -> np.ndarray:
    """The names of the causes, in no more room than the longest that occurs."""
    codes = np.asarray(run.status.code)
    occurs = np.bincount(codes.ravel()) > 0
    names = np.asarray(Status(np.arange(len(occurs))))  # pyright: ignore[reportArgumentType]
    return np.array(np.where(occurs, names, "").tolist(), "S")[codes]
