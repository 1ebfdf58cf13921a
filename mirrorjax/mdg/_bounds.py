"""Finite-time guarantees of mirror play, each beside what was measured."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from mirrorjax._arrays import Numbers, as_count, as_float, require, require_finite
from mirrorjax.analysis import monotonicity
from mirrorjax.batching import leading, member_keys
from mirrorjax.domains import Scalar, Vector, as_profile, check_inside, contains
from mirrorjax.mdg._game import MirrorDifferentialGame
from mirrorjax.mdg._member import Member, Policy, on_members
from mirrorjax.mdg._rollout import Rollout, as_times


class Bound(NamedTuple):
    """The claim `measured <= bound`. With noise, `measured` is a mean with a `standard_error`."""

    measured: Array
    bound: Array
    standard_error: Array


def time_average_bound(
    mdg: MirrorDifferentialGame,
    scores: Numbers,
    comparison: Numbers | None = None,
    *,
    times: Numbers | None = None,
    key: PRNGKeyArray | None = None,
    dt: Numbers | None = None,
    paths: int = 1024,
) -> Bound:
    """`E <F(z), yavg(t) - z> <= Fen(z, x0) / t + eps dim`, for all `z` in a monotone game.

    `yavg` is the time average of mirror play from `scores`. `comparison` is `z`, by default the
    equilibrium; its leading axes broadcast with those of `mdg` and `scores`. `times` adds a last
    axis, and is the horizon by default. With noise, the mean is over `paths` paths from `key`, in
    steps of `dt`.
    """
    space = mdg.game.space
    point = mdg.equilibrium if comparison is None else as_profile(comparison, space, "comparison")
    check_inside(space, point, "comparison")
    return Sample.draw(mdg, scores, None, times, key, dt, paths).time_average(point)


def decay_bound(
    mdg: MirrorDifferentialGame,
    scores: Numbers,
    mu: Numbers | None = None,
    *,
    times: Numbers | None = None,
    key: PRNGKeyArray | None = None,
    dt: Numbers | None = None,
    paths: int = 1024,
) -> Bound:
    """`E V(x(t)) <= exp(-mu t) V(x0) + (1 - exp(-mu t)) eps dim / mu`, for the sum of all `V_i`.

    It holds if the game is `mu`-strongly monotone and each map is steep or on `Reals`. `mu` may be
    left out where `analysis.monotonicity` is exact. Other arguments are as in `time_average_bound`.
    """
    if mu is None:
        modulus = monotonicity(mdg.game, mdg.mirror)
        message = (
            "Give `mu`: for this game and map, `mj.analysis.monotonicity` only has an estimate."
        )
        require(
            lambda xp, exact, mu: exact | xp.isnan(mu), modulus.exact, modulus.mu, message=message
        )
        mu = modulus.mu * jnp.where(modulus.exact, 1, jnp.nan)
    else:
        mu = as_float(mu, "mu")
        require_finite(mu, "mu", 0)
    return Sample.draw(mdg, scores, None, times, key, dt, paths).decay(mu)


class Sample(NamedTuple):
    """Paths from some starts. The leading axes of each field are `(*batch, paths, time)`."""

    mdg: MirrorDifferentialGame
    start: Float[Array, "... 1 1 n"]
    times: Float[Array, "... 1 T"]
    paths: Rollout
    has_time_axis: bool

    @classmethod
    def draw(
        cls,
        mdg: MirrorDifferentialGame,
        scores: Numbers,
        policy: Policy | None,
        times: Numbers | None,
        key: PRNGKeyArray | None,
        dt: Numbers | None,
        paths: int,
    ) -> "Sample":
        """Follow `policy` from `scores`: once without noise, else `paths` times."""
        scores, keys = as_profile(scores, mdg.game.space, "scores"), None
        times, has_time_axis = as_times(mdg, times)
        dt = None if dt is None else as_float(dt, "dt")
        if mdg.noise_level is not None and key is not None:
            if as_count(paths, "paths") < 2:
                raise ValueError("`paths` must be at least 2, to give a standard error.")
            batch = {"mdg": mdg, "scores": leading(scores, 1), "times": leading(times, 1)}
            own = member_keys(key, **batch, dt=None if dt is None else leading(dt)).value
            keys = jax.vmap(lambda key: jax.random.split(key, paths))(own.ravel())
            keys = keys.reshape(*own.shape, paths)
        scores, times = scores[..., None, :], times[..., None, :]
        dt = None if dt is None else dt[..., None]
        found = mdg[..., None].rollout(scores, policy, keys, dt, times=times)
        return cls(mdg[..., None, None], scores[..., None, :], times, found, has_time_axis)

    def time_average(self, comparison: Float[Array, "... n"]) -> Bound:
        """See `time_average_bound`."""
        measured, bound = on_members(
            _time_average,
            self.mdg,
            start=leading(self.start, 1),
            t=leading(self.times),
            z=leading(comparison[..., None, None, :], 1),
            average=leading(self.paths.average, 1),
        )
        return self._summarise(measured, bound)

    def decay(self, mu: Array) -> Bound:
        """See `decay_bound`."""
        start, t, rate = leading(self.start, 1), leading(self.times), leading(mu[..., None, None])
        bound = on_members(_decay, self.mdg, start=start, t=t, mu=rate)
        return self._summarise(self.paths.terminal.sum(-1), bound)

    def _summarise(self, measured: Array, bound: Array) -> Bound:
        measured, bound = jnp.broadcast_arrays(measured, bound)
        mean, error = mean_and_error(measured, -2)
        return Bound(
            *(x if self.has_time_axis else x[..., 0] for x in (mean, bound[..., 0, :], error))
        )


def mean_and_error(values: Array, axis: int) -> tuple[Array, Array]:
    """The mean over paths and its standard error, which is zero for the one path without noise."""
    mean, count = values.mean(axis), values.shape[axis]
    return mean, values.std(axis, ddof=1) / count**0.5 if count > 1 else jnp.zeros_like(mean)


def _time_average(
    member: Member, start: Vector, t: Scalar, z: Vector, average: Vector
) -> tuple[Scalar, Scalar]:
    coupling = member.geometry.coupling(z, start).sum()
    bound = jnp.where(t > 0, coupling / jnp.where(t > 0, t, 1), jnp.inf) + member.noise_rate().sum()
    inside = jnp.where(contains(jnp, member.game.space, z), 1, jnp.nan)
    return inside * (member.game.operator(z) * (average - z)).sum(), inside * bound


def _decay(member: Member, start: Vector, t: Scalar, mu: Scalar) -> Scalar:
    # The integral of exp(-mu s); its series keeps the value and the slope right at mu = 0.
    exposure = jnp.where(
        mu == 0, t - mu * t**2 / 2, -jnp.expm1(-mu * t) / jnp.where(mu == 0, 1, mu)
    )
    return jnp.exp(-mu * t) * member.lyapunov(start).sum() + exposure * member.noise_rate().sum()
