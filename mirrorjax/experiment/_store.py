"""The folder of an experiment. It belongs to one config, and only our own files are replaced.

Until the results are whole, finished chunks lie in `unfinished/` beside a manifest that says whose
they are. Every change is one rename, so a kill at any moment leaves a state that can be resumed.
"""

import contextlib
import dataclasses
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from mirrorjax._files import draft_beside, write_bytes
from mirrorjax.experiment._config import Config
from mirrorjax.experiment._grid import Grid
from mirrorjax.experiment._results import FORMAT_VERSION, RESULTS, open_results

_UNFINISHED, _MANIFEST, _LOCK = "unfinished", "manifest.json", "lock"
_FIX = "Choose another folder with --out, or move it away."


@dataclasses.dataclass(frozen=True)
class Store:
    """The folder of `config`, which will also hold the files called `outputs`."""

    folder: Path
    config: Config
    outputs: Iterable[str] = ()

    @property
    def results(self) -> Path:
        """The file whose presence says that the work is done."""
        return self.folder / RESULTS

    @property
    def unfinished(self) -> Path:
        """Where work in progress is kept."""
        return self.folder / _UNFINISHED

    def is_finished(self) -> bool:
        """Whether the results are there. Raises if writing here would lose or mix anything."""
        if self.folder.exists() and not self.folder.is_dir():
            raise ValueError(f"{self.folder} is a file, not a folder. {_FIX}")
        begun = self.stored_grid() is not None
        if (fingerprint := self._stored_fingerprint()) is not None:
            self._check_owner(fingerprint)
            return True
        for path in (self.folder / name for name in (RESULTS, *(() if begun else self.outputs))):
            if os.path.lexists(path):
                raise ValueError(f"{path} exists, and is not part of an earlier run. {_FIX}")
        return False

    def stored_grid(self) -> Grid | None:
        """How the work begun here is cut into chunks, if any was begun."""
        if not os.path.lexists(self.unfinished):
            return None
        try:
            manifest = json.loads((self.unfinished / _MANIFEST).read_bytes())
            version, fingerprint = manifest["format_version"], manifest["fingerprint"]
            grid = Grid(tuple(manifest["shape"]), tuple(manifest["extents"]))
        except (OSError, ValueError, KeyError, TypeError):
            raise ValueError(
                f"{self.unfinished} exists, and is not part of an earlier run. {_FIX}"
            ) from None
        if version != FORMAT_VERSION:
            raise ValueError(f"{self.folder} was begun by a newer mirrorjax. Upgrade to resume it.")
        self._check_owner(fingerprint)
        return grid

    def begin(self, grid: Grid) -> Grid | None:
        """Begin work in chunks of `grid`, or join that already begun.

        Returns the grid to use, or None if the results are there already.
        """
        if not self.is_finished():
            if self.stored_grid() is None:
                self._claim(grid)
            grid = self.stored_grid() or grid
            try:
                if not self.is_finished():  # another run may have finished meanwhile
                    return grid
            except ValueError:
                self._clear()
                raise
        self._clear()
        return None

    @contextlib.contextmanager
    def working(self, grid: Grid) -> Iterator[Grid | None]:
        """`begin`, for the one process that is to write the results; then tidy up."""
        if (begun := self.begin(grid)) is None:
            yield None
            return
        with self._locked():
            try:
                yield None if self.is_finished() else begun
            except (ValueError, KeyboardInterrupt):
                # With nothing to lose, a corrected config may have the folder.
                if not set(os.listdir(self.unfinished)) - {_MANIFEST, _LOCK}:
                    self._clear()
                raise
        self._clear()

    def chunk(self, grid: Grid, index: int) -> Path:
        """The file of a chunk. Its name is that of no chunk of another config or grid."""
        extents = "x".join(map(str, grid.extents)) or "1"
        return self.unfinished / f"{self.config.fingerprint[:16]}-{extents}-{index}.npz"

    def missing(self, grid: Grid) -> list[int]:
        """The chunks that are not yet committed."""
        present = set(os.listdir(self.unfinished)) if self.unfinished.is_dir() else set()
        return [i for i in range(grid.count) if self.chunk(grid, i).name not in present]

    def free_bytes(self) -> int:
        """The room on the disk of the folder."""
        path = self.folder.absolute()
        return shutil.disk_usage(next(x for x in (path, *path.parents) if x.exists())).free

    def save(self, files: dict[str, bytes]) -> None:
        """Write files beside the results."""
        for name, content in files.items():
            write_bytes(self.folder / name, content)

    def _claim(self, grid: Grid) -> None:
        draft = draft_beside(self.unfinished)
        manifest = {"format_version": FORMAT_VERSION, "fingerprint": self.config.fingerprint}
        try:
            draft.mkdir(parents=True)
            write_bytes(draft / _MANIFEST, json.dumps(manifest | vars(grid)).encode())
            draft.rename(self.unfinished)
        except OSError:
            if not self.unfinished.exists():  # else another process came first
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _locked(self) -> contextlib.AbstractContextManager:
        """The system lets go of the lock if this process dies. Shards need none."""
        try:
            return filelock.FileLock(self.unfinished / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise ValueError(
                f"Another run is working in {self.folder}. Wait for it, or share the work with "
                "--shard."
            ) from None

    def _clear(self) -> None:
        """Remove the work in progress, and what a kill left of an earlier removal."""
        with contextlib.suppress(OSError):
            self.unfinished.rename(draft_beside(self.unfinished))
        for path in self.folder.glob(f".{_UNFINISHED}.*.partial"):
            shutil.rmtree(path, ignore_errors=True)

    def _stored_fingerprint(self) -> str | None:
        if not self.results.is_file():
            return None
        try:
            with open_results(self.results, create_default_indexes=False) as stored:
                return stored.attrs.get("fingerprint")
        except OSError:
            return None

    def _check_owner(self, fingerprint: str) -> None:
        if fingerprint != self.config.fingerprint:
            raise ValueError(
                f"{self.folder} holds the results of a different config or game file. {_FIX}"
            )
