"""One call of the API, for members of a sweep that share a compiled program."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import xarray

from mirrorjax.dynamics import Run
from mirrorjax.experiment._config import JOBS, Config, Job
from mirrorjax.experiment._sweep import Axis, Sweep
from mirrorjax.experiment._toml import Table
from mirrorjax.experiment._values import is_random, is_range
from mirrorjax.games import as_game

MEASURED_FROM = ("strategies", "scores")
_NOT_IN_TABLE = ("game", "mirror", "key", "progress")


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
        """Swept numbers become batch axes. `sweep` must be one variant."""
        job, seed, values = JOBS[config.job], config.settings.seed, values or sweep.spread
        if sweep.find(f"{config.job}.{job.clock}"):
            raise ValueError(f"`{job.clock}` is a dimension already. List them in [{config.job}].")
        if sweep.find(f"{config.job}.record"):
            raise ValueError(f"`record` cannot be swept. List every name in [{config.job}].")
        tables, builder = sweep.fill(config.tables, values), config.builder(sweep)
        random_game = is_random(tables["game"])
        if sweep.find("game") and not random_game:
            raise ValueError('`sweep.games` needs a random game, such as kind = "random_zero_sum".')
        game = as_game(builder.build(tables["game"], "game", "game"))
        table = {"start": None} | tables[config.job]
        arguments = builder.arguments(job.function, table, config.job, _NOT_IN_TABLE)
        if is_range(table[job.clock]):
            arguments[job.clock] = job.spread(arguments[job.clock])
        if starts := sweep.find("start"):
            if table["start"] is not None:
                raise ValueError(f"Give `{config.job}.start` or `sweep.starts`, not both.")
            sampled = starts.values is None
            arguments["start"] = (
                game.sample(sweep.start_keys(seed, random_game)) if sampled else values(starts)
            )
        arguments |= {
            "game": game,
            "mirror": builder.build(tables["mirror"], "mirror", "mirror"),
            "key": sweep.member_keys(seed, random_game),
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
        return "noise" in self.arguments or getattr(oracle, "is_random", False)

    def run(self, measured: bool = False, /, **changes: Any) -> Run:
        """Run every member. Failures are not warned of, since the results count them."""
        record = [*self.record, *MEASURED_FROM] if measured else self.record
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*members failed", RuntimeWarning)
            return self.job.function(**self.arguments | {"record": record} | changes)

    def label(self, run: Run) -> xarray.Dataset:
        """`run`, with the sweep's dimensions."""
        return run.to_xarray(**{axis.name: axis.labels for axis in self.sweep.axes})
