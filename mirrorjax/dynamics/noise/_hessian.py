"""Noise shaped by the mirror map."""

from typing import Any, final

import jax.numpy as jnp
from jaxtyping import Array, Float

from mirrorjax.domains import Scalar, Space, Vector
from mirrorjax.dynamics._learner import Learner
from mirrorjax.dynamics._schedules import option
from mirrorjax.dynamics.noise._base import AbstractNoise
from mirrorjax.mirrors import Kick, Mirrors, check_hessian_noise, scale_finite


@final
class Hessian(AbstractNoise):
    """Noise with `sigma sigma' = 2 eps H^-1`, where `H` is the Jacobian of strategies in scores.

    `eps` is a number, a schedule or a `PerPlayer`. It needs a map on `Reals`, or a steep one.
    A temperature scales the regularizer, so it scales `H^-1` too.
    """

    eps: Any = option()

    def for_maps(self, mirrors: Mirrors, space: Space) -> AbstractNoise:
        check_hessian_noise(mirrors, space)
        return super().for_maps(mirrors, space)

    def apply(self, learner: Learner, time: Scalar, score: Vector, increment: Vector) -> Vector:
        size = jnp.sqrt(2 * self.eps.at(time) * learner.temperature.at(time))
        return size * learner.geometry.noise(learner.cooled(time, score), increment)

    def is_additive(self, learner: Learner) -> bool:
        return all(kernel.constant_hessian for kernel in learner.geometry.kernels)

    def kick(
        self, learner: Learner, time: Scalar, score: Vector, normals: Float[Array, "draws n"]
    ) -> Kick:
        """The score after the noise alone, for `normals` of variance equal to the step."""
        temperature = learner.temperature.at(time)
        spread = jnp.sqrt(2 * self.eps.at(time) / temperature)
        cooled = learner.cooled(time, score)
        base, change = learner.geometry.diffuse(cooled, spread * normals)
        base = jnp.where(base == cooled, score, scale_finite(base, temperature))
        return Kick(base, temperature * change)
