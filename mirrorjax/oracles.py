"""Lets `from mirrorjax.oracles import ...` work."""

import sys

from mirrorjax.dynamics import oracles

sys.modules[__name__] = oracles
