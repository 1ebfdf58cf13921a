"""Lets `from mirrorjax.rules import ...` work."""

import sys

from mirrorjax.dynamics import rules

sys.modules[__name__] = rules
