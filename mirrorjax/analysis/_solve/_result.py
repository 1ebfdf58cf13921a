"""The result of a solve."""

import warnings
from typing import final

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from mirrorjax._arrays import is_traced
from mirrorjax.analysis._solve._newton import MOST_DENSE
from mirrorjax.batching import void_if_invalid
from mirrorjax.domains import Scalar, Vector
from mirrorjax.games import AbstractGame, gap


@final
class Equilibrium(eqx.Module):
    """The solution of each game in a batch."""

    strategy: Float[Array, "*batch n"]
    """The profile; NaN unless `converged`."""
    residual: Float[Array, "*batch"]
    """How far the best profile found is from solving its equation."""
    converged: Bool[Array, "*batch"]
    """Whether the residual is within the tolerance, and no player was found a better reply."""
    gap: Float[Array, "*batch"] | None
    """`game.gap(strategy)`, or None if a domain is unbounded."""

    def __repr__(self) -> str:
        if is_traced(self):
            return f"Equilibrium(strategy={self.strategy.shape})"
        if self.converged.ndim:
            return (
                f"Equilibrium({np.sum(self.converged):,} of {self.converged.size:,} converged; "
                f"residual at most {np.max(np.asarray(self.residual), initial=0):.1e}; "
                f"strategy={self.strategy.shape})"
            )
        strategy = np.array2string(np.asarray(self.strategy), precision=6, threshold=24)
        verdict = "converged" if self.converged else "not converged"
        return f"Equilibrium({verdict}; residual {self.residual:.1e}; strategy={strategy})"


def conclude(
    game: AbstractGame, strategy: Vector, residual: Scalar, converged: Bool[Array, ""]
) -> Equilibrium:
    """The result for one member."""
    converged &= game.marker == 0
    strategy = strategy * jnp.where(converged, 1, jnp.nan)
    residual = void_if_invalid(residual, game.marker)
    remaining = gap(game, strategy) if game.space.bounded else None
    return Equilibrium(strategy, residual, converged, remaining)


def warn_of_failures(result: Equilibrium, caller: str) -> Equilibrium:
    """`result`, after a warning if it is concrete and a member did not converge."""
    if not is_traced(result.converged) and not np.all(result.converged):
        warnings.warn(
            f"{caller}: {np.sum(~np.asarray(result.converged)):,} of {result.converged.size:,} "
            "members failed to reach a solution, and hold NaN. See `converged` and `residual`. A "
            "game may have none, need float64, have costs that are not convex and need another "
            f"`start`, or have over {MOST_DENSE:,} coordinates and not be monotone.",
            RuntimeWarning,
            stacklevel=3,
        )
    return result
