"""Equilibria of road networks, over all their paths."""

from mirrorjax.analysis._wardrop._api import WardropEquilibrium, wardrop

__all__ = ["WardropEquilibrium", "wardrop"]
