"""Time every workload beside its baseline.

Exits 1 if one is slower than its target, or less accurate.
"""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import jax

from benchmarks.targets import WORKLOADS
from benchmarks.timing import COLUMNS, ROUNDS, measure


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="run only the workloads with one of these in their name"
    )
    parser.add_argument("--float64", action="store_true")
    options = parser.parse_args()
    names = [name for name in WORKLOADS if any(word in name for word in options.words or [""])]
    if not names:
        parser.error(f"no such workload; there are: {'; '.join(WORKLOADS)}")
    print(
        f"jax {jax.__version__}, {'float64' if options.float64 else 'float32'}, best of {ROUNDS} "
        "warm calls"
    )
    headings = (
        "ours ms",
        "baseline ms",
        "ratio",
        "target",
        "error",
        "base error",
        "first s",
        "base first",
        "peak MB",
    )
    print(COLUMNS.format("workload", *headings, ""))
    verdicts = []
    for name in names:
        # A new process for each, so that a first call is really the first.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            row, met = process.submit(measure, name, options.float64).result()
        print(row, flush=True)
        verdicts.append(met)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
