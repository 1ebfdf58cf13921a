"""A file that HDF5 can always close."""

import contextlib
import io
import signal
from typing import Any, Self, final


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
