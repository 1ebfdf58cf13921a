"""One call of the API for the members of a sweep, or of a part of it."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import numpy as np
import xarray

from mirrorjax.dynamics import Run
from mirrorjax.experiment._config import JOBS, Config, Job
from mirrorjax.experiment._schema import Table
from mirrorjax.experiment._sweep import Axis, Sweep
from mirrorjax.experiment._values import build, build_arguments, is_range
from mirrorjax.games import as_game

MEASURED_FROM = ("strategies", "scores")
_NOT_IN_TABLE = ("game", "mirror", "key", "progress")
_MEASURES_PER_TIME = 3


@dataclasses.dataclass(frozen=True)
class Batch:
    """The arguments of a job, with one leading axis for each axis of `sweep`."""

    job: Job
    sweep: Sweep
    arguments: Table

    @classmethod
    def build(
        cls, config: Config, sweep: Sweep, values: Callable[[Axis], Any] | None = None
    ) -> "Batch":
        """Swept numbers become batch axes, so that all members share one compilation."""
        job, seed, values = JOBS[config.job], config.settings.seed, values or sweep.spread
        if sweep.find(f"{config.job}.{job.clock}"):
            raise ValueError(f"`{job.clock}` is a dimension already. List them in [{config.job}].")
        tables = sweep.fill(config.tables, values)
        game = config.game_from_file
        if game is None:
            game = as_game(build(tables["game"], "game", "game"))
        elif len(tables["game"]) > 1:
            raise ValueError("`sweep` cannot vary a game that is read from a file.")
        table = {"start": None} | tables[config.job]
        arguments = build_arguments(job.function, table, config.job, _NOT_IN_TABLE)
        if is_range(table[job.clock]):
            arguments[job.clock] = job.spread(arguments[job.clock])
        if starts := sweep.find("start"):
            if table["start"] is not None:
                raise ValueError(f"Give `{config.job}.start` or `sweep.starts`, not both.")
            sampled = starts.values is None
            arguments["start"] = game.sample(sweep.start_keys(seed)) if sampled else values(starts)
        arguments |= {
            "game": game,
            "mirror": build(tables["mirror"], "mirror", "mirror"),
            "key": sweep.member_keys(seed),
        }
        return cls(job, sweep, arguments)

    @property
    def record(self) -> list[str]:
        """The records that the config asks to keep."""
        return self.arguments.get("record", list(MEASURED_FROM))

    @property
    def is_random(self) -> bool:
        """Whether the members draw random numbers as they go."""
        oracle = self.arguments.get("oracle")
        return "noise" in self.arguments or (oracle is not None and oracle.is_random)

    def run(self, **changes: Any) -> Run:
        """Run every member. Failures are not warned of, since the results count them."""
        arguments = self.arguments | {"record": [*self.record, *MEASURED_FROM]} | changes
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*members failed", RuntimeWarning)
            return self.job.function(**arguments)

    def label(self, run: Run) -> xarray.Dataset:
        """`run`, with the sweep's dimensions."""
        return run.to_xarray(**{axis.name: axis.labels for axis in self.sweep.axes})


def check_size(config: Config, sweep: Sweep) -> None:
    """Trace one member, and raise if it is in fact several or if all would not fit in memory."""
    first = sweep.part(lambda axis: axis.indices[:1])
    batch = Batch.build(config, first, lambda axis: axis.chosen[0])
    solo = {"key": batch.arguments["key"].reshape(())}
    if (starts := first.find("start")) and starts.values is None:
        solo["start"] = batch.arguments["start"][(0,) * len(first.axes)]
    run = eqx.filter_eval_shape(lambda: batch.run(**solo))
    if run.batch_shape:
        # The extra axis would otherwise pair up, unlabelled, with one of the sweep's.
        raise ValueError(
            f"A value has an extra axis, of shape {run.batch_shape}. Put values to compare in "
            "[sweep], and write one for each player as { per_player = [...] }."
        )
    arrays = [x for x in jax.tree.leaves(run) if isinstance(x, jax.ShapeDtypeStruct)]
    each = sum(x.size * x.dtype.itemsize for x in arrays)
    each += _MEASURES_PER_TIME * run.times.size * np.dtype(config.settings.precision).itemsize
    needed, limit = sweep.size * each / 1e9, config.settings.memory_limit_gb
    if needed > limit:
        raise ValueError(
            f"The results of {sweep.size:,} members need {needed:,.3g} GB of memory, and the limit "
            f"is {limit:g} GB. Sweep or record less, or raise `memory_limit_gb`."
        )
