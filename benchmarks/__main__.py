"""Time every workload beside its baseline.

Exits 1 if one is slower than its target, or less accurate.
"""

import argparse
import sys

import jax

from benchmarks.targets import IN_FLOAT64, WORKLOADS
from benchmarks.timing import HEADING, ROUNDS, in_new_process, measure


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="run only the workloads with one of these in their name"
    )
    parser.add_argument("--float64", action="store_true")
    options = parser.parse_args()
    jobs = [
        (name, build, target / 1.5 if options.float64 else target, options.float64)
        for name, (build, target) in WORKLOADS.items()
    ]
    jobs += [(name, *row, True) for name, row in IN_FLOAT64.items() if options.float64]
    chosen = [job for job in jobs if any(word in job[0] for word in options.words or [""])]
    if not chosen:
        parser.error(f"no such workload; there are: {'; '.join(job[0] for job in jobs)}")
    precision = "float64" if options.float64 else "float32"
    print(f"jax {jax.__version__}, {precision}, best of {ROUNDS} warm calls\n{HEADING}")
    verdicts = []
    for job in chosen:
        row = in_new_process(measure, *job)
        print(row, flush=True)
        verdicts.append(row.verdict == "met")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
