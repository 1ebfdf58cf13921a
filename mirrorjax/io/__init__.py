"""Other people's files."""

from mirrorjax.io._games import read_game
from mirrorjax.io._nfg import write_nfg
from mirrorjax.io._tntp import read_tntp

__all__ = ["read_game", "read_tntp", "write_nfg"]
