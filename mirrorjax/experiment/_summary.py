"""The findings of an experiment in words and numbers, for the terminal and the report alike."""

import collections
import dataclasses
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import xarray

from mirrorjax import plot
from mirrorjax.experiment._reading import blocks, sample, swept_entries
from mirrorjax.experiment._sweep import REPEATS
from mirrorjax.experiment._toml import as_toml

CURVES = ("distance", "lyapunov", "residual", "gap", "best_gap", "average_gap")
"""The variables with one number for each member and time."""

_HEADINGS = {"lyapunov": "V"}
_MOST_ROWS = 40
_MOST_COORDINATES = 24
_FEWEST_FITTED = 3
_NEAR = 1e-3


class Finding(NamedTuple):
    """One sentence, with whether it is good news, or None if it is neither good nor bad."""

    good: bool | None
    text: str


@dataclasses.dataclass(frozen=True)
class Summary:
    """Named facts, a table, remarks on it, and the verdicts that head a report."""

    facts: dict[str, str]
    caption: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    findings: list[Finding] = dataclasses.field(default_factory=list)
    all_failed: bool = False


def amount(count: float) -> str:
    """A number of bytes, in words."""
    power = min(int(math.log10(max(count, 1) * 1.0005)) // 3, 5)
    return f"{count / 1000**power:.3g} {['bytes', 'kB', 'MB', 'GB', 'TB', 'PB'][power]}"


def summarise(results: xarray.Dataset) -> Summary:
    """The summary of stored results, with a row for each combination of swept values."""
    entries, notes = swept_entries(results), results.attrs["notes"].splitlines()
    shape = [results.sizes[dim] for dim in entries]
    places = itertools.islice(itertools.product(*map(range, shape)), _MOST_ROWS)
    parts = [results.isel(dict(zip(entries, place, strict=True))) for place in places]
    rows = [_row(part, entries) for part in parts]
    if math.prod(shape) > _MOST_ROWS:
        notes.append(f"The table shows {_MOST_ROWS} of {math.prod(shape):,} rows; all are stored.")
    first = sample(parts[0]["ok"], times=results["time"].size).size
    if first < parts[0]["ok"].size:
        notes.append(f"Each median is that of the row's first {first:,} members.")
    near, away = _approach(results)
    if away > 0.5:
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
    end = f"{plot.clock_name(results)} {np.max(results['time'].values):.10g}"
    failures, members = _failures(results), results["ok"].size
    findings = [_survival(failures.total(), members)]
    if not math.isnan(near):
        text = f"At {end}, {_share(near)} of the members are within {_NEAR:g} of the equilibrium."
        findings.append(Finding(True if near == 1 else None, text))
    return Summary(
        _facts(results, failures),
        f"At {end}: medians over the members that did not fail",
        list(rows[0]),
        [list(row.values()) for row in rows],
        notes,
        findings,
        all_failed=failures.total() == members,
    )


def _share(fraction: float) -> str:
    if fraction in (0, 1):
        return "all" if fraction else "none"
    return f"{np.clip(fraction, 0.001, 0.999):.1%}"


def _survival(failed: int, members: int) -> Finding:
    if failed:
        return Finding(False, f"{failed:,} of {members:,} members failed; `status` says why.")
    return Finding(True, "No member failed.")


def _approach(results: xarray.Dataset) -> tuple[float, float]:
    """The shares of members that end near the equilibrium, and over half as far as they began."""
    if "distance" not in results:
        return math.nan, math.nan
    distance, near, away = results["distance"].variable, 0, 0
    ends = [distance.isel(time=i, missing_dims="ignore") for i in (0, -1)]
    for first, last in (map(np.asarray, pair) for pair in blocks(*ends)):
        near += np.sum(last <= _NEAR)
        away += np.sum((last > first / 2) & (last > _NEAR)) * (results["time"].size > 1)
    return float(near / ends[0].size), float(away / ends[0].size)


def _failures(results: xarray.Dataset) -> collections.Counter[str]:
    failures = collections.Counter()
    for ok, status in blocks(results["ok"].variable, results["status"].variable):
        if (failed := ~ok.values).any():
            failures.update(np.asarray(status)[failed].tolist())
    return failures


def _facts(results: xarray.Dataset, failures: collections.Counter[str]) -> dict[str, str]:
    ok = results["ok"]
    sizes = " \N{MULTIPLICATION SIGN} ".join(
        f"{n:,} {REPEATS.get(str(dim), dim)}" for dim, n in ok.sizes.items()
    )
    facts = {
        "Members": f"{ok.size:,} ({sizes})" if ok.ndim > 1 else f"{ok.size:,}",
        "Failed": ", ".join(f"{n:,} {cause}" for cause, n in sorted(failures.items())) or "none",
    }
    if "equilibrium" in results and results["equilibrium"].ndim == 1:
        facts["Equilibrium found"] = _profile(results["equilibrium"])
    if "hjb_residual" in results and failures.total() < ok.size:
        largest, undefined = _largest(results["hjb_residual"].variable, ok.variable)
        parts = [] if math.isnan(largest) else [f"{largest:.2e} over the recorded scores"]
        parts += [f"undefined for {undefined:,} members"] if undefined else []
        facts["Largest HJB residual"] = "; ".join(parts)
    return facts


def _profile(profile: xarray.DataArray) -> str:
    values = profile.values.round(9) + 0.0
    if len(values) <= _MOST_COORDINATES:
        return ", ".join(f"{x:.8g}" for x in values)
    return f"{np.count_nonzero(values):,} of its {len(values):,} coordinates are not zero"


def _largest(values: xarray.Variable, ok: xarray.Variable) -> tuple[float, int]:
    """The largest finite value among the members that did not fail, and how many have none."""
    largest, undefined = math.nan, 0
    for piece, kept in blocks(values, ok):
        piece = piece.values[kept.values]
        finite = piece[np.isfinite(piece)]
        largest = np.fmax.reduce(finite, initial=largest)
        undefined += piece.size - finite.size
    return float(largest), undefined


def _row(members: xarray.Dataset, entries: list[str]) -> dict[str, str]:
    survivors = sum(int(ok.values.sum()) for [ok] in blocks(members["ok"].variable))
    row = {name: label(members[name].item()) for name in entries} | {"ok": f"{survivors:,}"}
    times = np.atleast_1d(members["time"].values)
    for name in (name for name in CURVES if name in members):
        values = sample(members[name], times=len(times)).values.reshape(-1, len(times))
        values = values[~np.isnan(values[:, -1])]  # members that failed, or have no equilibrium
        values = values if len(values) else np.full((1, len(times)), np.nan)
        row[_HEADINGS.get(name, name.replace("_", " "))] = number(np.median(values[:, -1]), ".2e")
        if name == "distance":
            last = members[name].variable.isel(time=-1, missing_dims="ignore")
            row["largest distance"] = number(_largest(last, members["ok"].variable)[0], ".2e")
        late = (times >= times[-1] / 10 * (1 - 1e-6)) & (times > 0)
        if name == "average_gap" and len(set(times[late])) >= _FEWEST_FITTED:
            row["slope"] = number(_slope(times[late], np.median(values[:, late], axis=0)), ".2f")
    return row


def label(value: Any) -> str:
    """A swept value, as the config has it."""
    if isinstance(value, str):
        return value
    return f"{value:g}" if type(value) is float else as_toml(value)


def _slope(times: np.ndarray, values: np.ndarray) -> float:
    return np.polyfit(np.log(times), np.log(values), 1)[0] if (values > 0).all() else math.nan


def number(value: float, style: str) -> str:
    """A number for a table."""
    return "n/a" if math.isnan(value) else format(value, style)
