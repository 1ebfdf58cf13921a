"""Compare random calls of flow and play with a slow reference.

Exits 1 if any disagrees, and prints it as a script.
"""

import argparse
import os
import sys
from collections import Counter

from audit.drawing import draw
from audit.judging import AGREED, FAILED, Verdict
from audit.workers import audit_all


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m audit", description=__doc__)
    parser.add_argument("--draws", type=int, default=100, help="how many")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the number of the first draw")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes")
    parser.add_argument("--patience", type=float, default=180, help="seconds until a draw fails")
    parser.add_argument("--verbose", action="store_true", help="also list the draws that agree")
    options = parser.parse_args(arguments)
    if min(options.draws, options.jobs) < 1 or min(options.seed, options.first) < 0:
        parser.error("--draws and --jobs must be positive, and --seed and --first not negative")
    indices = range(options.first, options.first + options.draws)
    counts: Counter[str] = Counter()
    for index, verdict in audit_all(options.seed, indices, options.jobs, options.patience):
        counts[verdict.outcome] += 1
        if options.verbose or verdict.outcome != AGREED:
            print(report(options.seed, index, verdict), flush=True)
    print(f"{options.draws} draws:", ", ".join(f"{n} {name}" for name, n in counts.most_common()))
    return 1 if counts[FAILED] else 0


def report(seed: int, index: int, verdict: Verdict) -> str:
    call = draw(seed, index)
    heading = f"draw {index} ({call}): {verdict.outcome}"
    if verdict.outcome != FAILED:
        return f"{heading}. {verdict.detail}"
    again = f"python -m audit --seed {seed} --first {index} --draws 1"
    return f"{heading}\n{verdict.detail}\nTo run it alone: {again}\n\n{call.script()}"


if __name__ == "__main__":
    sys.exit(main())
