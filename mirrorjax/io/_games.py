"""Reading a game from a file."""

import os
from pathlib import Path

from mirrorjax.games import AbstractGame
from mirrorjax.io._npy import read_npy
from mirrorjax.io._table import read_table

_READERS = {".csv": read_table, ".tsv": read_table, ".txt": read_table, ".npy": read_npy}


def read_game(path: str | os.PathLike[str]) -> AbstractGame:
    """The zero-sum game of the row player's payoffs in a `.csv`, `.tsv`, `.txt` or `.npy` file.

    Tables are read as spreadsheets save them, in UTF-8, and their labels become the names of the
    actions. Text may hold up to 1,048,576 cells in 32 MB, and `.npy` up to 25 million payoffs.

    Raises:
        ValueError: The content is wrong or ambiguous. The message names the place and the fix.
        OSError: The file cannot be opened.
    """
    path = Path(path)
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise ValueError(f"{path}: games are read from {', '.join(_READERS)}. Save it as one.")
    try:
        return reader(path)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
