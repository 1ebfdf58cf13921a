"""The `[tune]` job: learning a map on the members of a config, and trying it on further ones."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import jax
import numpy as np
import optax
import pydantic
import xarray

from mirrorjax import tuning
from mirrorjax.experiment._batch import Batch
from mirrorjax.experiment._config import JOBS, Config, read_config
from mirrorjax.experiment._grid import Grid
from mirrorjax.experiment._outdated import mentioning_earlier_work, outdated_results
from mirrorjax.experiment._plan import make_plan
from mirrorjax.experiment._report import REPORT, Section, render
from mirrorjax.experiment._results import RESULTS, environment, open_results, provenance
from mirrorjax.experiment._schema import STRICT, parameters, suggest, validate
from mirrorjax.experiment._store import Store
from mirrorjax.experiment._sweep import REPEATS, Axis, Sweep, flatten
from mirrorjax.experiment._toml import Table
from mirrorjax.experiment._tune_report import FILES, LEARNERS, TUNED, describe_tuning

TUNING = "tuning"
"""The folder of the job, within that of a run."""

_MOST_MEMBERS = 100_000
_COMPARED_TIMES = 41
_NOT_OPTIONS = ("game", "mirror", "start", "key", "record", "progress")


class _Optimizer(pydantic.BaseModel):
    model_config = STRICT

    kind: Literal["adam", "adabelief", "adagrad", "rmsprop", "sgd"]
    learning_rate: float = pydantic.Field(gt=0, allow_inf_nan=False)


class _Descent(pydantic.BaseModel):
    """The keys of `[tune]` that are not those of `[play]` or `[flow]`."""

    model_config = STRICT

    loss: str = "residual"
    learn: list[str] | None = None
    iterations: int = pydantic.Field(1000, gt=0, le=10**7)
    optimizer: Table | None = None
    derivative: Literal["expected", "path", "smoothed"] | None = None

    def arguments(self) -> Table:
        if self.optimizer is None:
            return self.model_dump()
        chosen = validate(_Optimizer, self.optimizer, "tune.optimizer")
        return self.model_dump() | {"optimizer": getattr(optax, chosen.kind)(chosen.learning_rate)}


@dataclasses.dataclass(frozen=True)
class Tuning:
    """A checked `[tune]` job and its folder. `config` describes the runs that are tuned."""

    config: Config
    sweep: Sweep
    descent: Table
    store: Store
    notes: list[str]

    @classmethod
    def prepare(cls, path: Path, folder: Path, overrides: Sequence[str] = ()) -> "Tuning":
        """Raise for all that can be known to be wrong. Nothing is written."""
        return cls.of(read_config(path, overrides), folder)

    @classmethod
    def of(cls, config: Config, folder: Path) -> "Tuning":
        """The job of a config that has been read."""
        table = config.settings.tune or {}
        own = {key: value for key, value in table.items() if key in _Descent.model_fields}
        descent = validate(_Descent, own, "tune").arguments()
        config, notes = _as_run(config, {k: v for k, v in table.items() if k not in own})
        store = Store(folder, config, [TUNED, REPORT, *FILES])
        with config.settings.arithmetic(), mentioning_earlier_work(store):
            sweep = make_plan(config).sweep
        if unlike := [axis.entry for axis in sweep.axes if axis.is_structural]:
            raise ValueError(
                f"One map is tuned on games of one form, so `{unlike[0]}` cannot vary."
            )
        if sweep.size > _MOST_MEMBERS:
            raise ValueError(
                f"Tuning runs all {sweep.size:,} members in each iteration, and the limit is "
                f"{_MOST_MEMBERS:,}. Some hundreds usually do."
            )
        drawn = " and ".join(REPEATS[axis.name] for axis in _drawn(sweep))
        notes.append(
            f"The held-out members differ from the training ones in their {drawn}."
            if drawn
            else "Nothing was held out. For that, put a count of `games` or `starts` in [sweep]."
        )
        store.is_finished()
        return cls(config, sweep, descent, store, notes)

    def complete(self, progress: bool = False) -> None:
        """Tune, or go on from the checkpoint, and store the learner and how it compares."""
        with self.store.working(Grid((), ())) as unfinished, self.config.settings.arithmetic():
            if unfinished is None:
                return
            tuned = self._tune(progress)
            with self.store.adding(TUNED) as draft:
                tuning.save(tuned, draft)
            attrs = provenance(self.config) | environment() | {"notes": "\n".join(self.notes)}
            with self.store.adding(RESULTS) as draft:
                results = self._compare(tuned).assign_attrs(attrs, loss=self.descent["loss"])
                draft.write_bytes(results.to_netcdf(engine="h5netcdf"))

    def publish(self) -> tuple[Section, list[str], list[str]]:
        """Write the figures and the report.

        Returns the findings, the names of our files, and those of others' files that were kept.
        """
        with self.config.settings.arithmetic(), open_results(self.store.results) as results:
            game = Batch.build(self.config, self.sweep.first()).arguments["game"]
            tuned = tuning.load(self.store.folder / TUNED)
            section = describe_tuning(tuned, game[(0,) * len(game.batch_shape)], results.load())
            if changes := self._changes():
                section.summary.findings.insert(0, outdated_results(changes))
        files = {picture.file: picture.png for picture in section.pictures}
        files[REPORT] = render(self.config.name, results.attrs, [section])
        written, kept = self.store.save(files)
        return section, [TUNED, RESULTS, *written], kept

    def _changes(self) -> list[str]:
        """How the runs that were tuned, or those that were compared, differ from today's."""
        revision, precision = self.store.revision(), self.config.settings.precision
        if revision == tuning.REVISION:
            return []
        seen, unseen = (Batch.build(self.config, x) for x in (self.sweep, self._held_out()))
        calls = seen.arguments, unseen.arguments | {unseen.job.clock: _compared_times(unseen)}
        changes = [x for call in calls for x in tuning.changes_since(revision, call, precision)]
        return list(dict.fromkeys(changes))

    def _held_out(self) -> Sweep:
        """As many further games and starts as were drawn to tune on."""
        drawn = _drawn(self.sweep)
        return self.sweep.part(**{x.name: range(len(x.indices), 2 * len(x.indices)) for x in drawn})

    def _tune(self, progress: bool) -> tuning.Tuned:
        # Noise is fresh in each iteration, so one seed will do.
        seen, unseen = (
            Batch.build(self.config, x.part(seed=[0])) for x in (self.sweep, self._held_out())
        )
        options = {name: x for name, x in seen.arguments.items() if name not in _NOT_OPTIONS}
        if _drawn(self.sweep):
            options["held_out"] = unseen.arguments["game"], unseen.arguments["start"]
        if seen.job.clock not in (self.config.settings.tune or {}):
            options[seen.job.clock] = np.max(options[seen.job.clock])
        return tuning.tune(
            *(seen.arguments[name] for name in ("game", "mirror", "start")),
            key=jax.random.key(self.config.settings.seed),
            checkpoint=self.store.unfinished / "checkpoint.json",
            progress=progress,
            **options | {name: x for name, x in self.descent.items() if x is not None},
        )

    def _compare(self, tuned: tuning.Tuned) -> xarray.Dataset:
        """The untuned map at its best step size, and the tuned one, under the same noise."""
        batch = Batch.build(self.config, self._held_out())
        bounded = batch.arguments["game"].space.bounded
        record = ["gap" if bounded else "residual", self.descent["loss"]]
        changes = {batch.job.clock: _compared_times(batch), "record": list(dict.fromkeys(record))}
        runs = [
            batch.label(batch.run(mirror=learner.mirror, **learner.options | changes))
            for learner in (tuned.baseline or tuned, tuned)
        ]
        return xarray.concat(runs, xarray.Variable("learner", list(LEARNERS)))


def _compared_times(batch: Batch) -> np.ndarray:
    end = np.max(batch.arguments[batch.job.clock])
    return batch.job.spread(np.linspace(0, end, _COMPARED_TIMES))


def _drawn(sweep: Sweep) -> list[Axis]:
    return [axis for axis in sweep.axes if axis.name in ("game", "start") and axis.written is None]


def _as_run(config: Config, options: Table) -> tuple[Config, list[str]]:
    """The config whose run is the one to tune, and notes on the entries that it sets aside."""
    settings = config.settings
    if settings.flow is None and settings.play is None:
        name = "flow" if "times" in options else "play"
        config = _changed(config, {name: {}})
    name = config.job
    known = [x for x in parameters(JOBS[name].function) if x == "start" or x not in _NOT_OPTIONS]
    for key in options.keys() - known:
        hint = suggest(key, [*_Descent.model_fields, *known])
        raise ValueError(f"`tune.{key}` is not a known key. {hint}")
    sweep = Sweep.from_table(settings.sweep, list(config.tables))
    fixed = Sweep(tuple(axis for axis in sweep.entries if not axis.varies_game))
    tables = fixed.first().fill(config.tables, lambda axis: (axis.written or [])[0])
    tables[name] |= options
    tables["sweep"] = {k: v for k, v in flatten(settings.sweep) if not fixed.find(k)}
    notes = [f"Tuning began from the first value of {axis.entry}." for axis in fixed.axes]
    # Its results must never pass for those of the plain run.
    fingerprint = hashlib.sha256(f"tune {config.fingerprint}".encode()).hexdigest()
    return dataclasses.replace(_changed(config, tables), fingerprint=fingerprint), notes


def _changed(config: Config, tables: Table) -> Config:
    return dataclasses.replace(config, settings=config.settings.model_copy(update=tables))
