"""Running a share of the members as brief launches, so that a run can be watched and stopped."""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mirrorjax.batching._kernel._code import WARP
from mirrorjax.batching._kernel._runtime import AbstractRuntime
from mirrorjax.batching._progress import bar

_SECONDS = 0.1  # of a launch; a display's watchdog allows 2
_MOST_CHANGE = 8  # of the work from one launch to the next
_MOST_FUEL = 2**30
_MOST_SCRATCH = 2**30  # bytes


class Launcher:
    """Runs `share_size` of a job's `members`, in waves that take turns with one scratch."""

    interruptions = 0  # in this process

    def __init__(self, runtime: AbstractRuntime, members: int, share_size: int) -> None:
        self._runtime, self._members, self._share_size = runtime, members, share_size
        each = runtime.source.scratch_bytes
        most = min(max(_MOST_SCRATCH // each, WARP), runtime.most_threads)
        self._wave = WARP * math.ceil(share_size / math.ceil(share_size / most) / WARP)
        self.scratch_bytes = self._wave * each
        self._work = runtime.first_work

    def __call__(self, context: Any, outputs: Sequence[Any], *inputs: Any) -> None:
        """The callback, for the buffers that `Arguments` in `frame.cu` lists."""
        try:
            self._run(context, [self._runtime.address(x) for x in (*inputs, *outputs)])
        except KeyboardInterrupt:
            Launcher.interruptions += 1
            raise

    def _run(self, context: Any, addresses: list[int]) -> None:
        runtime, table, interruptions = self._runtime, addresses[-2], Launcher.interruptions
        arguments = np.array([0] * 5 + [self._members, self._share_size, *addresses], np.uint64)
        launch = shown = 0
        with runtime.queue(context) as queue:
            queue.prepare(arguments, table)
            for first in range(0, self._share_size, self._wave):
                threads, work, resumes = (
                    min(self._wave, self._share_size - first),
                    self._work,
                    False,
                )
                while True:
                    if Launcher.interruptions != interruptions:
                        raise KeyboardInterrupt
                    launch, began = launch + 1, time.perf_counter()
                    fuel = min(math.ceil(work / max(threads, runtime.threads_at_once)), _MOST_FUEL)
                    arguments[:5] = first, threads, fuel, launch, resumes
                    last_pause, ticks = queue.run(arguments, threads, table)
                    if ticks != shown:
                        bar.advance(ticks - shown, self._members)
                        shown = ticks
                    if last_pause != launch:
                        break
                    change = min(_SECONDS / (time.perf_counter() - began), _MOST_CHANGE)
                    work = min(work * change, _MOST_FUEL * runtime.most_threads)
                    # Later launches of a wave may have few threads left, so they set no example.
                    self._work, resumes = self._work if resumes else work, True


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Ctrl-C stops the launches and reaches the caller, whichever thread it arrives in."""
    before = Launcher.interruptions
    try:
        yield
    except KeyboardInterrupt:
        Launcher.interruptions += 1
        raise
    except Exception:  # JAX wraps what a callback raises
        if Launcher.interruptions != before:
            raise KeyboardInterrupt from None
        raise
