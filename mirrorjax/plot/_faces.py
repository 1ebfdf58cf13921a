"""Rest points on every face of a small game's domain: support enumeration, for any costs."""

import jax
import numpy as np
from jaxtyping import Array, Float

from mirrorjax._arrays import as_float, promoted
from mirrorjax.batching import evaluate, leading
from mirrorjax.domains import Ball, Box, Orthant, Simplex, Vector, contains
from mirrorjax.games import AbstractGame

_NEWTON_STEPS = 20


def rest_points(game: AbstractGame, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where Newton's method leads from each start, within the least face that holds that start.

    There the pseudogradient is normal to the face. Every equilibrium is such a point, however small
    its basin under a method that must also find the face.

    Returns:
        The profiles that lie in the domain, and which of them are isolated in their face.
    """
    tangents, points = _tangents(game, starts), starts
    rounding = 10 * float(np.finfo(as_float(starts, "starts").dtype).eps)
    with np.errstate(all="ignore"):
        steps, slopes = _newton_steps(game, points, tangents, rounding)
        for _ in range(_NEWTON_STEPS):
            points = points - steps
            steps, slopes = _newton_steps(game, points, tangents, rounding)
        settled = np.abs(steps).max(1) <= rounding**0.5 * (np.abs(points) + np.abs(starts)).max(1)
        kept = settled & contains(np, jax.tree.map(np.asarray, game.space), points)  # type: ignore
    ranks = np.linalg.matrix_rank(slopes[kept], rounding)
    return points[kept], ranks == np.linalg.matrix_rank(tangents[kept], 0.5)


def on_spheres(game: AbstractGame, profiles: np.ndarray) -> np.ndarray:
    """Starts for the one curved face: `profiles`, moved out to the edge of each ball in turn."""
    moved = [profiles[:0]]
    for domain, first in zip(game.domains, game.space.layout.offsets, strict=False):
        if isinstance(domain, Ball):
            own = slice(first, first + domain.size)
            moved.append(off := profiles[profiles[:, own].any(1)])
            off[:, own] *= float(domain.radius) / np.linalg.norm(off[:, own], axis=1, keepdims=True)
    return np.vstack(moved)


def _newton_steps(
    game: AbstractGame, points: np.ndarray, tangents: np.ndarray, rounding: float
) -> tuple[np.ndarray, np.ndarray]:
    """The least steps within each face, NaN where there are none, and the Jacobians behind them."""
    found = evaluate(_linearised, game=game, y=leading(as_float(points, "starts"), 1))
    # A pseudogradient may be infinite in a direction that leaves the face.
    free = tangents.any(-1)
    values = np.where(free, np.asarray(found[0], float), 0)[..., None]
    slopes = np.where(free[:, None] & free[..., None], np.asarray(found[1], float), 0)
    lost = ~np.isfinite(values + slopes).all((1, 2))
    values[lost], slopes[lost] = np.nan, 0
    values, slopes = tangents @ values, tangents @ slopes @ tangents
    # Each player's equations are in units of its own.
    sizes = np.abs(slopes).max(-1, keepdims=True)
    sizes[sizes == 0] = np.inf
    values, slopes = values / sizes, slopes / sizes
    return (tangents @ np.linalg.pinv(slopes, rounding) @ values)[..., 0], slopes


def _linearised(game: AbstractGame, y: Vector) -> tuple[Vector, Float[Array, "n n"]]:
    game, y = promoted((game.levelled(), y))
    return game.operator(y), jax.jacfwd(game.operator)(y)


def _tangents(game: AbstractGame, profiles: np.ndarray) -> np.ndarray:
    """For each profile, the projection onto the directions that stay within its face."""
    layout = game.space.layout
    tangents = np.zeros((*profiles.shape, profiles.shape[1]))
    for domain, part, first in zip(
        game.domains, layout.split(profiles), layout.offsets, strict=False
    ):
        room = np.ones_like(part)
        if isinstance(domain, Box):
            room = np.minimum(part - np.asarray(domain.low), np.asarray(domain.high) - part)
        elif isinstance(domain, Simplex | Orthant):
            room = part
        free = 1.0 * (room > 1e-6 * room.max(0))
        own = free[:, None] * np.eye(domain.size)
        if isinstance(domain, Simplex):
            own -= free[:, None] * free[..., None] / free.sum(1)[:, None, None]
        tangents[:, first : first + domain.size, first : first + domain.size] = own
    return tangents
