"""Splitting a text file into cells."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from mirrorjax.io._numbers import Cell, is_number
from mirrorjax.io._text import read_text

_SEPARATORS = (",", ";", "\t", "|", " ")
_SAMPLED_ROWS = 50
_MOST_BYTES = 32_000_000
_MOST_CELLS = 2**20  # 1,000 by 1,000, with room for labels


def read_cells(path: Path) -> tuple[list[list[Cell]], str]:
    """The rows that are not empty, without their trailing empty cells, and the separator."""
    text = read_text(path, _MOST_BYTES, "Save the payoffs as .npy.")
    if declared := re.match(r"sep=(.)\n", text):  # Excel's hint
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = max(_SEPARATORS, key=lambda separator: _fit(text, separator))
    try:
        rows = list(_split(text, separator))
    except csv.Error as error:
        raise ValueError(f"the file is not a table ({error}). Check its quotes.") from None
    cells = [[Cell(line, i + 1, field) for i, field in enumerate(row)] for line, row in rows]
    return cells, separator


def _split(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    count = 0
    for fields in reader:
        row = [field.strip() for field in fields]
        while row and not row[-1]:
            row.pop()
        if (count := count + len(row)) > _MOST_CELLS:
            raise ValueError(
                f"at most {_MOST_CELLS:,} cells are read as text. Save the payoffs as .npy."
            )
        if row:
            yield reader.line_num, row


def _fit(text: str, separator: str) -> int:
    """How many characters become numbers: `1,5;2,5` fits a semicolon better than a comma."""
    try:
        rows = [row for _, row in itertools.islice(_split(text, separator), _SAMPLED_ROWS)]
    except csv.Error:
        return 0
    return sum(len(x) for row in rows if len(row) > 1 for x in row[:1000] if is_number(x))
