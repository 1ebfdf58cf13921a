"""Lets `from mirrorjax.noise import ...` work."""

import sys

from mirrorjax.dynamics import noise

sys.modules[__name__] = noise
