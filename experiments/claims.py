"""A statement, and the measurement that decides it."""

from typing import NamedTuple, SupportsFloat


class Claim(NamedTuple):
    """A claim holds only if its measurement is as required, so NaN never does."""

    statement: str
    measured: float
    required: str
    holds: bool

    def __str__(self) -> str:
        verdict = "pass" if self.holds else "FAIL"
        numbers = f"measured {self.measured:.4g}, required {self.required}"
        return f"  {verdict}  {self.statement}\n        {numbers}"


def at_most(statement: str, measured: SupportsFloat, most: float) -> Claim:
    """The claim that `measured <= most`."""
    return Claim(statement, float(measured), f"at most {most:g}", float(measured) <= most)


def at_least(statement: str, measured: SupportsFloat, least: float) -> Claim:
    """The claim that `measured >= least`."""
    return Claim(statement, float(measured), f"at least {least:g}", float(measured) >= least)


def near(statement: str, measured: SupportsFloat, target: SupportsFloat, within: float) -> Claim:
    """The claim that `measured` is `target`, to an absolute tolerance."""
    holds = abs(float(measured) - float(target)) <= within
    return Claim(statement, float(measured), f"{float(target):.4g} +- {within:.2g}", bool(holds))
