"""The findings of an experiment in words and numbers, for the terminal and the report alike."""

import dataclasses
import math

import numpy as np
import xarray

from mirrorjax import plot

CURVES = ("distance", "lyapunov", "residual", "gap", "best_gap", "average_gap")
"""The variables with one number for each member and time."""

_HEADINGS = {"lyapunov": "V"}
_PLURALS = {"start": "starts", "seed": "seeds"}
_MOST_ROWS = 40
_FEWEST_FITTED = 3


@dataclasses.dataclass(frozen=True)
class Summary:
    """Named facts, a table with a row for each combination of swept values, and remarks."""

    facts: dict[str, str]
    caption: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def swept_entries(results: xarray.Dataset) -> list[str]:
    """The dimensions that vary an entry of the config."""
    return [str(dim) for dim in results["ok"].dims if dim not in _PLURALS]


def summarise(results: xarray.Dataset) -> Summary:
    """The summary of stored results."""
    entries, notes = swept_entries(results), results.attrs["notes"].splitlines()
    shape = [results.sizes[dim] for dim in entries]
    rows = [
        _row(results.isel(dict(zip(entries, index, strict=True))), entries)
        for index, _ in zip(np.ndindex(*shape), range(_MOST_ROWS), strict=False)
    ]
    if math.prod(shape) > _MOST_ROWS:
        notes.append(f"The table shows {_MOST_ROWS} of {math.prod(shape):,} rows; all are stored.")
    if _stays_away(results):
        notes.append(
            "Play has not come near that equilibrium. In a zero-sum game it typically cycles, and "
            "only its average converges."
        )
    if any(row.get("V", "").startswith("-") for row in rows):
        notes.append("V is never negative, so a value below zero is rounding error.")
    if "slope" in rows[0]:
        notes.append(
            "The slope is that of the median average gap on log-log axes, over the last factor of "
            "ten in time; -1 means that it falls like 1/T."
        )
    end = np.max(results["time"].values)
    caption = (
        f"At {plot.clock_name(results)} {end:.10g}: medians over the members that did not fail"
    )
    return Summary(_facts(results), caption, list(rows[0]), [list(x.values()) for x in rows], notes)


def _stays_away(results: xarray.Dataset) -> bool:
    """Whether most members end more than half as far from the equilibrium as first recorded."""
    if "distance" not in results or results.sizes.get("time", 0) < 2:
        return False
    first, last = results["distance"].values[..., 0], results["distance"].values[..., -1]
    return bool(np.mean((last > first / 2) & (last > 1e-3)) > 0.5)


def _facts(results: xarray.Dataset) -> dict[str, str]:
    ok = results["ok"]
    sizes = " \N{MULTIPLICATION SIGN} ".join(
        f"{n:,} {_PLURALS.get(str(dim), dim)}" for dim, n in ok.sizes.items()
    )
    causes, counts = np.unique(results["status"].values[~ok.values], return_counts=True)
    failures = ", ".join(f"{n:,} {cause}" for cause, n in zip(causes, counts, strict=True))
    facts = {
        "Members": f"{ok.size:,} ({sizes})" if ok.ndim > 1 else f"{ok.size:,}",
        "Failed": failures or "none",
    }
    if "equilibrium" in results and results["equilibrium"].ndim == 1:
        values = results["equilibrium"].values
        shown = ", ".join(f"{x:.8g}" for x in values[:24].round(9) + 0.0)
        facts["Equilibrium found"] = shown + (", ..." if len(values) > 24 else "")
    if "hjb_residual" in results and ok.any():
        residuals = results["hjb_residual"].values[ok.values]
        finite = residuals[np.isfinite(residuals)]
        parts = [f"{finite.max():.2e} over the recorded scores"] if finite.size else []
        if undefined := residuals.size - finite.size:
            parts.append(f"undefined for {undefined:,} members")
        facts["Largest HJB residual"] = "; ".join(parts)
    return facts


def _row(members: xarray.Dataset, entries: list[str]) -> dict[str, str]:
    ok = members["ok"].values.ravel()
    row = {name: f"{members[name].item():g}" for name in entries} | {"ok": f"{ok.sum():,}"}
    times = np.atleast_1d(members["time"].values)
    for name in (name for name in CURVES if name in members):
        values = members[name].values.reshape(len(ok), len(times))[ok]
        values = values if ok.any() else np.full((1, len(times)), np.nan)
        row[_HEADINGS.get(name, name.replace("_", " "))] = _number(np.median(values[:, -1]), ".2e")
        if name == "distance":
            row["largest distance"] = _number(values[:, -1].max(), ".2e")
        late = (times >= times[-1] / 10 * (1 - 1e-6)) & (times > 0)
        if name == "average_gap" and len(set(times[late])) >= _FEWEST_FITTED:
            row["slope"] = _number(_slope(times[late], np.median(values[:, late], axis=0)), ".2f")
    return row


def _slope(times: np.ndarray, values: np.ndarray) -> float:
    return np.polyfit(np.log(times), np.log(values), 1)[0] if (values > 0).all() else math.nan


def _number(value: float, style: str) -> str:
    return "n/a" if math.isnan(value) else format(value, style)
