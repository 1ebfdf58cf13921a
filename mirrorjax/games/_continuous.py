"""Games given by one cost function for each player."""

from collections.abc import Callable, Sequence
from typing import final

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from mirrorjax._arrays import as_params
from mirrorjax._functions import as_function, call, expect_shape
from mirrorjax.batching import assemble
from mirrorjax.domains import Domains, PerPlayer, Scalar, Space, Vector, as_space
from mirrorjax.games._base import AbstractGame


def continuous(
    costs: Sequence[Callable[..., Scalar]], domains: Domains, params: PyTree = None
) -> AbstractGame:
    """The game in which player `i` minimises `costs[i](y_1, ..., y_N)` over `domains[i]`.

    `params` is any pytree. If given, it is each function's last argument, and can be batched with
    `jax.vmap` or changed without recompiling.
    """
    if not isinstance(costs, Sequence | PerPlayer) or not costs:
        raise ValueError(
            "`costs` must be a list with one function `cost(y_1, ..., y_N)` for each player."
        )
    space, params = as_space(domains, len(costs)), as_params(params)
    blank = space.unflatten(np.zeros(sum(space.layout.sizes)))
    functions = tuple(
        as_function(cost, f"costs[{i}]", *blank, params=params) for i, cost in enumerate(costs)
    )
    return ContinuousGame(*assemble(domains=space, costs=functions, params=params))


@final
class ContinuousGame(AbstractGame):
    """Built by `continuous`."""

    marker: Array
    space: Space
    functions: tuple[Callable[..., Scalar], ...]
    params: PyTree

    def unilateral_costs(self, own: Vector, profile: Vector) -> Float[Array, " N"]:
        moved, parts = self.split(own), self.split(profile)
        costs = [
            expect_shape(
                call(cost, *parts[:i], moved[i], *parts[i + 1 :], params=self.params),
                (),
                f"costs[{i}]",
            )
            for i, cost in enumerate(self.functions)
        ]
        return jnp.stack(costs).astype(profile.dtype)
