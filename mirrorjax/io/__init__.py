"""Other people's files."""

from mirrorjax.io._games import read_game

__all__ = ["read_game"]
