"""Cournot competition in several goods."""

from typing import final

import jax.numpy as jnp
from jaxtyping import Array, Float

from mirrorjax._arrays import Numbers, as_float, check_axes, require_finite
from mirrorjax._linalg import matmul
from mirrorjax.batching import assemble, leading
from mirrorjax.domains import Orthant, Reals, Space, Vector, as_space
from mirrorjax.games._aggregative import with_totals
from mirrorjax.games._base import AbstractGame


def cournot(
    intercept: Numbers, unit_costs: Numbers, slope: Numbers | None = None, nonnegative: bool = False
) -> AbstractGame:
    """Firms choose quantities, and sell at `price = intercept - slope @ total`.

    `intercept` is `(..., goods)`, `unit_costs` `(..., firms, goods)` and `slope`
    `(..., goods, goods)`, the identity by default. Prices have no floor, which would make costs
    nonconvex. Quantities are free unless `nonnegative`.
    """
    intercept, unit_costs = as_float(intercept, "intercept"), as_float(unit_costs, "unit_costs")
    check_axes(intercept, "intercept", None, meaning="(goods,); for one good, write [price]")
    goods = intercept.shape[-1]
    check_axes(
        unit_costs,
        "unit_costs",
        None,
        goods,
        meaning=f"(firms, {goods}), with one column for each good",
    )
    checks = [
        require_finite(intercept, "intercept", 1),
        require_finite(unit_costs, "unit_costs", 2),
    ]
    if slope is not None:
        slope = as_float(slope, "slope")
        check_axes(
            slope,
            "slope",
            goods,
            goods,
            meaning=f"({goods}, {goods}), with one row and column for each good",
        )
        checks.append(require_finite(slope, "slope", 2))
    parts = assemble(
        *checks,
        space=as_space((Orthant if nonnegative else Reals)(goods), unit_costs.shape[-2]),
        intercept=leading(intercept, 1),
        unit_costs=leading(unit_costs, 2),
        slope=None if slope is None else leading(slope, 2),
    )
    return CournotGame(*parts)


@final
class CournotGame(AbstractGame):
    """Built by `cournot`."""

    marker: Array
    space: Space
    intercept: Array
    unit_costs: Array
    slope: Array | None

    def unilateral_costs(self, own: Vector, profile: Vector) -> Float[Array, " N"]:
        quantities, totals = with_totals(own, profile, len(self.sizes))
        prices = self.intercept - (totals if self.slope is None else matmul(totals, self.slope.T))
        return jnp.sum((self.unit_costs - prices) * quantities, axis=1)
