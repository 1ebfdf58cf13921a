"""The folder of an experiment. It belongs to one config, and only our own files are replaced.

Until the results are whole, finished chunks lie in `unfinished/` beside a manifest that says whose
they are. Every change is one rename, so a kill at any moment leaves a state that can be resumed.
"""

import contextlib
import dataclasses
import filecmp
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

from mirrorjax._files import committing, draft_beside, write_bytes
from mirrorjax.experiment._config import Config
from mirrorjax.experiment._grid import Grid
from mirrorjax.experiment._results import RESULTS, open_results
from mirrorjax.experiment._seal import is_sealed, seal
from mirrorjax.tuning import FIRST_REVISION, REVISION

_UNFINISHED, _MANIFEST, _LOCK = "unfinished", "manifest.json", "lock"
_WORK_IN_PROGRESS = re.compile(
    r"[0-9a-f]{16}-[\dx]+-\d+\.(npz|leg)|checkpoint\.json|tuned\.json|results\.nc|\..+\.partial"
)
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
        if (fingerprint := self._stored_attrs().get("fingerprint")) is not None:
            self._check_owner(fingerprint)
            return True
        for path in (self.folder / name for name in (RESULTS, *(() if begun else self.outputs))):
            if os.path.lexists(path):
                raise _not_ours(path)
        return False

    def stored_grid(self) -> Grid | None:
        """How the work begun here is cut into chunks, if any was begun."""
        return self._manifest()[0]

    def revision(self) -> int:
        """The revision of the dynamics that the results, or else the chunks, were computed by."""
        if self.is_finished():
            return min(int(self._stored_attrs().get("revision", FIRST_REVISION)), REVISION)
        return self._manifest()[1]

    def has_work(self) -> bool:
        """Whether anything has been computed and not yet joined."""
        return any(map(_WORK_IN_PROGRESS.fullmatch, self._unfinished_names()))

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
                if not self.has_work():
                    self._clear()
                raise
        self._clear()

    def chunk(self, grid: Grid, index: int) -> Path:
        """The file of a chunk. Its name is that of no chunk of another config or grid."""
        extents = "x".join(map(str, grid.extents)) or "1"
        return self.unfinished / f"{self.config.fingerprint[:16]}-{extents}-{index}.npz"

    def missing(self, grid: Grid) -> list[int]:
        """The chunks that are not yet committed."""
        present = self._unfinished_names()
        return [i for i in range(grid.count) if self.chunk(grid, i).name not in present]

    def free_bytes(self) -> int:
        """The room on the disk of the folder."""
        path = self.folder.absolute()
        return shutil.disk_usage(next(x for x in (path, *path.parents) if x.exists())).free

    @contextlib.contextmanager
    def adding(self, name: str) -> Iterator[Path]:
        """A draft, which becomes the file `name` unless another has taken that name meanwhile.

        Only the process that is `working` may add.
        """
        path = self.folder / name
        with committing(path, self.unfinished / name) as draft:
            yield draft
            # One with the same content is from a run that was killed just afterwards.
            if os.path.lexists(path) and not (
                path.is_file() and filecmp.cmp(path, draft, shallow=False)
            ):
                raise ValueError(
                    f"{path} exists, and is not part of this run. Move it away, and the same "
                    "command resumes."
                )

    def save(self, files: dict[str, bytes]) -> tuple[list[str], list[str]]:
        """Write figures and reports beside the results, in place of none but our own.

        Returns the names that were written, and those whose files were kept instead.
        """
        written, kept = [], []
        for name, content in files.items():
            path, fingerprint = self.folder / name, self.config.fingerprint
            if os.path.lexists(path) and not is_sealed(path, fingerprint):
                kept.append(name)
            else:
                write_bytes(path, seal(path, content, fingerprint))
                written.append(name)
        return written, kept

    def _manifest(self) -> tuple[Grid | None, int]:
        """The grid and the revision of the work begun here."""
        if not os.path.lexists(self.unfinished):
            return None, REVISION
        try:
            manifest = json.loads((self.unfinished / _MANIFEST).read_bytes())
            revision, fingerprint = manifest["format_version"], manifest["fingerprint"]
            grid = Grid(tuple(manifest["shape"]), tuple(manifest["extents"]))
        except (OSError, ValueError, KeyError, TypeError):
            raise _not_ours(self.unfinished) from None
        if revision not in range(FIRST_REVISION, REVISION + 1):
            raise ValueError(f"{self.folder} was begun by a newer mirrorjax. Upgrade to resume it.")
        self._check_owner(fingerprint)
        return grid, revision

    def _unfinished_names(self) -> set[str]:
        try:
            return set(os.listdir(self.unfinished))
        except (FileNotFoundError, NotADirectoryError):
            return set()

    def _claim(self, grid: Grid) -> None:
        draft = draft_beside(self.unfinished)
        # A release refuses a later version than its own, so none adds chunks of another meaning.
        manifest = {"format_version": REVISION, "fingerprint": self.config.fingerprint}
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
        names = self._unfinished_names() - {_MANIFEST, _LOCK}
        ours = set(filter(_WORK_IN_PROGRESS.fullmatch, names))
        with contextlib.suppress(OSError):
            if names == ours:
                self.unfinished.rename(draft_beside(self.unfinished))
            else:  # the folder stays, for what somebody else has put there
                for name in ours:
                    (self.unfinished / name).unlink()
        for path in self.folder.glob(f".{_UNFINISHED}.*.partial"):
            shutil.rmtree(path, ignore_errors=True)

    def _stored_attrs(self) -> dict[Any, Any]:
        if not self.results.is_file():
            return {}
        try:
            with open_results(self.results, create_default_indexes=False) as stored:
                return stored.attrs
        except OSError:
            return {}

    def _check_owner(self, fingerprint: str) -> None:
        if fingerprint != self.config.fingerprint:
            raise ValueError(
                f"{self.folder} holds the results of a different config or game file. {_FIX}"
            )


def _not_ours(path: Path) -> ValueError:
    return ValueError(f"{path} exists, and is not part of an earlier run. {_FIX}")
