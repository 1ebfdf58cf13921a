"""Cournot competition in one good whose demand has constant elasticity."""

from typing import final

import jax.numpy as jnp
from jaxtyping import Array, Float

from mirrorjax._arrays import Numbers, as_float, check_axes, require_finite, require_positive
from mirrorjax.batching import assemble, leading
from mirrorjax.domains import Orthant, Space, Vector, as_space
from mirrorjax.games._base import AbstractGame


def isoelastic_cournot(
    demand: Numbers,
    elasticity: Numbers,
    unit_costs: Numbers,
    capacity: Numbers,
    supply_elasticities: Numbers,
) -> AbstractGame:
    """Firms choose quantities `q_i >= 0`, and sell at `price = (demand / total)^(1 / elasticity)`.

    Firm `i` has the marginal cost `unit_costs_i + (q_i / capacity)^(1 / supply_elasticities_i)`.
    Those two arrays are `(..., firms)`, and the rest are numbers. The total must stay positive.

    Source: Murphy, Sherali and Soyster, Mathematical Programming 24 (1982).
    """
    unit_costs = as_float(unit_costs, "unit_costs")
    check_axes(unit_costs, "unit_costs", None, meaning="(firms,)")
    firms = unit_costs.shape[-1]
    supply = as_float(supply_elasticities, "supply_elasticities")
    check_axes(supply, "supply_elasticities", firms, meaning=f"({firms},), one for each firm")
    numbers = {"demand": demand, "elasticity": elasticity, "capacity": capacity}
    numbers = {name: as_float(x, name) for name, x in numbers.items()}
    positive = {name: x[..., None] for name, x in numbers.items()} | {"supply_elasticities": supply}
    checks = [require_positive(x, name, 1) for name, x in positive.items()]
    parts = assemble(
        require_finite(unit_costs, "unit_costs", 1),
        *checks,
        space=as_space(Orthant(1), firms),
        **{name: leading(x) for name, x in numbers.items()},
        unit_costs=leading(unit_costs, 1),
        supply_elasticities=leading(supply, 1),
    )
    return IsoelasticCournotGame(*parts)


@final
class IsoelasticCournotGame(AbstractGame):
    """Built by `isoelastic_cournot`."""

    marker: Array
    space: Space
    demand: Array
    elasticity: Array
    capacity: Array
    unit_costs: Array
    supply_elasticities: Array

    def unilateral_costs(self, own: Vector, profile: Vector) -> Float[Array, " N"]:
        prices = (self.demand / (jnp.sum(profile) + (own - profile))) ** (1 / self.elasticity)
        power = 1 + 1 / self.supply_elasticities
        crowding = self.capacity * (own / self.capacity) ** power / power
        return (self.unit_costs - prices) * own + crowding
