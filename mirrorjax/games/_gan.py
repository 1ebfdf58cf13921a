"""The simplest generative adversarial network."""

from typing import final

import jax.numpy as jnp
from jaxtyping import Array, Float

from mirrorjax._arrays import Numbers, as_float, check_axes, require_finite
from mirrorjax.batching import assemble, leading
from mirrorjax.domains import Reals, Space, Vector, as_space
from mirrorjax.games._base import AbstractGame


def gaussian_gan(mean: Numbers) -> AbstractGame:
    """A generator `z + y_1` against a linear discriminator `y_2`, for data with `mean` `(..., n)`.

    The generator's cost is `<y_2, mean - y_1>`, and the game is zero-sum. Its equilibrium is
    `(mean, 0)`.
    """
    mean = as_float(mean, "mean")
    check_axes(mean, "mean", None, meaning="(n,); for one dimension, write [mean]")
    space = as_space(Reals(mean.shape[-1]), 2)
    return GaussianGan(
        *assemble(require_finite(mean, "mean", 1), space=space, mean=leading(mean, 1))
    )


@final
class GaussianGan(AbstractGame):
    """Built by `gaussian_gan`."""

    marker: Array
    space: Space
    mean: Array

    def unilateral_costs(self, own: Vector, profile: Vector) -> Float[Array, " N"]:
        (own_shift, own_weights), (shift, weights) = self.split(own), self.split(profile)
        return jnp.stack(
            [jnp.sum(weights * (self.mean - own_shift)), jnp.sum(own_weights * (shift - self.mean))]
        )

    @property
    def player_names(self) -> tuple[str, ...]:
        return ("generator", "discriminator")
