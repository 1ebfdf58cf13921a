"""Reading a game from a file."""

import os
from pathlib import Path
from typing import get_args

from mirrorjax.games import AbstractGame
from mirrorjax.io._nfg import read_nfg
from mirrorjax.io._npy import read_npy
from mirrorjax.io._pairs import Content
from mirrorjax.io._table import read_table
from mirrorjax.io._text import blaming

_TABLES = (".csv", ".tsv", ".txt")
_READERS = {".npy": read_npy, ".nfg": read_nfg}


def read_game(path: str | os.PathLike[str], *, cells: Content | None = None) -> AbstractGame:
    """The game in a Gambit `.nfg` file, or in a `.csv`, `.tsv`, `.txt` or `.npy` table.

    A table is read as spreadsheets save it, in UTF-8. Its cells hold both players' payoffs, as in
    `(3, 0)`, or the row player's payoffs in a zero-sum game. An `.nfg` file may hold up to 4
    million payoffs, a table up to 1,048,576 cells, and `.npy` up to 25 million payoffs.

    >>> import pathlib, tempfile, mirrorjax as mj
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "dilemma.txt")
    ...     _ = path.write_text("quiet  3,3  0,5\\nconfess  5,0  1,1")
    ...     game = mj.io.read_game(path, cells="pairs")
    >>> print(game.payoffs([0.5, 0.5, 0, 1]))
    [0.5 3. ]

    Args:
        path: The file. Its suffix gives its format.
        cells: Whether the cells of a text table are "pairs" or single "numbers". It is needed only
            if every cell could be either, as `3,3` could.

    Returns:
        The game, with the names of players and actions that the file gives.

    Raises:
        ValueError: The content is wrong or ambiguous. The message names the place and the fix.
        OSError: The file cannot be opened.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if cells not in (None, *get_args(Content)):
        raise ValueError(f'`cells` must be "pairs" or "numbers", not {cells!r:.60}.')
    with blaming(path):
        if suffix in _TABLES:
            return read_table(path, cells)
        if suffix not in _READERS:
            known = ", ".join([*_TABLES, *_READERS])
            raise ValueError(f"games are read from {known}. Save it as one.")
        if cells is not None:
            raise ValueError(f"`cells` is only for {', '.join(_TABLES)} tables. Leave it out.")
        return _READERS[suffix](path)
