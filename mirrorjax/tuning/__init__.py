"""Learning mirror maps and step sizes by gradient, and keeping them in files."""

from mirrorjax.tuning._api import tune
from mirrorjax.tuning._files import load, save
from mirrorjax.tuning._result import Tuned

# For the package's own stored work, and so not in the manual.
from mirrorjax.tuning._revision import FIRST_REVISION as FIRST_REVISION
from mirrorjax.tuning._revision import REVISION as REVISION
from mirrorjax.tuning._revision import changes_since as changes_since

__all__ = ["Tuned", "load", "save", "tune"]
