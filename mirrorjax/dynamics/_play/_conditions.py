"""Whether power-law schedules meet the conditions for convergence to strict equilibria."""

import dataclasses
from typing import Any

from mirrorjax.dynamics._play._api import EXACT, PLAIN
from mirrorjax.dynamics._schedules import Option, as_schedules, decay_power
from mirrorjax.dynamics.oracles._base import AbstractOracle, Decay, as_oracle
from mirrorjax.dynamics.rules._base import AbstractRule, as_rule


@dataclasses.dataclass(frozen=True)
class Conditions:
    """The conditions that fail, each with its reason. True if there are none."""

    failed: dict[str, str]

    def __bool__(self) -> bool:
        return not self.failed

    def __str__(self) -> str:
        return (
            "\n".join(f"{name}: {why}" for name, why in self.failed.items())
            or "All conditions hold."
        )


def convergence_conditions(
    step_size: Option,
    oracle: AbstractOracle | Any = EXACT,
    rule: AbstractRule = PLAIN,
    *,
    bias_power: float | None = None,
    noise_power: float | None = None,
) -> Conditions:
    """Check the sufficient conditions for local convergence to a strict equilibrium.

    With steps of order `k^-p`, bias of order `k^-b` and noise of order `k^r`, they are: (A1)
    `0 <= p <= 1`; (A2) `b > 0`; (A3) the noise has such a bound; (A4) `r < 1/2`. The exponents are
    read from numbers and `PowerLaw`s, taking the worst over players and batches. For an oracle of
    your own, give `b` as `bias_power` and `r` as `noise_power`.

    >>> import mirrorjax as mj
    >>> list(mj.convergence_conditions(0.1, mj.oracles.Bandit(mj.PowerLaw(0.1, 0.6))).failed)
    ['A4']
    """
    slowest, fastest = decay_power(as_schedules(step_size, "step_size"), "step_size")
    given = {name: x for name, x in (("bias", bias_power), ("noise", noise_power)) if x is not None}
    bias, noise = (Decay() if len(given) == 2 else as_oracle(oracle).decay(slowest))._replace(
        **given
    )
    failed = {}
    if fastest > 1:
        failed["A1"] = (
            "the step sizes have a finite sum, so play stops short. Use a power of at most 1."
        )
    elif slowest < 0:
        failed["A1"] = "the step sizes grow. Use a power of at least 0."
    if bias <= 0:
        failed["A2"] = (
            "the oracle's bias does not vanish. Let its exploration, radius or bias decay, or "
            "with a delay the step size."
        )
    elif as_rule(rule).looks_ahead and slowest <= max(noise or 0, 0):
        failed["A2"] = (
            "the rule looks a step ahead, a bias that need not vanish. Let the step size decay "
            "faster."
        )
    if noise is None:
        failed["A3"] = (
            "importance weights have no bound without exploration. Explore by a PowerLaw of "
            "power below 1/2."
        )
    elif noise >= 0.5:
        failed["A4"] = f"the noise grows like k^{noise:g}, and must grow more slowly than k^0.5."
    return Conditions(failed)
