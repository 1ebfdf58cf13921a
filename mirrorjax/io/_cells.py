"""Splitting a text file into cells."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from mirrorjax.io._numbers import Cell, is_number
from mirrorjax.io._pairs import split_pair
from mirrorjax.io._text import read_text

_SEPARATORS = (",", ";", "\t", "|", " ")
_SAMPLED_ROWS = 50
_MOST_BYTES = 32_000_000
_MOST_CELLS = 2**20  # 1,000 by 1,000, with room for labels

# Inside a pair of payoffs, separators are swapped for Unicode's noncharacters while it is split.
_BRACKETED = r"[(\[][^()\[\]\"\t\n]{3,80}[)\]]"
_COMMA_AND_SPACE = r"(?<=\d), (?=[-+\u2212.\d])"
_HIDE = str.maketrans(",; ", "\ufdd0\ufdd1\ufdd2")
_SHOW = str.maketrans("\ufdd0\ufdd1\ufdd2", ",; ")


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
    lines = (_keep_pairs_whole(line, separator) for line in io.StringIO(text))
    reader, count = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for fields in reader:
        row = [(field if field.isascii() else field.translate(_SHOW)).strip() for field in fields]
        while row and not row[-1]:
            row.pop()
        if (count := count + len(row)) > _MOST_CELLS:
            raise ValueError(
                f"at most {_MOST_CELLS:,} cells are read as text. Save the payoffs as .npy."
            )
        if row:
            yield reader.line_num, row


def _keep_pairs_whole(line: str, separator: str) -> str:
    """People who type `(3, 3)` do not quote it, even between commas or spaces."""
    line = re.sub(_BRACKETED, lambda x: x[0].translate(_HIDE) if split_pair(x[0]) else x[0], line)
    return re.sub(_COMMA_AND_SPACE, ", ".translate(_HIDE), line) if separator == " " else line


def _fit(text: str, separator: str) -> int:
    """How many characters become payoffs: `1,5;2,5` fits a semicolon better than a comma."""
    try:
        rows = [row for _, row in itertools.islice(_split(text, separator), _SAMPLED_ROWS)]
    except csv.Error:
        return 0
    # Where a cell ends in a comma or a semicolon, that is the separator, and this is its padding.
    split = [row for row in rows if len(row) > 1 and not any(x.endswith((",", ";")) for x in row)]
    return sum(_payoff_length(cell) for row in split for cell in row[:1000])


def _payoff_length(cell: str) -> int:
    if is_number(cell):
        return len(cell)
    return len(",".join(split_pair(cell) or ()))
