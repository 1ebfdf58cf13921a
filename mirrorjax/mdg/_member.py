"""The formulas of one mirror differential game, at one state."""

from collections.abc import Callable
from typing import Any, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from mirrorjax._arrays import promoted
from mirrorjax._functions import call, expect_shape
from mirrorjax._linalg import matmul
from mirrorjax.batching import evaluate, void_if_invalid
from mirrorjax.domains import Scalar, Vector
from mirrorjax.games import AbstractGame, own_costs
from mirrorjax.mdg._conjugate import excess_cost
from mirrorjax.mirrors import Geometry

PerPlayerValues = Float[Array, " N"]
Costates = Float[Array, "N n"]
Value = Callable[[Scalar, Vector], PerPlayerValues]
Policy = Callable[[Scalar, Vector], Vector]


@final
class Member(eqx.Module):
    """One member of a `MirrorDifferentialGame`, whose methods document these."""

    game: AbstractGame
    geometry: Geometry
    equilibrium: Vector
    horizon: Scalar
    eps: Scalar | None

    @classmethod
    def of(cls, mdg: Any) -> "Member":
        """From a `MirrorDifferentialGame` that is not a batch."""
        geometry = Geometry(mdg.mirrors, mdg.game.space)
        return cls(mdg.game, geometry, mdg.equilibrium, mdg.horizon, mdg.noise_level)

    def strategy(self, scores: Vector) -> Vector:
        return self.geometry.choice(scores)

    def lyapunov(self, scores: Vector) -> PerPlayerValues:
        return self.geometry.coupling(self.equilibrium, scores)

    def noise_rate(self) -> PerPlayerValues:
        """`eps dim_i`: how fast the noise raises `V_i`."""
        dimensions = self.game.space.per_player(lambda domain: jnp.asarray(domain.dimension))
        return dimensions.astype(self.horizon.dtype) * (0 if self.eps is None else self.eps)

    def value(self, t: Scalar, scores: Vector, value: Value | None = None) -> PerPlayerValues:
        """The value function, or the candidate `value`."""
        if value is None:
            return self.lyapunov(scores) + self.noise_rate() * (self.horizon - t)
        found = expect_shape(call(value, t, scores, params=None), (len(self.game.sizes),), "value")
        return found.astype(scores.dtype)

    def policy(self, t: Scalar, scores: Vector, policy: Policy | None = None) -> Vector:
        """The control of mirror play, or of `policy`."""
        if policy is None:
            return -self.game.operator(self.strategy(scores))
        found = expect_shape(call(policy, t, scores, params=None), scores.shape, "policy")
        return found.astype(scores.dtype)

    def excess_cost(self, scores: Vector, control: Vector) -> PerPlayerValues:
        return excess_cost(self.game, self.strategy(scores), control)

    def descent(self, scores: Vector, control: Vector) -> PerPlayerValues:
        """`<ybar_i - y_i, u_i>`: how fast `control` lowers `V_i`."""
        terms = (self.equilibrium - self.strategy(scores)) * control
        return self.game.space.per_player(lambda _, part: part.sum(), terms)

    def stage_cost(self, scores: Vector, control: Vector) -> PerPlayerValues:
        return self.excess_cost(scores, control) + self.descent(scores, control)

    def costate(self, scores: Vector) -> Costates:
        return jax.jacrev(self.lyapunov)(scores)

    def hamiltonian(
        self, scores: Vector, control: Vector, costate: Costates | None
    ) -> PerPlayerValues:
        costate = self.costate(scores) if costate is None else costate
        return self.stage_cost(scores, control) + matmul(costate, control)

    def costate_rate(self, scores: Vector) -> Costates:
        # Under mirror play the maximiser in the conjugate is y_i, and the envelope theorem holds it
        # still. Autodiff through a `max` would pick another subgradient.
        maximiser = self.strategy(scores)

        def moving_part(scores: Vector) -> PerPlayerValues:
            strategy = self.strategy(scores)
            return own_costs(self.game, strategy) - self.game.unilateral_costs(maximiser, strategy)

        return -jax.jacrev(moving_part)(scores)


def ownership(sizes: tuple[int, ...]) -> Bool[Array, "N n"]:
    """Which coordinates are each player's."""
    players = np.arange(len(sizes))
    return jnp.asarray(players)[:, None] == np.repeat(players, sizes)


def on_members(formula: Callable[..., Any], mdg: Any, **arguments: Any) -> Any:
    """`formula(member, **arguments)` over the batch, in one precision; NaN where invalid."""
    return evaluate(_on_member, formula=formula, mdg=mdg, **arguments)


def _on_member(formula: Callable[..., Any], mdg: Any, **arguments: Any) -> Any:
    mdg, arguments = promoted((mdg, arguments))
    return void_if_invalid(formula(Member.of(mdg), **arguments), mdg.marker)
