"""Learning mirror maps and step sizes by gradient, and keeping them in files."""

from mirrorjax.tuning._api import tune
from mirrorjax.tuning._files import load, save
from mirrorjax.tuning._result import Tuned

__all__ = ["Tuned", "load", "save", "tune"]
