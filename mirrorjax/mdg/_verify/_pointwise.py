"""The claims that are about single states, and the random states they are checked at."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from mirrorjax._linalg import matmul
from mirrorjax.domains import AbstractUnconstrained, Scalar, Vector
from mirrorjax.games import own_costs
from mirrorjax.mdg._hjb import hjb_residual
from mirrorjax.mdg._member import Member, PerPlayerValues, Policy, Value, ownership

_DECADES = (-3, 0)  # of a deviation, relative to the control: small ones expose a wrong slope


class Probe(NamedTuple):
    """One random state, with another profile and a change of control."""

    t: Scalar
    scores: Vector
    other: Vector
    deviation: Vector


def is_legendre(member: Member) -> Bool[Array, " N"]:
    """Whose scores all stand for interior strategies, so that `V_i` is a Bregman divergence."""
    free = member.game.space.per_player(
        lambda domain: jnp.asarray(isinstance(domain, AbstractUnconstrained))
    )
    return free | member.geometry.steep_players()


def draw_probe(member: Member, key: PRNGKeyArray) -> Probe:
    """Scores of a sampled profile. Where a map reaches the boundary, they may lie beyond it."""
    game, geometry, dtype = member.game, member.geometry, member.horizon.dtype
    keys = jax.random.split(key, 4)
    strategy, other = (game.sample(key).astype(dtype) for key in keys[:2])
    push, direction = jax.random.normal(keys[2], (2, len(strategy)), dtype)
    moment, decade = jax.random.uniform(keys[3], (2,), dtype)
    inside = geometry.score(strategy)
    reaches = (ownership(game.sizes) & ~is_legendre(member)[:, None]).any(0)
    pushed = inside + jnp.where(reaches, push, 0)
    scores = jnp.where(jnp.isfinite(member.policy(moment, pushed)).all(), pushed, inside)
    size = 10 ** (_DECADES[0] + decade * (_DECADES[1] - _DECADES[0]))
    return Probe(moment * member.horizon, scores, other, size * direction)


class Slopes(NamedTuple):
    """What needs only the pseudogradient, at one state. `W` is the candidate at the horizon."""

    size: Scalar
    """Of the terms that cancel in the others."""
    growth: Scalar
    """The rate of the sum of `W_i` under the policy."""
    terminal: PerPlayerValues
    """`W_i - V_i`."""


def slopes(member: Member, probe: Probe, value: Value | None, policy: Policy | None) -> Slopes:
    """See `Slopes`."""
    x, control = probe.scores, member.policy(probe.t, probe.scores, policy)
    final, rates = jax.jvp(lambda x: member.value(member.horizon, x, value), (x,), (control,))
    lyapunov = member.lyapunov(x)
    reach = jnp.abs(member.geometry.choice(x)) + jnp.abs(member.equilibrium)
    size = lyapunov.sum() + (reach * jnp.abs(member.policy(probe.t, x))).sum()
    return Slopes(1 + size, rates.sum(), final - lyapunov)


class Costs(NamedTuple):
    """What needs the players' costs, at one state and without noise."""

    size: PerPlayerValues
    concavity: PerPlayerValues
    """How far the cost of another strategy lies below the tangent, relative to their size."""
    played: PerPlayerValues
    """The Hamiltonian under the policy."""
    deviated: PerPlayerValues
    """The Hamiltonian under a random deviation from it."""
    costate: PerPlayerValues
    """The error in the costate equation, relative to its terms."""


def costs(member: Member, probe: Probe, value: Value | None, policy: Policy | None) -> Costs:
    """See `Costs`."""
    game, x, owns = member.game, probe.scores, ownership(member.game.sizes)
    strategy, control = member.geometry.choice(x), member.policy(probe.t, x, policy)
    base, moved = own_costs(game, strategy), game.unilateral_costs(probe.other, strategy)
    tangent = matmul(owns.astype(x.dtype), game.operator(strategy) * (probe.other - strategy))
    spread = 1 + jnp.abs(jnp.stack([base, moved, tangent])).sum(0)

    gradient = jax.jacrev(lambda x: member.value(member.horizon, x, value))
    costate, change = jax.jvp(gradient, (x,), (control,))
    controls = jnp.stack([control, control + probe.deviation * (1 + jnp.abs(control).max())])
    played, deviated = jax.lax.map(lambda u: member.hamiltonian(x, u, costate), controls)
    rate = member.costate_rate(x)
    mismatch = jnp.abs(change - rate).max(1) / (1 + jnp.abs(rate).max() + jnp.abs(control).max())
    return Costs(jnp.abs(base), (base + tangent - moved) / spread, played, deviated, mismatch)


def bellman(member: Member, probe: Probe, value: Value | None, timeless: bool) -> PerPlayerValues:
    """The HJB residual of `value`, or if `timeless`, of `value` held at the horizon."""

    def held(t: Scalar, scores: Vector) -> PerPlayerValues:
        return member.value(member.horizon, scores, value)

    return hjb_residual(member, probe.t, probe.scores, held if timeless else value)
