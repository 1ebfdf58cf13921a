"""Finding the payoffs and their labels among a spreadsheet's cells."""

import re
import unicodedata
from pathlib import Path

import numpy as np

from mirrorjax.games import AbstractGame, normal_form, zero_sum
from mirrorjax.io._cells import read_cells
from mirrorjax.io._numbers import Cell, is_name, read_numbers
from mirrorjax.io._pairs import Content, holds_pairs, split_pairs

Row = list[Cell]

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


def read_table(path: Path, content: Content | None) -> AbstractGame:
    """The game of a table of both players' payoffs, or the zero-sum one of the row player's."""
    rows, separator = read_cells(path)
    above, body = _find_body([row for row in rows if not _is_comment(row)])
    header, body = _align(above, body)
    if header is None and _opens_with_labels(body):
        header, *body = body
    row_names = None
    if _has_row_labels(header, body):
        row_names, body = _names([row[0] for row in body]), [row[1:] for row in body]
    width = len(body[0])
    column_names = None if header is None else _names(header[-width:])
    actions = [row_names, column_names] if row_names or column_names else None
    cells = [cell for row in body for cell in row]
    if content == "pairs" or (content is None and holds_pairs(cells)):
        # A comma between payoffs leaves the point as the decimal mark, whatever the separator.
        marked = ";" if any(";" in cell.text for cell in cells) else ","
        payoffs = np.reshape(read_numbers(split_pairs(cells), marked), (-1, width, 2))
        return normal_form(payoffs[..., 0], payoffs[..., 1], actions=actions)
    return zero_sum(np.reshape(read_numbers(cells, separator), (-1, width)), actions=actions)


def _filled(row: Row) -> Row:
    return [cell for cell in row if cell.text]


def _is_text(row: Row) -> bool:
    return all(is_name(cell.text) for cell in row if cell.text)


def _is_comment(row: Row) -> bool:
    return row[0].text.startswith("# ")


def _counts(cells: Row) -> bool:
    """Whether the cells read 0, 1, 2, ... or 1, 2, 3, ..., as numbered labels do."""
    texts = [cell.text for cell in cells]
    return any(texts == [str(i + first) for i in range(len(texts))] for first in (0, 1))


def _find_body(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """The rows of text above the numbers, and the rows of numbers. Notes below are dropped."""
    numeric = [i for i, row in enumerate(rows) if not _is_text(row)]
    if not numeric:
        raise ValueError(
            "no numbers were found. Give one payoff in each cell, separated by commas, semicolons "
            "or tabs, in UTF-8."
        )
    first, end = numeric[0], numeric[-1] + 1
    # Text that touches the table could be a row whose payoffs are missing.
    if end < len(rows) and (note := _filled(rows[end])[0]).line == rows[end - 1][0].line + 1:
        raise ValueError(
            f"{note} begins a row with no numbers. Fill it in or, if it is a note, leave an empty "
            "row above it."
        )
    return rows[:first], rows[first:end]


def _align(above: list[Row], body: list[Row]) -> tuple[Row | None, list[Row]]:
    """The header, if any, and the body, as rows of one length without the empty columns."""
    used = sorted({cell.column for row in body for cell in row if cell.text})
    longest = max(body, key=len)
    for row in body:
        if len(row) < len(longest):
            raise ValueError(
                f"line {row[0].line} ends at column {len(row)} with {row[-1].text!r:.60}, but line "
                f"{longest[0].line} has {len(longest)} columns. Fill in every payoff, and remove "
                "what is not part of the table."
            )
    header = _header(above, used, body[0][0].line)
    return header, [[row[column - 1] for column in used] for row in body]


def _header(above: list[Row], used: list[int], first_line: int) -> Row | None:
    """The last row of text that is more than a title, with a cell for each used column."""
    after_first, before_last = used[1:], used[:-1]
    for row in reversed(above):
        names = _filled(row)
        columns = [cell.column for cell in names]
        if len(names) == 1 and (len(used) == 1 or columns != after_first):
            continue
        if columns == used:
            header = names
        elif columns in (after_first, before_last):  # R leaves out the corner, with its separator
            header = [Cell(names[0].line, used[0], ""), *names]
        elif names[0].line + 1 == first_line:
            raise ValueError(
                f"{names[0]} begins {len(names)} labels, which do not match the {len(used)} "
                "columns below. Give each column one label or, if it is a title, leave an empty "
                "row below it."
            )
        else:
            continue
        if row is not above[-1]:
            if above[-1][0].line > row[0].line + 1 or first_line > above[-1][0].line + 1:
                return None  # set apart by an empty row, these are titles
            raise ValueError(
                f"{_filled(above[-1])[0]} stands between the labels and the payoffs. Fill in that "
                "row, or remove it."
            )
        return header
    return None


def _opens_with_labels(body: list[Row]) -> bool:
    """Whether a first row that holds numbers is a header, which only its corner can show."""
    (corner, *top), side = body[0], [row[0] for row in body[1:]]
    if not top or not side:
        return False
    named_side = all(is_name(cell.text) for cell in side)
    if not corner.text:
        return named_side or (_counts(top) and _counts(side))
    return is_name(corner.text) and _counts(top) and _counts(side)


def _has_row_labels(header: Row | None, body: list[Row]) -> bool:
    side = [row[0] for row in body]
    if len(body[0]) == 1:
        return False
    if all(is_name(cell.text) for cell in side):
        return True
    if header is None:
        return False
    if not header[0].text:
        if header[1].column != header[0].column or _counts(side):
            return True
        raise ValueError(
            f"{header[1]} begins one label too few for the columns below. Add the missing label "
            "or, if the first column holds labels, put an empty cell above it."
        )
    if not is_name(header[1].text):
        return True
    if len(side) > 2 and _counts(side):
        raise ValueError(
            f"{header[0]} heads a column that counts {side[0].text}, {side[1].text}, ..., which "
            f"could be labels or payoffs. For labels, empty that cell; for payoffs, write "
            f"{side[0].text}.0 below it."
        )
    return False


def _names(cells: Row) -> list[str]:
    seen = set()
    for cell in cells:
        if cell.text.lower() in _SUMMARIES:
            raise ValueError(
                f"{cell} looks like a summary of the payoffs. Remove it or, if it is an action, "
                "rename it."
            )
        if not cell.text or cell.text in seen:
            raise ValueError(f"{cell} is an empty or repeated label. Give each action its own.")
        seen.add(cell.text)
    # Line breaks and control codes would spoil figures and stored results.
    return [unicodedata.normalize("NFC", _CONTROLS.sub(" ", cell.text)).strip() for cell in cells]
