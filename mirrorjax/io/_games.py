"""Reading a game from a file."""

import os
from pathlib import Path

from mirrorjax.games import AbstractGame
from mirrorjax.io._nfg import read_nfg
from mirrorjax.io._npy import read_npy
from mirrorjax.io._table import read_table
from mirrorjax.io._text import blaming

_READERS = {
    ".csv": read_table,
    ".tsv": read_table,
    ".txt": read_table,
    ".npy": read_npy,
    ".nfg": read_nfg,
}


def read_game(path: str | os.PathLike[str]) -> AbstractGame:
    """The game in a Gambit `.nfg` file, or in a `.csv`, `.tsv`, `.txt` or `.npy` table.

    A table holds the row player's payoffs in a zero-sum game, and is read as spreadsheets save it,
    in UTF-8. Names and labels are kept. An `.nfg` file may hold up to 4 million payoffs, a table up
    to 1,048,576 cells, and `.npy` up to 25 million payoffs.

    Raises:
        ValueError: The content is wrong or ambiguous. The message names the place and the fix.
        OSError: The file cannot be opened.
    """
    path = Path(path)
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise ValueError(f"{path}: games are read from {', '.join(_READERS)}. Save it as one.")
    with blaming(path):
        return reader(path)
