"""Other people's files."""

from mirrorjax.io._games import read_game
from mirrorjax.io._nfg import write_nfg

__all__ = ["read_game", "write_nfg"]
