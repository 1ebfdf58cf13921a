"""Running a config from beginning to end."""

import dataclasses
import errno
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import xarray

from mirrorjax.experiment._chunk import Simulator
from mirrorjax.experiment._config import Config, read_config
from mirrorjax.experiment._figures import FILES, draw
from mirrorjax.experiment._grid import Grid
from mirrorjax.experiment._outdated import find_changes, mentioning_earlier_work, outdated_results
from mirrorjax.experiment._plan import Plan, make_plan
from mirrorjax.experiment._reading import MOST_VALUES
from mirrorjax.experiment._report import REPORT, Section, render
from mirrorjax.experiment._results import RESULTS, open_results, write_results
from mirrorjax.experiment._shards import Shard
from mirrorjax.experiment._store import Store
from mirrorjax.experiment._summary import Summary, amount, summarise
from mirrorjax.experiment._tune import TUNING, Tuning
from mirrorjax.experiment._verify import prepare_verification
from mirrorjax.mdg import Report
from mirrorjax.tuning import REVISION

Watcher = Callable[[float, int], None]
"""Told how much is done, and of how much: first when work begins, then as it is committed."""


class Outcome(NamedTuple):
    """What an experiment found, and the names of the files that it wrote."""

    results: xarray.Dataset
    summary: Summary
    files: list[str]
    claims: Report | None  # if the config has a `[verify]` table
    tuning: Summary | None = None  # if it has a `[tune]` table
    kept: Sequence[str] = ()  # the files of others, in whose place nothing was written


def run_config(path: Path, folder: Path, overrides: Sequence[str] = ()) -> Outcome:
    """Run or resume the config at `path`, and write its results, figures and report into `folder`.

    Raises:
        ValueError: The config or its game is wrong, or `folder` holds files that would be lost.
        OSError: A file cannot be read or written.
    """
    experiment = Experiment.prepare(Path(path), Path(folder), overrides)
    experiment.complete()
    return experiment.publish()


@dataclasses.dataclass(frozen=True)
class Experiment:
    """A checked config and its folder."""

    config: Config
    plan: Plan
    store: Store
    verification: Callable[[], Report] | None
    tuning: Tuning | None

    @classmethod
    def prepare(cls, path: Path, folder: Path, overrides: Sequence[str] = ()) -> "Experiment":
        """Raise for all that can be known to be wrong. Nothing is written."""
        config = read_config(path, overrides)
        store = Store(folder, config, [REPORT, *FILES])
        with config.settings.arithmetic(), mentioning_earlier_work(store):
            plan = make_plan(config)
            verification = None if config.settings.verify is None else prepare_verification(config)
        store.is_finished()
        tuning = None if config.settings.tune is None else Tuning.of(config, folder / TUNING)
        return cls(config, plan, store, verification, tuning)

    def describe(self) -> dict[str, str]:
        """What a run would do and need."""
        plan, grid = self.plan, self.store.stored_grid() or self.plan.grid
        self._resumed_revision(grid)
        sizes = ", ".join(f"{x.name} {len(x.indices):,}" for x in plan.sweep.axes)
        done = 1.0 if self.store.is_finished() else self._done(grid)
        return {
            "Members": f"{plan.sweep.size:,}" + (f" ({sizes})" if sizes else ""),
            "Programs to compile": f"{plan.programs:,}",
            "Chunks": f"{grid.count:,} of up to {grid.cells(0):,} members; {done:.0%} done",
            "Memory": f"about {amount(plan.memory)}",
            "Disk": f"{amount(plan.disk)} of results, and as much again until they are whole; "
            f"{amount(self.store.free_bytes())} free",
        }

    def compute(self, shard: Shard, watch: Watcher = lambda *_: None) -> tuple[int, int]:
        """Commit the missing chunks of a shard. Returns how many it owns, and of how many."""
        self._check_disk(copies=1 / shard.total)
        grid = self.store.begin(self.plan.grid)
        if grid is not None:
            self._resumed_revision(grid)
            self._compute(grid, shard, watch)
        count = (grid or self.plan.grid).count
        return len(shard.own(range(count))), count

    def complete(self, watch: Watcher = lambda *_: None) -> None:
        """Compute every chunk that is missing, and join them into the results."""
        self._check_disk(copies=2)
        revision = self._resumed_revision(self.store.begin(self.plan.grid))
        with self.store.working(self.plan.grid) as grid:
            if grid is not None:
                self._compute(grid, Shard(0, 1), watch)
                self._join(grid, [self.store.chunk(grid, i) for i in range(grid.count)], revision)

    def merge(self, others: Sequence[Path] = ()) -> None:
        """Join the chunks in this folder and in `others` into the results, computing none."""
        if self.store.is_finished():
            return
        stores = [Store(folder, self.config) for folder in (self.store.folder, *others)]
        grids = {store.stored_grid() for store in stores} - {None}
        if len(grids) > 1:
            raise ValueError(
                "The folders are cut into different chunks, as on unlike machines. Give every "
                "shard the same `chunk_size`, or one folder."
            )
        grid, found = grids.pop() if grids else None, {}
        if grid is None:
            raise ValueError(f"No shard has written to {stores[-1].folder}. Check the folder.")
        revision = self._shared_revision(stores)
        for store in stores:
            absent = set(store.missing(grid))
            found |= {i: store.chunk(grid, i) for i in range(grid.count) if i not in absent}
        if absent := [i for i in range(grid.count) if i not in found]:
            raise ValueError(
                f"{len(absent):,} of {grid.count:,} chunks are missing, the first being number "
                f"{absent[0]}. Run their shards again (chunk C is in shard C modulo N), or finish "
                "with `mirrorjax run`."
            )
        with self.store.working(grid) as claimed:
            if claimed is not None:
                self._join(grid, [found[i] for i in range(grid.count)], revision)

    def publish(self, progress: bool = False) -> Outcome:
        """Do the `[verify]` and `[tune]` jobs, and write the figures and the report."""
        changes = find_changes(self.store, self.plan)
        with open_results(self.store.results, create_default_indexes=False, cache=False) as stored:
            with self.config.settings.arithmetic():
                # Members that are run again would not be those of outdated results.
                pictures = draw(self.config, self.plan.sweep, stored, not changes)
                claims = None if self.verification is None else self.verification()
            sections = [Section("Results", summarise(stored), pictures)]
        if changes:
            sections[0].summary.findings.insert(0, outdated_results(changes))
        others, kept_within = [], []
        if self.tuning is not None:
            self.tuning.complete(progress)
            section, _, kept = self.tuning.publish()
            sections.append(section)
            kept_within = [f"{TUNING}/{name}" for name in kept]
            others.append(f"{TUNING}/")
        files = {picture.file: picture.png for picture in pictures}
        files[REPORT] = render(self.config.name, stored.attrs, sections, claims)
        written, kept = self.store.save(files)
        # An index of a billion starts would not fit in memory.
        indexed = max(self.plan.sweep.shape, default=0) <= MOST_VALUES
        results = open_results(self.store.results, create_default_indexes=indexed)
        summary, *tuned = (section.summary for section in sections)
        names = [RESULTS, *written, *others]
        return Outcome(results, summary, names, claims, *tuned, kept=kept + kept_within)

    def _resumed_revision(self, grid: Grid | None) -> int:
        """That of the results to come. Raises if chunks of another meaning would join these."""
        if grid is None or self.store.is_finished():
            return REVISION
        if not (changes := find_changes(self.store, self.plan)):
            return REVISION
        if self.store.missing(grid):
            raise _cannot_mix(self.store, changes)
        return self.store.revision()

    def _shared_revision(self, stores: list[Store]) -> int:
        """That of the chunks in `stores`. Raises if they differ in meaning."""
        stores = [store for store in stores if store.has_work()]
        for store in stores:
            if changes := find_changes(store, self.plan):
                if len({each.revision() for each in stores}) > 1:
                    raise _cannot_mix(store, changes)
                return store.revision()
        return REVISION

    def _done(self, grid: Grid) -> float:
        begun = self.store.unfinished.is_dir()
        return 1 - len(self.store.missing(grid)) / grid.count if begun else 0.0

    def _check_disk(self, copies: float) -> None:
        """Raise unless `copies` of the results will fit, less the chunks that are there."""
        if self.store.is_finished():
            return
        done = self._done(self.store.stored_grid() or self.plan.grid)
        needed, free = (copies - done) * self.plan.disk, self.store.free_bytes()
        if needed > free:
            reason = f"{amount(needed)} are needed on this disk, and {amount(free)} are free"
            raise OSError(errno.ENOSPC, reason, str(self.store.folder))

    def _compute(self, grid: Grid, shard: Shard, watch: Watcher) -> None:
        todo = shard.own(self.store.missing(grid))
        total = sum(map(grid.cells, shard.own(range(grid.count))))
        done = total - sum(map(grid.cells, todo))
        simulator = Simulator(self.config, self.plan, grid)
        watch(done, total)
        for index in todo:
            path, size = self.store.chunk(grid, index), grid.cells(index)

            def on_the_way(share: float, done: int = done, size: int = size) -> None:
                watch(done + share * size, total)

            try:
                if not path.exists():
                    with self.config.settings.arithmetic():
                        simulator.commit(index, path, on_the_way)
            except FileNotFoundError:
                if self.store.is_finished():  # by a whole run, while this shard was at work
                    return
                raise
            watch(done := done + size, total)

    def _join(self, grid: Grid, chunks: list[Path], revision: int) -> None:
        with self.store.adding(RESULTS) as draft:
            write_results(draft, self.config, self.plan.sweep, grid, chunks, revision)


def _cannot_mix(store: Store, changes: list[str]) -> ValueError:
    return ValueError(
        f"An earlier mirrorjax began {store.folder}, and its chunks cannot be joined with new "
        f"ones: {'; '.join(changes)}. They are kept, for that release to finish. To start afresh, "
        "choose another folder with --out."
    )
