"""Verdicts in words, for one member or a batch."""

from typing import Any

import numpy as np


def name_cases(cases: dict[str, Any], otherwise: str) -> Any:
    """For each member, the name of the first case that holds: a string, or an array of them."""
    names = np.select([np.asarray(holds) for holds in cases.values()], list(cases), otherwise)
    return names if names.ndim else str(names)


def tally(names: Any) -> str:
    """One name as it is, or how often each occurs in a batch."""
    if isinstance(names, str):
        return names
    found = zip(*np.unique(names, return_counts=True), strict=True)
    return "; ".join([", ".join(f"{n:,} {name}" for name, n in found), f"shape {names.shape}"])


def brief(values: Any) -> str:
    """Numbers on one short line."""
    return np.array2string(
        np.asarray(values),
        max_line_width=200,
        threshold=8,
        separator=", ",
        formatter={"float_kind": lambda x: f"{x + 0:.4g}", "complex_kind": _complex},
    )


def _complex(z: Any) -> str:
    real = 0 if abs(z.real) < 1e-6 * abs(z.imag) else z.real + 0
    if z.imag == 0 or np.isnan(z):
        return f"{real:.4g}"
    return f"{real:.4g}{z.imag:+.4g}j" if real else f"{z.imag:.4g}j"
