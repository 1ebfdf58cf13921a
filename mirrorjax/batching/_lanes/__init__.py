"""The lanes: an interpreter that runs a tile of members as vectors, through XLA.

Everything that leans on how XLA's CPU compiler behaves is in this package.
"""

from mirrorjax.batching._lanes._plan import LanesPlan

__all__ = ["LanesPlan"]
