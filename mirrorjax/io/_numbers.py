"""Numbers as spreadsheets spell them."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

_PLAIN = str.maketrans({"\u2212": "-", "\u2013": "-", "\xa0": " ", "\u202f": " ", "\u2019": "'"})
_DIGITS_AND_SIGNS = re.compile(r"[\W_]*\d(?:[\W\d_]|(?<=[\d.,])[eE](?=[-+\u2212\d]))*")
_MISSING = re.compile(r"[-+]?(nan|inf(inity)?)|n/?a|null|#[a-z/0]+[!?]|#n/a", re.IGNORECASE)
# With a comma that does not group thousands, it is a pair of payoffs.
_ACCOUNTANTS_MINUS = re.compile(r"\(((?:[^,]|,(?=\d{3}\b))*)\)")


def _spelling(decimal: str, grouping: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<sign>[-+]?)(?=[{decimal}]?\d)"
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<group>[{grouping} '])\d{{3}}(?:(?P=group)\d{{3}})*)"
        rf"(?:[{decimal}](?P<fraction>\d*))?(?P<power>[eE][-+]?\d+)?(?P<percent> ?%)?"
    )


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


class Cell(NamedTuple):
    """One field of a table, and where it is, counted from 1."""

    line: int
    column: int
    text: str

    def __str__(self) -> str:
        return f"line {self.line}, column {self.column}: {self.text!r:.60}"


def is_number(text: str) -> bool:
    """Whether `text` is a number with either decimal mark."""
    return any(_value(text, mark) is not None for mark in _SPELLINGS)


def is_name(text: str) -> bool:
    """Whether `text` cannot be meant as a payoff, not even a missing or badly spelled one."""
    return bool(text) and not (_DIGITS_AND_SIGNS.fullmatch(text) or _MISSING.fullmatch(text))


def read_numbers(cells: Sequence[Cell], separator: str) -> list[float]:
    """The values of `cells`, which share one decimal mark."""
    readings = {mark: [_value(cell.text, mark) for cell in cells] for mark in _SPELLINGS}
    needs: dict[str, Cell] = {}
    doubtful = []
    for cell, point, comma in zip(cells, *readings.values(), strict=True):
        if point is None and comma is None:
            fault = "is not a finite number" if cell.text else "is empty"
            raise ValueError(f"{cell} {fault}. Write a plain number there, such as 0 or -1.5.")
        if point is None or comma is None:
            needs.setdefault("," if point is None else ".", cell)
        # Semicolons come from places where a point may group thousands.
        elif point != comma and ("," in cell.text or separator == ";"):
            doubtful.append((cell, point, comma))
    if len(needs) > 1:
        raise ValueError(
            f"{needs[',']} has a decimal comma, but {needs['.']} has a decimal point. "
            "Use one of them throughout."
        )
    if doubtful and not needs:
        cell, point, comma = doubtful[0]
        raise ValueError(
            f"{cell} could be {point:g} or {comma:g}. Remove the thousands separators or, if it is "
            "a decimal mark, add a 0 after the last digit."
        )
    return [x for x in readings[next(iter(needs), ".")] if x is not None]


def _value(text: str, decimal: str) -> float | None:
    text = text if text.isascii() else text.translate(_PLAIN)
    if owed := _ACCOUNTANTS_MINUS.fullmatch(text):
        text = f"-{owed[1]}"
    if not (match := _SPELLINGS[decimal].fullmatch(text)):
        return None
    sign, whole, group, fraction, power, percent = match.groups("")
    value = float(f"{sign}{whole.replace(group, '')}.{fraction}{power}") / (100 if percent else 1)
    return value if math.isfinite(value) else None
