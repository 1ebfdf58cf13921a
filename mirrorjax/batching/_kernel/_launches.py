"""Running a share of the members as brief launches, so that a run can be watched and stopped."""

import contextlib
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mirrorjax.batching._kernel._code import WARP
from mirrorjax.batching._kernel._loops import MOST_FUEL
from mirrorjax.batching._kernel._runtime import AbstractQueue, AbstractRuntime
from mirrorjax.batching._progress import bar

_SECONDS = 0.1  # of a launch; a display's watchdog allows 2
_MOST_GROWTH = 8  # of the work from one launch to the next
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
        table, interruptions, shown = addresses[-2], Launcher.interruptions, 0
        arguments = np.array([0] * 5 + [self._members, self._share_size, *addresses], np.uint64)
        with self._runtime.queue(context) as queue:
            queue.prepare(arguments, table)
            for ticks in self._launches(queue, arguments, table):
                if ticks != shown:
                    bar.advance(ticks - shown, self._members)
                    shown = ticks
                if Launcher.interruptions != interruptions:
                    raise KeyboardInterrupt

    def _launches(self, queue: AbstractQueue, arguments: np.ndarray, table: int) -> Iterator[int]:
        """Launch each wave until no thread pauses, and give the ticks so far after each launch."""
        numbers = itertools.count(1)
        for first in range(0, self._share_size, self._wave):
            threads, work = min(self._wave, self._share_size - first), self._work
            for earlier, launch in enumerate(numbers):
                fuel = math.ceil(work / max(threads, self._runtime.threads_at_once))
                arguments[:5] = first, threads, min(fuel, MOST_FUEL), launch, earlier > 0
                began = time.perf_counter()
                last_pause, ticks = queue.run(arguments, threads, table)
                change = min(_SECONDS / (time.perf_counter() - began), _MOST_GROWTH)
                yield ticks
                if last_pause != launch:
                    break
                work = min(work * change, MOST_FUEL * self._runtime.most_threads)
                if not earlier:  # later launches may have few threads left, and set no example
                    self._work = work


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
