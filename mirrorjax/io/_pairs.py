"""Cells that hold both players' payoffs, as in a textbook's bimatrix."""

import re
from collections.abc import Sequence
from typing import Literal

from mirrorjax.io._numbers import Cell, is_number

Content = Literal["numbers", "pairs"]
"""What each cell of a table holds."""

_LEADING_ZERO = re.compile(r"0\d")


def split_pair(text: str) -> tuple[str, str] | None:
    """The two numbers of `(3, 3)`, `[3; 3]`, `3, 3` or `3,3`; None for any other text."""
    if text[:1] + text[-1:] in ("()", "[]"):
        text = text[1:-1]
    mark = next((mark for mark in (";", ", ", ",") if mark in text), None)
    if mark is None or text.count(mark) > 1:
        return None
    first, second = (part.strip() for part in text.split(mark))
    # In `0,05` and `1,5%`, the comma can only be a decimal mark.
    if _LEADING_ZERO.match(second) or first.endswith("%") != second.endswith("%"):
        return None
    return (first, second) if is_number(first) and is_number(second) else None


def holds_pairs(cells: Sequence[Cell]) -> bool:
    """Whether the cells are meant as pairs. Raises if they could as well be single numbers."""
    if any(split_pair(cell.text) and not is_number(cell.text) for cell in cells):
        return True
    if not all(split_pair(cell.text) for cell in cells):
        return False
    raise ValueError(
        f"{cells[0]} could be two players' payoffs or one number with a decimal comma "
        "(or thousands), and so could every cell. "
        'Choose with `cells="pairs"` or `cells="numbers"`, in `read_game` '
        "or beside `file` in a config; for `mirrorjax solve`, `--cells pairs` or `--cells numbers`."
    )


def split_pairs(cells: Sequence[Cell]) -> list[Cell]:
    """Two cells for each: the row player's payoff, then the column player's."""
    halves = []
    for cell in cells:
        if (pair := split_pair(cell.text)) is None:
            raise ValueError(
                f"{cell} is not a pair of payoffs. Write both players' payoffs in every cell, as "
                "in (3, -1), or one number in every cell."
            )
        halves += [cell._replace(text=text) for text in pair]
    return halves
