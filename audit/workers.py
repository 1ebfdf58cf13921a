"""Shares families of draws between processes, and stops a draw that does not return."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby
from queue import SimpleQueue

import jax

from audit.drawing import FAMILY, draw
from audit.judging import FAILED, Verdict, audit


def audit_all(
    seed: int, indices: range, jobs: int, patience: float
) -> Iterator[tuple[int, Verdict]]:
    """The verdict on each draw, in order."""
    families = [list(family) for _, family in groupby(indices, lambda index: index // FAMILY)]
    jobs, idle = min(jobs, len(families)), SimpleQueue()
    hire = partial(multiprocessing.get_context("spawn").Pool, 1)

    def audit_family(family: list[int]) -> dict[int, Verdict]:
        worker, verdicts = idle.get(), {}
        try:
            for index in family:
                try:
                    verdicts[index] = worker.apply_async(_audit, (seed, index)).get(patience)
                except multiprocessing.TimeoutError:
                    verdicts[index] = Verdict(FAILED, f"no answer in {patience:g} seconds")
                    worker.terminate()
                    worker = hire()
        finally:
            idle.put(worker)
        return verdicts

    for _ in range(jobs):
        idle.put(hire())
    try:
        with ThreadPoolExecutor(jobs) as threads:
            for verdicts in threads.map(audit_family, families):
                yield from verdicts.items()
    finally:
        while not idle.empty():
            idle.get().terminate()


def _audit(seed: int, index: int) -> Verdict:
    if index % FAMILY == 0:
        jax.clear_caches()  # each program holds memory maps, of which a process has only so many
    return audit(draw(seed, index))
