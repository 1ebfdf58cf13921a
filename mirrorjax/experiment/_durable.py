"""Files that appear whole or not at all, and stay after a power cut."""

import contextlib
import io
import os
import signal
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, final


def draft_beside(path: Path) -> Path:
    """A hidden name that no other process, on any host, will use."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")


@contextlib.contextmanager
def committing(path: Path, draft: Path | None = None) -> Iterator[Path]:
    """A draft to write, which becomes `path` if the block ends well."""
    draft = draft or draft_beside(path)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(error.errno, reason, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write a whole file."""
    with committing(path) as draft:
        draft.write_bytes(content)


def _sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # Windows and some network drives cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@final
class PatientFile(io.FileIO):
    """A file that keeps a failure to write, or Ctrl-C, until `check` or the end of its block.

    HDF5 cannot close a file that it failed to write, and then crashes the process.
    """

    failure: BaseException | None = None

    def __enter__(self) -> Self:
        self._handler = None
        with contextlib.suppress(ValueError):  # only the main thread gets signals
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                self._handler = signal.signal(signal.SIGINT, self._interrupt)
        return self

    def __exit__(self, *_: object) -> None:
        if self._handler is not None:
            signal.signal(signal.SIGINT, self._handler)
        self.close()
        self.check()

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and self.failure is None:
                rest = rest[super().write(rest) :]
        except OSError as failure:
            self.failure = failure
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as failure:
            self.failure = self.failure or failure
        return size or 0

    def check(self) -> None:
        """Raise the failure, if there was one."""
        if self.failure is not None:
            raise self.failure

    def _interrupt(self, *_: object) -> None:
        self.failure = KeyboardInterrupt()
