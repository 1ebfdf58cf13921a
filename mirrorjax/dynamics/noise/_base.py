"""What every kind of noise provides."""

import abc
from collections.abc import Callable
from typing import Any, final

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from mirrorjax._arrays import solve_tolerance
from mirrorjax._functions import as_function, call
from mirrorjax._linalg import matmul
from mirrorjax.domains import Scalar, Space, Vector
from mirrorjax.dynamics._learner import Learner
from mirrorjax.dynamics._schedules import Options
from mirrorjax.dynamics._state import Snapshot, State
from mirrorjax.mirrors import Mirrors


class AbstractNoise(Options):
    """The coefficient `sigma(t, x)`. Its formulas are for one member, after `for_maps`."""

    @abc.abstractmethod
    def apply(
        self, learner: Learner, time: Scalar, score: Vector, increment: Float[Array, " m"]
    ) -> Vector:
        """`sigma @ increment`."""

    def is_additive(self, learner: Learner) -> bool:
        """Whether `sigma` ignores the state, so that Ito's and Stratonovich's equations agree."""
        return False

    def commutes(self, learner: Learner, time: Scalar, score: Vector) -> Bool[Array, ""]:
        """Whether the order of two kicks matters nowhere, as tried at and beside `score`."""
        normal = np.random.RandomState(0).standard_normal
        first, second = jnp.asarray(normal((2, self.width(learner))), score.dtype)

        def holds(time: Scalar, score: Vector) -> Bool[Array, ""]:
            def change_of(kick: Vector, by: Vector) -> Vector:
                moved = self.apply(learner, time, score, by)
                return jax.jvp(lambda x: self.apply(learner, time, x, kick), (score,), (moved,))[1]

            one, other = change_of(first, second), change_of(second, first)
            size = jnp.abs(one) + jnp.abs(other)
            return ~(jnp.abs(one - other) > solve_tolerance(score.dtype) * size.max()).any()

        beside = score + jnp.asarray(normal(score.shape), score.dtype)
        return holds(time, score) & holds(time + 1, beside)

    def width(self, learner: Learner) -> int:
        """The number of Brownian motions."""
        return len(learner.pinned)

    def for_maps(self, mirrors: Mirrors, space: Space) -> "AbstractNoise":
        """Raise unless it suits these mirror maps, and check its options against the players."""
        return self.for_players(space)


def as_noise(noise: Any, mirrors: Mirrors, space: Space) -> AbstractNoise | None:
    """Check the `noise` argument."""
    if noise is None or isinstance(noise, AbstractNoise):
        return noise and noise.for_maps(mirrors, space)
    if not callable(noise) or isinstance(noise, type):
        raise ValueError(
            "`noise` must be `mj.noise.Hessian(eps)`, `mj.noise.Additive(sigma)` or a function "
            f"`sigma(state)`, not {noise!r:.80}."
        )
    return _Function(as_function(noise, "noise"))


@final
class _Function(AbstractNoise):
    sigma: Callable[[State], Array]

    def apply(
        self, learner: Learner, time: Scalar, score: Vector, increment: Float[Array, " m"]
    ) -> Vector:
        sigma = self._evaluate(Snapshot(learner, time, score))
        return matmul(sigma, increment) if sigma.ndim == 2 else sigma * increment

    def width(self, learner: Learner) -> int:
        score = learner.pinned
        sigma = jax.eval_shape(lambda: self._evaluate(Snapshot(learner, score[0], score)))
        return sigma.shape[1] if sigma.ndim == 2 else len(score)

    def _evaluate(self, state: Snapshot) -> Array:
        sigma = jnp.asarray(call(self.sigma, state.public, params=None), state.time.dtype)
        size = len(state.score)
        if sigma.ndim > 2 or sigma.shape[:1] not in ((), (size,)):
            raise ValueError(
                f"`noise` must return a number, a diagonal ({size},) or a matrix ({size}, m), "
                f"but returned shape {sigma.shape}."
            )
        return sigma
