"""Compares what the package returned for a call with the reference."""

import traceback
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy import ndarray

from audit import chance
from audit.call import Call
from audit.reference import Ensemble, Record, Refusal

AGREED, REFUSED, FAILED = "agreed", "rightly refused", "FAILED"
PARTLY, SENSITIVE = "agreed until too sensitive", "too sensitive to judge"

_MARGIN = 8  # times the farthest copy's distance from the answer
_SENSITIVE = 0.1  # an allowance above this share of a result's size would prove little
_HUGE = 1e15  # its square nearly overflows float32
_STEP_BOUND = 4096


class Verdict(NamedTuple):
    outcome: str
    detail: str


@dataclass
class Answer:
    """The package's results, with one leading axis of members."""

    records: dict[str, ndarray]  # (members, times, size)
    ok: ndarray
    out_of_steps: ndarray
    slopes: dict[str, float]
    sizes: tuple[int, ...]


class _Comparison(NamedTuple):
    what: str
    found: Any
    expected: Any
    allowance: float

    @property
    def share(self) -> float:
        """The error over the allowance; infinite for NaN."""
        errors = np.where(self.found == self.expected, 0, abs(self.found - self.expected))
        return float(np.nan_to_num(errors.max() / (self.allowance + 1e-300), nan=np.inf))


def audit(call: Call) -> Verdict:
    refused = _refused(call)
    try:
        found = answer(call)
    except Exception as error:
        if refused and isinstance(error, ValueError):
            return Verdict(REFUSED, str(error))
        return Verdict(FAILED, "".join(traceback.format_exception(error, limit=-3)))
    return Verdict(FAILED, "the manual refuses this call") if refused else judge(call, found)


def answer(call: Call) -> Answer:
    members = call.batch or 1
    with jax.enable_x64(call.float64), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*members failed")
        runs, slopes = call.run()

        def flat(run: Any, name: str) -> ndarray:
            times = run.times.shape[-1] if call.numbers["times"].ndim else 1
            return np.asarray(run[name], float).reshape(members, times, -1)

        return Answer(
            records={name: np.hstack([flat(run, name) for run in runs]) for name in call.records},
            ok=np.reshape(np.array(runs[-1].ok), members),
            out_of_steps=np.reshape(np.array(runs[-1].status == "max_steps_reached"), members),
            slopes={mode: float(slope) for mode, slope in slopes.items()},
            sizes=runs[-1].sizes,
        )


@np.errstate(all="ignore")
def judge(call: Call, found: Answer) -> Verdict:
    try:
        members = [_Member(call, found, index) for index in call.members]
    except chance.Unfair as error:
        return Verdict(FAILED, str(error))
    comparisons = [comparison for member in members for comparison in member.comparisons]
    complete = all(member.judged == len(call.times) for member in members)
    # The manual gives no derivative to a flow that crosses a jump of the pseudogradient.
    jumped = any(any(member.run.jumped) for member in members)
    underivable = jumped and bool(found.slopes) and np.isnan([*found.slopes.values()]).all()
    if complete and found.slopes and not underivable:
        slopes = _compare_slopes(call, found.slopes, members)
        comparisons, complete = comparisons + slopes, bool(slopes)

    if wrong := [comparison for comparison in comparisons if comparison.share > 1]:
        what, got, expected, allowance = wrong[0]
        return Verdict(FAILED, f"{what}: got {got}, expected {expected} within {allowance:.2g}")
    for member in members:
        if not member.status_fits:
            return Verdict(FAILED, f"the status of member {member.index} does not fit its records")
    if any(member.excused for member in members):
        return Verdict(REFUSED, f"It may need more than {_STEP_BOUND} steps.")
    if underivable:
        return Verdict(REFUSED, "Its values agree, and it crosses a jump.")
    if not any(call.times[: member.judged].any() for member in members):
        return Verdict(SENSITIVE, "")
    worst = max(comparisons, key=lambda comparison: comparison.share)
    detail = f"At most {worst.share:.0%} of the allowance, in {worst.what}."
    return Verdict(AGREED if complete else PARTLY, detail)


def _refused(call: Call) -> bool:
    """Whether the reference refuses the call, which it does before it asks for a random draw."""

    def stop(*_: Any) -> None:
        raise InterruptedError

    try:
        if call.verb == "play":
            call.reference(0, Ensemble(True, False), stop)
    except (Refusal, InterruptedError) as error:
        return isinstance(error, Refusal)
    return False


class _Member:
    """One member's records beside the reference's, until that is too sensitive or blows up."""

    def __init__(self, call: Call, found: Answer, index: int) -> None:
        self.index, self.ends = index, np.cumsum(found.sizes)[:-1]
        records = {name: values[index] for name, values in found.records.items()}
        actions = records.pop("actions", None)
        self.ensemble = Ensemble(call.float64, bool(call.directions))
        self.run = call.reference(
            index, self.ensemble, chance.replay(call, index, found.sizes, actions)
        )
        if self.run.shifted and "scores" in records:
            parts = np.split(records["scores"], self.ends, axis=1)
            records["scores"] = np.hstack([own - own.max(1, keepdims=True) for own in parts])
        if "first" in records:
            records["first"] = np.minimum(records["first"], call.times[:, None])

        failed = np.isnan(records["strategies"]).any(axis=1)
        bounded = bool(call.directions) and max(self.run.steps, default=0) > _STEP_BOUND
        self.excused = bounded and found.out_of_steps[index]
        self.judged, self.comparisons = 0, []  # how many of the recorded times
        for step, expected in enumerate(self.run.records):
            allowances = {name: self.allowance(expected[name]) for name in ["scores", *records]}
            if np.isnan([*allowances.values()]).any() or (self.excused and failed[step]):
                break
            self.judged += 1
            for name, values in records.items():
                what = f"{name} of member {index} at {call.times[step]}"
                right = expected[name].value[0]
                self.comparisons.append(_Comparison(what, values[step], right, allowances[name]))
        complete = self.judged == len(call.times)
        self.status_fits = not failed.any() if found.ok[index] else not complete
        if actions is not None:
            self.check_actions(actions[: min(self.judged, call.times[-1] + 1)])

    def allowance(self, record: Record) -> float:
        copies = self.ensemble.copies(record.value)
        finite = np.where(np.isinf(copies) & (copies == copies[0]), 0, copies)
        size = abs(finite[0]).max() + np.max(record.magnitude)
        return _allowance(finite, size, self.ensemble.epsilon)

    def check_actions(self, actions: ndarray) -> None:
        played = [records["played"].value[0] for records in self.run.records[: len(actions)]]
        if played and all(comparison.share <= 1 for comparison in self.comparisons):
            chance.check_actions(actions.astype(int), np.split(np.array(played), self.ends, axis=1))


def _compare_slopes(
    call: Call, slopes: dict[str, float], members: list[_Member]
) -> list[_Comparison]:
    """Each mode against the reference and the other; nothing if the derivative is too sensitive."""
    ensemble, copies, size = members[0].ensemble, np.zeros(1), 0.0
    for member in members:
        record = member.run.records[-1][call.records[0]]
        _, slope = ensemble.split(record.value)
        copies = copies + slope @ call.weights(slope.shape[-1])
        size += abs(slope[0]).max() + np.max(record.magnitude)
    allowance = _allowance(copies, size, ensemble.epsilon)
    pairs = {mode: (slope, copies[0]) for mode, slope in slopes.items()}
    if len(slopes) == 2:
        pairs["grad against jacfwd"] = slopes["grad"], slopes["jacfwd"]
    along = " and ".join(call.directions)
    found = [_Comparison(f"{what} in {along}", *pair, allowance) for what, pair in pairs.items()]
    return [] if np.isnan(allowance) else found


def _allowance(copies: ndarray, size: float, epsilon: float) -> float:
    """How far a right result may be from the first copy; NaN if that is too far to tell."""
    allowance = _MARGIN * (abs(copies - copies[0]).max() + epsilon * size)
    return allowance if allowance <= _SENSITIVE * size < _HUGE else np.nan
