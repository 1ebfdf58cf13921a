"""Checking every claim of the theory on one game."""

from mirrorjax.mdg._verify._claims import verify
from mirrorjax.mdg._verify._report import Report, Row, Verdict

__all__ = ["Report", "Row", "Verdict", "verify"]
