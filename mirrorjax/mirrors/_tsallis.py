"""The Tsallis family of mirror maps."""

import abc
import math
from typing import ClassVar, final

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from mirrorjax._arrays import Numbers, as_float, require, require_nonnegative
from mirrorjax.batching import assemble, leading
from mirrorjax.domains import AbstractDomain, Box, Orthant, Scalar, Simplex, Vector
from mirrorjax.mirrors._base import AbstractMirror
from mirrorjax.mirrors._intervals import Intervals
from mirrorjax.mirrors._kernel import AbstractKernel, Kick, log_or_floor
from mirrorjax.mirrors._powers import box_cox, diffuse_log, exp_remainder, log_exp_q

_MOST_ITERATIONS = 80  # bisection needs one for each bit
_LONGEST_MOVE = 4.0  # in q; powers much beyond it underflow


@final
class Tsallis(AbstractMirror):
    """`h = sum (y - y^q) / (q (1 - q))` on a simplex, for `q >= 0`; axes of `q` are batch axes.

    The choice map is smooth in `q`: the log barrier at 0, entropy at 1 and the projection at 2. It
    is steep for `q <= 1`. On an orthant it is `exp_q`, and on a box each coordinate is a simplex of
    two.
    """

    marker: Array
    q: Array

    def __init__(self, q: Numbers) -> None:
        q = as_float(q, "q")
        valid = require_nonnegative(q, "q")
        self.marker, self.q = assemble(valid, q=leading(q))

    def on(self, domain: AbstractDomain) -> AbstractKernel:
        if isinstance(domain, Simplex):
            return TsallisOnSimplex(domain, self.q)
        if isinstance(domain, Orthant):
            return _TsallisOnOrthant(domain, self.q)
        if isinstance(domain, Box):
            return Intervals(domain, lambda side: TsallisOnSimplex(side, self.q))
        raise self._refusal(domain, "a Simplex, Orthant or Box")

    def moved(self, move: "Tsallis") -> "Tsallis":
        # Reflected at 0, which unlike a logarithm lets tuning leave the log barrier.
        return Tsallis(jnp.abs(self.q + jnp.clip(move.q, -_LONGEST_MOVE, _LONGEST_MOVE)))

    def check_hessian_noise(self, domain: AbstractDomain) -> None:
        message = (
            "Hessian noise needs Tsallis with `q` at most 1: above, strategies reach the "
            "boundary, where the noise is undefined. Lower `q`, or use `mj.noise.Additive`."
        )
        require(lambda _, q: q <= 1, self.q, message=message)


class _AbstractTsallis(AbstractKernel):
    q: eqx.AbstractVar[Scalar]

    steep: ClassVar[bool] = True
    normals: ClassVar[int] = 2

    @property
    def has_kinks(self) -> bool:
        return True  # where q is above 1

    @abc.abstractmethod
    def _log_choice(self, score: Vector) -> Vector: ...

    def score(self, strategy: Vector) -> Vector:
        return box_cox(log_or_floor(strategy), self.q - 1)

    def potential(self, strategy: Vector) -> Scalar:
        # The integral of ln_q from 1, in whichever form has no 0 / 0 nearby.
        log, low = log_or_floor(strategy), self.q < 0.5
        low_q, high_q = jnp.where(low, self.q, 0), jnp.where(low, 1, self.q)
        log = jnp.where(strategy > 0, log, 0)
        powered = box_cox(log, low_q)
        unused = jnp.where(low_q > 0, 1 / jnp.where(low_q > 0, low_q, 1), jnp.inf)
        below = jnp.where(strategy > 0, (powered - (strategy - 1)) / (low_q - 1), unused)
        above = (strategy * box_cox(log, high_q - 1) - (strategy - 1)) / high_q
        return jnp.where(low, below, above).sum()

    def reset(self, score: Vector) -> Vector:
        return jnp.where(self.q <= 1, score, self.score(self.choice(score)))

    def noise(self, score: Vector, normal: Vector) -> Vector:
        return normal * jnp.exp((self._steep_q() / 2 - 1) * self._log_choice(score))

    def diffuse(self, score: Vector, normals: Float[Array, "2 n"]) -> Kick:
        log, power = self._log_choice(score), self.q - 1
        level = score.max() - box_cox(log.max(), power) if self.domain.equalities else 0
        log = jnp.maximum(log, math.log(jnp.finfo(log.dtype).tiny) / 2)
        rise = diffuse_log(log, self._steep_q(), normals)
        small = jnp.abs(rise) < 0.5
        change = jnp.exp(power * log) * box_cox(jnp.where(small, rise, 0), power)
        return Kick.either(small, score, change, box_cox(log + rise, power) + level)

    def _steep_q(self) -> Scalar:
        return jnp.where(self.q <= 1, self.q, jnp.nan)

    def _over_q(self, numerator: Scalar | float, at_zero: Scalar | float) -> Scalar:
        """The constant in `h` diverges as q -> 0, and is dropped there."""
        return jnp.where(self.q > 0, numerator / jnp.where(self.q > 0, self.q, 1), at_zero)


@final
class TsallisOnSimplex(_AbstractTsallis):
    """`Q(x) = exp_q(x + level)`, at the level where it sums to the mass."""

    domain: Simplex
    q: Scalar

    def choice(self, score: Vector) -> Vector:
        weights = jnp.exp(self._log_choice(score))
        return weights * (self.domain.mass / weights.sum())

    def offset(self) -> Scalar:
        surplus = self.domain.mass - self.domain.size
        return self._over_q(surplus, -surplus)

    def _log_choice(self, score: Vector) -> Vector:
        return _log_shares(score, self.q, self.domain.mass)


@final
class _TsallisOnOrthant(_AbstractTsallis):
    domain: Orthant
    q: Scalar

    def choice(self, score: Vector) -> Vector:
        return jnp.exp(self._log_choice(score))

    def offset(self) -> Scalar:
        return self._over_q(-self.domain.size, 0.0)

    def _log_choice(self, score: Vector) -> Vector:
        return log_exp_q(score, self.q)


@jax.custom_jvp
def _log_shares(score: Vector, q: Scalar, mass: Scalar) -> Vector:
    """Solved at unit mass, where `exp_q` loses the fewest digits: `h` is homogeneous in `y`."""
    largest = math.log(jnp.finfo(score.dtype).max) - 2
    scale = jnp.exp(jnp.clip((1 - q) * jnp.log(mass), -largest, largest)).astype(score.dtype)
    score = (score - score.max()) * scale
    logs = log_exp_q(score + _find_level(score, q), q)
    return jnp.log(mass) + lax.cond(q > 2, _trim, lambda logs, _: logs, logs, q)


@_log_shares.defjvp
def _log_shares_jvp(primals: tuple, tangents: tuple) -> tuple[Vector, Vector]:
    """From `ln_q(y) = score + level` on the support. It compiles faster than autodiff's version."""
    (_, q, _), (d_score, d_q, d_mass) = primals, tangents
    logs = _log_shares(*primals)
    used = logs != -jnp.inf
    finite, shares = jnp.where(used, logs, 0), jnp.exp(logs)
    pliancy = jnp.where(used, jnp.exp((1 - q) * finite), 0)
    moved = pliancy * d_score - jnp.square(finite) * exp_remainder((1 - q) * finite) * d_q
    # Above q = 2 the slope of a small share dwarfs the rest. Moving the level with that share
    # first leaves nothing of its size to cancel.
    slopes, index = shares * pliancy, jnp.arange(len(logs))
    steepest = index == jnp.where(slopes == slopes.max(), index, len(logs)).min()
    level = jnp.where(steepest, moved, 0).sum() / jnp.where(steepest, pliancy, 0).sum()
    moved = jnp.where(steepest, 0, moved - pliancy * level)
    return logs, moved + pliancy / slopes.sum() * (d_mass - (shares * moved).sum())


def _find_level(score: Vector, q: Scalar) -> Scalar:
    """Where `sum Q` is 1, or NaN if that is not found.

    Newton's method on `ln_q(sum Q)`, which is convex for `q <= 2`. Above that, bisection, which
    ends on the side where the sum is too large.
    """
    eps = jnp.finfo(score.dtype).eps
    bottom = box_cox(jnp.asarray(-math.log(score.size), score.dtype), q - 1).astype(score.dtype)
    top = jnp.zeros_like(bottom)

    def improve(state: tuple) -> tuple:
        count, level, low, high, _ = state
        weights = jnp.exp(log_exp_q(score + level, q))
        slope = jnp.where(weights > 0, weights / (1 + (q - 1) * (score + level)), 0).sum()
        total = weights.sum()
        newton = level + total / slope * box_cox(-jnp.log(total), q - 1)
        low, high = jnp.where(total >= 1, low, level), jnp.where(total >= 1, level, high)
        # Where Q is smooth, the Newton step from this close is exact to rounding.
        tolerance = jnp.where(q <= 1, eps**0.5 / 4, 4 * score.size * eps)
        going = jnp.where(
            q <= 2,
            (jnp.abs(total - 1) > tolerance) & (newton != level),
            high - low > -eps * bottom,
        )
        proposal = jnp.where(q <= 2, newton, jnp.where(going, (low + high) / 2, high))
        spent = going & (count >= _MOST_ITERATIONS)
        # Rounding in a long sum may keep the loop going, so the result has a wider tolerance.
        failed = spent & (jnp.abs(total - 1) > eps**0.5 + 4 * score.size * eps)
        return count + 1, jnp.where(failed, jnp.nan, proposal), low, high, going & ~spent

    return lax.while_loop(lambda state: state[-1], improve, (0, top, bottom, top, True))[1]


def _trim(logs: Vector, q: Scalar) -> Vector:
    """Take the surplus off the shares, each in proportion to its slope in the level.

    Above `q = 2` the least share is a high root of a small number, and jumps between two adjacent
    levels. It is known far better as what the others leave.
    """
    shares, used = jnp.exp(logs), logs != -jnp.inf
    least = jnp.where(used, logs, 0).min()
    slopes = jnp.where(used, jnp.exp((2 - q) * (logs - least)), 0)
    return jnp.log(jnp.maximum(shares - (shares.sum() - 1) * slopes / slopes.sum(), 0))
