"""The mirror differential game."""

from mirrorjax.mdg._game import MirrorDifferentialGame

__all__ = ["MirrorDifferentialGame"]
