"""Each claim of the theory: what it assumes, and what would refute it."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from mirrorjax._arrays import Numbers, as_count, as_float, is_traced, require_positive
from mirrorjax._functions import as_function
from mirrorjax.batching import member_keys
from mirrorjax.domains import AbstractUnconstrained, as_profile
from mirrorjax.mdg._bounds import Bound, Sample, mean_and_error
from mirrorjax.mdg._game import MirrorDifferentialGame
from mirrorjax.mdg._member import Policy, Value
from mirrorjax.mdg._verify._report import Evidence, Report, Row, Verdict, judge
from mirrorjax.mdg._verify._study import Study

_STANDARD_ERRORS = 4
_MOST_BIAS = 0.05  # relative; a larger effect of the step would hide a real failure
_COARSE = "the mean depends on the step; lower `dt`"
_REFINEMENTS = 3  # of the default step

# Hypotheses: each gives the reason why it fails, if it does.


def _finite(study: Study) -> str | None:
    infinite = np.isinf(np.asarray(study.slopes.size)).all()
    return "V is infinite: the regularizer is infinite at the equilibrium" if infinite else None


def _convex(study: Study) -> str | None:
    if not study.has_costs:
        return "the game has a pseudogradient but no costs"
    return None if study.convex else "a cost is not convex in the player's own strategy"


def _nash(study: Study) -> str | None:
    found = _equilibrium(study)
    return (
        None
        if np.asarray(found.errors) <= np.asarray(found.tolerances)
        else "`equilibrium` is not one"
    )


def _monotone(study: Study) -> str | None:
    return None if study.modulus.monotone else "the game is not monotone"


def _strongly_monotone(study: Study) -> str | None:
    if study.given_mu is None and not study.modulus.exact:
        return f"mu is not known; a search found mu <= {study.mu:.3g}. Give `mu` to check one"
    return None if study.mu > 0 else "the game is not strongly monotone for this map"


def _legendre(study: Study) -> str | None:
    return None if study.legendre else "a map reaches the boundary, where V outgrows the divergence"


def _noisy(study: Study) -> str | None:
    return None if study.noisy else "there is no noise"


def _martingale(study: Study) -> str | None:
    # Hessian noise is defined only on Reals and under steep maps.
    if all(isinstance(block, AbstractUnconstrained) for block in study.mdg.game.space.blocks):
        return None
    return "under a steep map the value is only an upper bound, and a deviation can cost less"


def _steep(study: Study) -> str | None:
    return None if _martingale(study) else "no map is steep, so the equality above is checked"


# Checks


def _equilibrium(study: Study) -> Evidence:
    game, point = study.mdg.game, study.mdg.equilibrium
    size = 1 + np.linalg.norm(point) + np.linalg.norm(game.pseudogradient(point))
    return Evidence(float(game.residual(point)), study.tolerance * size)


def _at_states(study: Study, errors: np.ndarray) -> Evidence:
    return Evidence(errors, study.tolerance * (study.slopes.size[:, None] + study.costs.size))


def _bellman(study: Study, noise: bool) -> Evidence:
    return _at_states(study, np.maximum(abs(study.residuals(noise)), abs(study.slopes.terminal)))


def _stability(study: Study) -> Evidence:
    return Evidence(study.slopes.growth, study.tolerance * study.slopes.size)


def _surplus(study: Study, sample: Sample) -> Evidence:
    """`J_i - W_i(x0)` at each time."""
    values = study.start_values(study.mdg.horizon)[:, None, None]
    size = 1 + abs(values) + np.asarray(sample.paths.terminal)
    return Evidence(np.asarray(sample.paths.cost) - values, study.path_tolerance * size)


def _least_cost(study: Study) -> Evidence:
    surplus = _surplus(study, study.deviated)
    return surplus._replace(errors=np.negative(surplus.errors))


def _attained_cost(study: Study) -> Evidence:
    surplus = _surplus(study, study.played)
    return surplus._replace(errors=np.abs(surplus.errors))


def _below(study: Study, found: Bound) -> Evidence:
    measured, bound, _ = map(np.asarray, found)
    size = np.median(study.slopes.size) + abs(bound)
    return Evidence(measured - bound, study.path_tolerance * size)


def _on_average(study: Study, measure: Callable[[Sample], Bound], equal: bool = False) -> Evidence:
    """Allow for sampling, and for the step's bias, which doubling the step shows."""
    fine, coarse = jax.device_get([measure(sample) for sample in study.noisy_samples])
    bias = abs(fine.measured - coarse.measured)
    chance = _STANDARD_ERRORS * np.hypot(fine.standard_error, coarse.standard_error)
    coarse_step = np.any(bias > chance + _MOST_BIAS * (abs(fine.bound) + abs(fine.measured)))
    errors, rounding, _ = _below(study, fine)
    return Evidence(
        np.abs(errors) if equal else errors,
        _STANDARD_ERRORS * fine.standard_error + bias + rounding,
        _COARSE if coarse_step else "",
    )


def _expected_cost(study: Study, equal: bool) -> Evidence:
    value = study.start_values(0 * study.mdg.horizon)[0]

    def measure(sample: Sample) -> Bound:
        mean, error = mean_and_error(sample.paths.cost[0, :, -1], 0)
        return Bound(mean, jnp.asarray(value), error)

    return _on_average(study, measure, equal)


class _Claim(NamedTuple):
    name: str
    hypotheses: list[Callable[[Study], str | None]]
    check: Callable[[Study], Evidence]


_COSTS = [_finite, _convex]
_DECAY = [_finite, _nash, _monotone, _strongly_monotone, _legendre]
_CLAIMS = [
    _Claim("Equilibrium", [], _equilibrium),
    _Claim("Lemma 1: inequality", _COSTS, lambda s: _at_states(s, -s.costs.deviated)),
    _Claim("Lemma 1: equality", _COSTS, lambda s: _at_states(s, abs(s.costs.played))),
    _Claim("Proposition 1: HJB equation", _COSTS, lambda s: _bellman(s, noise=False)),
    _Claim("Theorem 1: least cost", _COSTS, _least_cost),
    _Claim("Theorem 1: cost of mirror play", _COSTS, _attained_cost),
    _Claim("Theorem 1: costate", _COSTS, lambda s: Evidence(s.costs.costate, s.tolerance)),
    _Claim("Theorem 1: stability", [_finite, _nash, _monotone], _stability),
    _Claim(
        "Theorem 2: time average",
        [_finite, _monotone],
        lambda s: _below(s, s.played.time_average(s.comparisons)),
    ),
    _Claim("Theorem 2: decay", _DECAY, lambda s: _below(s, s.played.decay(s.mu))),
    _Claim("Proposition 2: HJB equation", [_noisy, *_COSTS], lambda s: _bellman(s, noise=True)),
    _Claim(
        "Theorem 3: expected cost",
        [_noisy, *_COSTS, _martingale],
        lambda s: _expected_cost(s, equal=True),
    ),
    _Claim(
        "Theorem 3: upper bound",
        [_noisy, *_COSTS, _steep],
        lambda s: _expected_cost(s, equal=False),
    ),
    _Claim(
        "Proposition 3: time average",
        [_noisy, _finite, _monotone],
        lambda s: _on_average(s, lambda sample: sample.time_average(s.comparisons)),
    ),
    _Claim(
        "Proposition 3: decay",
        [_noisy, *_DECAY],
        lambda s: _on_average(s, lambda sample: sample.decay(s.mu)),
    ),
]


def verify(
    mdg: MirrorDifferentialGame,
    key: PRNGKeyArray,
    starts: Numbers | None,
    value: Value | None,
    policy: Policy | None,
    mu: float | None,
    states: int,
    paths: int,
    dt: float | None,
) -> Report:
    """See `MirrorDifferentialGame.verify`."""
    key = member_keys(key).value
    if mdg.batch_shape or key.shape or is_traced((mdg, key)):
        raise ValueError(
            "`verify` takes one game and one key, outside `jit` and `vmap`. Try `mdg[0]`."
        )
    require_positive(mdg.horizon, "horizon")
    if starts is not None:
        starts = as_profile(starts, mdg.game.space, "starts").reshape(-1, sum(mdg.game.sizes))
    if mu is not None:
        require_positive(as_float(mu, "mu"), "mu")
    study = Study(
        mdg,
        key,
        starts,
        None if value is None else as_function(value, "value"),
        None if policy is None else as_function(policy, "policy"),
        mu,
        as_count(states, "states"),
        as_count(paths, "paths"),
        min(float(mdg.horizon), 1) / 100 if dt is None else dt,
    )
    # A path that fails shows in its row.
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", ".*members failed", RuntimeWarning)
        rows = [_row(claim, study) for claim in _CLAIMS]
        for _ in range(_REFINEMENTS if dt is None else 0):
            if any(row.reason == _COARSE for row in rows):
                study.refine()
                rows = [_row(claim, study) for claim in _CLAIMS]
    return Report(tuple(rows))


def _row(claim: _Claim, study: Study) -> Row:
    for hypothesis in claim.hypotheses:
        if reason := hypothesis(study):
            return Row(claim.name, None, None, Verdict.not_applicable, reason)
    searched = _monotone in claim.hypotheses and not study.modulus.affine
    note = "assumes monotonicity, which a search could not refute" if searched else ""
    return judge(claim.name, claim.check(study), note)
