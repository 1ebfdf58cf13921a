"""Running a config from beginning to end."""

import contextlib
import dataclasses
import errno
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import xarray

from mirrorjax.experiment._chunk import Simulator
from mirrorjax.experiment._chunk_file import save_chunk
from mirrorjax.experiment._config import Config, read_config
from mirrorjax.experiment._durable import committing
from mirrorjax.experiment._figures import FILES, draw
from mirrorjax.experiment._grid import Grid
from mirrorjax.experiment._plan import Plan, make_plan
from mirrorjax.experiment._report import REPORT, Section, render
from mirrorjax.experiment._results import RESULTS, environment, open_results, write_results
from mirrorjax.experiment._shards import Shard
from mirrorjax.experiment._store import Store
from mirrorjax.experiment._summary import Summary, amount, summarise
from mirrorjax.experiment._verify import prepare_verification
from mirrorjax.mdg import Report

Watcher = Callable[[int, int], None]
"""Told how much is done, and of how much: first when work begins, then as it is committed."""


class Outcome(NamedTuple):
    """What an experiment found, and the names of the files that it wrote."""

    results: xarray.Dataset
    summary: Summary
    files: list[str]
    claims: Report | None  # if the config has a `[verify]` table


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

    @classmethod
    def prepare(cls, path: Path, folder: Path, overrides: Sequence[str] = ()) -> "Experiment":
        """Raise for all that can be known to be wrong. Nothing is written."""
        config = read_config(path, overrides)
        with config.settings.arithmetic():
            plan = make_plan(config)
            verification = None if config.settings.verify is None else prepare_verification(config)
        store = Store(folder, config, [REPORT, *FILES])
        store.is_finished()
        return cls(config, plan, store, verification)

    def describe(self) -> dict[str, str]:
        """What a run would do and need."""
        plan, grid = self.plan, self.store.stored_grid() or self.plan.grid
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
        grid = self._claim(share=1 / shard.total)
        if grid is not None:
            self._compute(grid, shard, watch)
        count = (grid or self.plan.grid).count
        return len(shard.own(range(count))), count

    def complete(self, watch: Watcher = lambda *_: None) -> None:
        """Compute every chunk that is missing, and join them into the results."""
        with self._alone(share=2) as grid:
            if grid is not None:
                self._compute(grid, Shard(0, 1), watch)
                self._join(grid, [self.store.chunk(grid, i) for i in range(grid.count)])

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
        for store in stores:
            absent = set(store.missing(grid))
            found |= {i: store.chunk(grid, i) for i in range(grid.count) if i not in absent}
        if absent := [i for i in range(grid.count) if i not in found]:
            raise ValueError(
                f"{len(absent):,} of {grid.count:,} chunks are missing, the first being number "
                f"{absent[0]}. Run their shards again (chunk C is in shard C modulo N), or finish "
                "with `mirrorjax run`."
            )
        self.store.claim(grid)
        with self._alone(share=0) as claimed:
            if claimed is not None:
                self._join(grid, [found[i] for i in range(grid.count)])

    def publish(self) -> Outcome:
        """Summarise the finished results, and write the figures and the report."""
        with open_results(self.store.results, create_default_indexes=False, cache=False) as stored:
            with self.config.settings.arithmetic():
                pictures = draw(self.config, self.plan.sweep, stored)
                claims = None if self.verification is None else self.verification()
            summary = summarise(stored)
            sections = [Section("Results", summary, pictures)]
            files = {picture.file: picture.png for picture in pictures}
            files[REPORT] = render(self.config.name, stored.attrs, sections, claims)
        self.store.save(files)
        # An index of a billion starts would not fit in memory.
        indexed = max(self.plan.sweep.shape, default=0) <= 2**20
        results = open_results(self.store.results, create_default_indexes=indexed)
        return Outcome(results, summary, [RESULTS, *files], claims)

    def _claim(self, share: float) -> Grid | None:
        """The grid of the work to do, if any is left. `share` of the results' size must fit."""
        if not self.store.is_finished():
            stored = self.store.stored_grid()
            self._check_disk(share - (self._done(stored) if stored else 0))
            grid = self.store.claim(self.plan.grid)
            try:
                if not self.store.is_finished():  # another run may have finished meanwhile
                    return grid
            except ValueError:
                self.store.clear()
                raise
        self.store.clear()
        return None

    @contextlib.contextmanager
    def _alone(self, share: float) -> Iterator[Grid | None]:
        if (grid := self._claim(share)) is None:
            yield None
            return
        with self.store.alone():
            try:
                yield None if self.store.is_finished() else grid
            except (ValueError, KeyboardInterrupt):
                if not self._done(grid):  # with nothing to lose, a corrected config may come here
                    self.store.clear()
                raise
        self.store.clear()

    def _done(self, grid: Grid) -> float:
        begun = self.store.unfinished.is_dir()
        return 1 - len(self.store.missing(grid)) / grid.count if begun else 0.0

    def _check_disk(self, share: float) -> None:
        needed, free = share * self.plan.disk, self.store.free_bytes()
        if needed > free:
            reason = f"{amount(needed)} are needed on this disk, and {amount(free)} are free"
            raise OSError(errno.ENOSPC, reason, str(self.store.folder))

    def _compute(self, grid: Grid, shard: Shard, watch: Watcher) -> None:
        todo, simulator = (
            shard.own(self.store.missing(grid)),
            Simulator(self.config, self.plan.sweep, grid),
        )
        total = sum(map(grid.cells, shard.own(range(grid.count))))
        done, attrs = total - sum(map(grid.cells, todo)), environment()
        watch(done, total)
        for index in todo:
            path = self.store.chunk(grid, index)
            if not path.exists() and not self.store.results.exists():
                with self.config.settings.arithmetic():
                    save_chunk(path, simulator.chunk(index).assign_attrs(attrs))
            done += grid.cells(index)
            watch(done, total)

    def _join(self, grid: Grid, chunks: list[Path]) -> None:
        with committing(self.store.results, self.store.unfinished / RESULTS) as draft:
            write_results(draft, self.config, self.plan.sweep, grid, chunks)
