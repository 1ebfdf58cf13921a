"""The table of claims."""

import dataclasses
import enum
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike


class Verdict(enum.StrEnum):
    """A claim whose hypotheses fail is not checked, and does not count as passed."""

    passed = "pass"
    failed = "fail"
    not_applicable = "does not apply"


class Row(NamedTuple):
    """One claim, where it came nearest to failing. The numbers are None if unchecked."""

    claim: str
    error: float | None
    tolerance: float | None
    verdict: Verdict
    reason: str


class Evidence(NamedTuple):
    """By how much a claim is broken at each point, and how much is allowed there."""

    errors: ArrayLike
    tolerances: ArrayLike
    doubt: str = ""
    """Why these numbers cannot be trusted, if so."""


def judge(claim: str, evidence: Evidence, note: str) -> Row:
    """The row of a claim that applies. What could not be computed fails."""
    errors, tolerances = (np.ravel(x) for x in np.broadcast_arrays(*evidence[:2]))
    ratios = errors / np.where(np.isfinite(tolerances), tolerances, np.nan)
    ratios = np.where(errors == -np.inf, -np.inf, ratios)
    worst = np.argmax(ratios)  # a NaN, if there is one
    doubt = "a value could not be computed" if np.isnan(ratios[worst]) else evidence.doubt
    if ratios[worst] == -np.inf:
        note = "the larger side is infinite at every point tried"
    verdict = Verdict.passed if ratios[worst] <= 1 and not doubt else Verdict.failed
    error = float(np.maximum(errors[worst], 0))
    return Row(claim, error, float(tolerances[worst]), verdict, doubt or note)


@dataclasses.dataclass(frozen=True)
class Report:
    """The result of `MirrorDifferentialGame.verify`. `report[claim]` is that claim's row."""

    rows: tuple[Row, ...]

    @property
    def passed(self) -> bool:
        """Whether no claim that applies has failed."""
        return not self.failures

    @property
    def failures(self) -> list[str]:
        """The claims that failed."""
        return [row.claim for row in self.rows if row.verdict == Verdict.failed]

    def __bool__(self) -> bool:
        return self.passed

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, claim: str) -> Row:
        for row in self.rows:
            if row.claim == claim:
                return row
        raise KeyError(
            f"No claim is called {claim!r}. They are: {[row.claim for row in self.rows]}."
        )

    def __str__(self) -> str:
        table = [Row._fields] + [
            (claim, *("-" if x is None else f"{x:.1e}" for x in numbers), verdict, reason)
            for claim, *numbers, verdict, reason in self.rows
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
        counts = [sum(row.verdict == verdict for row in self.rows) for verdict in Verdict]
        return "\n".join([*lines, "{} passed, {} failed, {} not applicable".format(*counts)])

    __repr__ = __str__
