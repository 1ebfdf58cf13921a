"""Variational inequalities: games given by their pseudogradient alone."""

from collections.abc import Callable
from typing import ClassVar, final

import numpy as np
from jaxtyping import Array, Float, PyTree

from mirrorjax._arrays import as_params
from mirrorjax._functions import as_function, call, expect_shape
from mirrorjax.batching import assemble
from mirrorjax.domains import Domains, Space, Vector, as_space
from mirrorjax.games._base import AbstractGame


def variational(
    operator: Callable[..., Vector], domains: Domains, params: PyTree = None
) -> AbstractGame:
    """The game whose pseudogradient at a flat profile is `operator(y)`, or `operator(y, params)`.

    It has no costs; everything that needs only the pseudogradient works.
    """
    space, params = as_space(domains), as_params(params)
    function = as_function(operator, "operator", np.zeros(sum(space.layout.sizes)), params=params)
    return VariationalGame(*assemble(domains=space, operator=function, params=params))


@final
class VariationalGame(AbstractGame):
    """Built by `variational`."""

    marker: Array
    space: Space
    function: Callable[..., Vector]
    params: PyTree

    has_costs: ClassVar[bool] = False

    def unilateral_costs(self, own: Vector, profile: Vector) -> Float[Array, " N"]:
        raise ValueError(
            "A variational game has a pseudogradient but no costs. Build it with "
            "`mj.games.continuous` to have them."
        )

    def operator(self, profile: Vector) -> Vector:
        gradient = call(self.function, profile, params=self.params)
        return expect_shape(gradient, profile.shape, "operator").astype(profile.dtype)
