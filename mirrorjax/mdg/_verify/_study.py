"""The measurements behind a report. Each is made once, and only if a claim needs it."""

import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import Any, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from mirrorjax._arrays import common_float
from mirrorjax.analysis import Monotonicity, monotonicity
from mirrorjax.batching import Leading, leading
from mirrorjax.domains import Scalar, Vector
from mirrorjax.mdg._bounds import Sample
from mirrorjax.mdg._game import MirrorDifferentialGame
from mirrorjax.mdg._member import Member, Policy, Value, on_members
from mirrorjax.mdg._verify import _pointwise

_STARTS = 4
_COMPARISONS = 32
_MOMENTS = np.array([1, 2, 4, 8, 16, 32]) / 32  # shares of the horizon at which paths are checked
_WOBBLE = 0.25  # of the gain of a deviating policy


@final
class _Scaled(eqx.Module):
    """A policy whose gain swings about 1 by `wobble`."""

    mdg: MirrorDifferentialGame
    policy: Policy | None
    wobble: Scalar

    def __call__(self, t: Scalar, scores: Vector) -> Vector:
        gain = 1 + self.wobble * jnp.cos(2 * jnp.pi * t / self.mdg.horizon)
        return gain * Member.of(self.mdg).policy(t, scores, self.policy)


@dataclasses.dataclass
class Study:
    """One game, a candidate value function and policy, and how hard to look."""

    mdg: MirrorDifferentialGame
    key: PRNGKeyArray
    given_starts: Array | None
    value: Value | None
    policy: Policy | None
    given_mu: float | None
    states: int
    paths: int
    dt: float

    @property
    def tolerance(self) -> float:
        """The relative error allowed at a state: 4e-10 in float64."""
        return self._rounding**0.6

    @property
    def path_tolerance(self) -> float:
        """The same on a path, which gathers error at each kink: 1.5e-8 for each unit of time."""
        return self._rounding**0.5 * max(float(self.mdg.horizon), 1)

    @property
    def noisy(self) -> bool:
        """Whether `eps` is above 0."""
        return bool(self.mdg.eps > 0)

    @cached_property
    def quiet(self) -> MirrorDifferentialGame:
        """The game without its noise."""
        return eqx.tree_at(lambda mdg: mdg.noise_level, self.mdg, None, is_leaf=lambda x: x is None)

    @cached_property
    def modulus(self) -> Monotonicity:
        """The game's monotonicity."""
        return monotonicity(self.mdg.game, self.mdg.mirror, self._key(0))

    @property
    def mu(self) -> Array:
        """The modulus to test the decay against."""
        return self.modulus.mu if self.given_mu is None else jnp.asarray(self.given_mu)

    @cached_property
    def legendre(self) -> bool:
        """Whether every map is steep or on `Reals`."""
        return bool(np.all(on_members(_pointwise.is_legendre, self.quiet) == 1))

    @cached_property
    def probes(self) -> _pointwise.Probe:
        """The random states."""
        keys = leading(jax.random.split(self._key(1), self.states))
        return jax.device_get(on_members(_pointwise.draw_probe, self.quiet, key=keys))

    @cached_property
    def slopes(self) -> _pointwise.Slopes:
        """At each of the `probes`."""
        return self._probe(_pointwise.slopes, self.quiet, policy=self.policy)

    @cached_property
    def costs(self) -> _pointwise.Costs:
        """At each of the `probes`."""
        return self._probe(_pointwise.costs, self.quiet, policy=self.policy)

    def residuals(self, noise: bool) -> np.ndarray:
        """The HJB residual at each of the `probes`, with the game's noise or without."""
        mdg = self.mdg if noise else self.quiet
        return self._probe(_pointwise.bellman, mdg, timeless=self.noisy and not noise)

    @property
    def starts(self) -> Array:
        """Where paths start."""
        given = self.given_starts
        return jnp.asarray(self.probes.scores[:_STARTS] if given is None else given)

    @cached_property
    def comparisons(self) -> Array:
        """Profiles, on an axis before the starts'. The bound is tightest at a path's ends."""
        ends = np.vstack([self.starts, self.played.paths.scores[:, 0, -1]])
        ends = on_members(Member.strategy, self.quiet, scores=leading(jnp.asarray(ends), 1))
        return jnp.vstack([self.mdg.equilibrium, ends, self.probes.other[:_COMPARISONS]])[:, None]

    def start_values(self, t: Scalar) -> np.ndarray:
        """The candidate at each of the `starts`."""
        state = {"t": t, "scores": leading(self.starts, 1)}
        return np.asarray(on_members(Member.value, self.mdg, **state, value=self.value))

    @cached_property
    def played(self) -> Sample:
        """Paths of the policy without noise. Being given as a function, it pays the conjugate."""
        return self._sample(self._scaled(0.0)) if self.convex else self._sample(self.policy)

    @cached_property
    def deviated(self) -> Sample:
        """Paths of a deviation from the policy, without noise."""
        return self._sample(self._scaled(_WOBBLE))

    @cached_property
    def noisy_samples(self) -> tuple[Sample, Sample]:
        """Noisy paths from the first start, with the step `dt` and with twice that."""
        start, times = self.starts[:1], self._times
        fine, coarse = (
            Sample.draw(
                self.mdg, start, self.policy, times, self._key(1 + n), n * self.dt, self.paths
            )
            for n in (1, 2)
        )
        return fine, coarse

    def refine(self) -> None:
        """Draw the noisy paths again, with a quarter of the step."""
        self.dt /= 4
        del self.noisy_samples

    @property
    def has_costs(self) -> bool:
        """Whether the game has more than a pseudogradient."""
        return self.mdg.game.has_costs

    @property
    def convex(self) -> bool:
        """Whether it has costs, and none was seen to be concave in the player's own strategy."""
        return self.has_costs and not np.any(self.costs.concavity > self.tolerance)

    @property
    def _rounding(self) -> float:
        return float(jnp.finfo(common_float(self.mdg)).eps)

    @property
    def _times(self) -> Array:
        return self.mdg.horizon * _MOMENTS.astype(self.mdg.horizon.dtype)

    def _scaled(self, wobble: float) -> Policy:
        return _Scaled(self.quiet, self.policy, jnp.full_like(self.mdg.horizon, wobble))

    def _sample(self, policy: Policy | None) -> Sample:
        return Sample.draw(self.quiet, self.starts, policy, self._times, None, None, 1)

    def _key(self, use: int) -> PRNGKeyArray:
        return jax.random.fold_in(self.key, use)

    def _probe(self, formula: Callable[..., Any], mdg: MirrorDifferentialGame, **rest: Any) -> Any:
        probes = Leading(jax.tree.map(jnp.asarray, self.probes), 1)
        return jax.device_get(on_members(formula, mdg, probe=probes, value=self.value, **rest))
