"""Mirror play in continuous time."""

from mirrorjax.dynamics._flow._api import flow

__all__ = ["flow"]
