"""The dynamics next to a rest point, to first order.

Scores need not rest where strategies do: they drift along the normals of the profile's face. So the
face has a Jacobian, and each normal has only a drift, which moves the strategy as the map dictates.
"""

from collections.abc import Sequence
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from mirrorjax._linalg import Matrix, matmul
from mirrorjax.analysis._face import ROUNDING, Face, along, find_face
from mirrorjax.domains import Reals, Scalar, Vector
from mirrorjax.dynamics import Learner, LearnerState, Scores
from mirrorjax.dynamics import learner as online_learner
from mirrorjax.dynamics.rules import AbstractRule
from mirrorjax.games import affine
from mirrorjax.mirrors import Euclidean, Geometry, scale_finite


class Linearised(NamedTuple):
    """One member next to a profile."""

    at_rest: Bool[Array, ""]
    curved: Bool[Array, ""]  # on a sphere, where the Jacobian changes as the scores drift
    tangent: Matrix  # projects onto the face
    slope: Matrix  # of the signal in the scores, times the speed, on the face
    rounding: Scalar  # in `slope`
    held: Bool[Array, " n"]  # the normals
    drift: Vector  # of each normal's score, positive away from the face; NaN if undetermined
    escape: Vector  # each normal's eigenvalue in continuous time


def linearise(learner: Learner, speed: Array, profile: Vector, tol: Scalar) -> Linearised:
    """The dynamics of `learner` at `profile`. `speed` is the rate, or the step size."""
    game, geometry, now = learner.game, learner.geometry, jnp.zeros_like(tol)
    temperature, discount, speed = (
        jnp.broadcast_to(x, profile.shape)
        for x in (learner.temperature.at(now), learner.discount.at(now), speed)
    )
    face, forgets = find_face(game, profile, tol), discount > 0
    own = geometry.score(face.profile)
    steep = jnp.isinf(own)
    # Off the kink of a map that is not steep, so that the derivative is that within the face.
    depth = lax.stop_gradient(1 + jnp.abs(jnp.where(steep, 0, own)).max())
    undiscounted = scale_finite(own + depth * face.outward, temperature)
    # The signal is affine in the score, which under a discount rests where it vanishes.
    pull = learner.signal(now, jnp.zeros_like(profile), game.operator(profile))
    score = jnp.where(forgets, -pull / jnp.where(forgets, discount, 1), undiscounted)
    # A steep map holds a chance of exactly zero, though the discount would raise any other.
    wanted = learner.strategy(now, score)
    stuck = forgets & steep & (face.profile == profile) & (jnp.abs(wanted - profile) > face.reach)
    learner, score = learner.pin(jnp.where(stuck, own, score))

    held = jnp.where(forgets, stuck, face.outward != 0)
    identity = jnp.eye(len(profile), dtype=profile.dtype)
    tangent = jax.vmap(lambda row: along(game.space, ~held, row))(identity)
    choice = jax.jacfwd(lambda x: learner.strategy(now, x))(score)
    costs = jnp.where(held[:, None] | held, 0, jax.jacfwd(game.operator)(profile))
    slope = speed[:, None] * (matmul(costs, choice) + discount * identity)
    terms = speed[:, None] * matmul(jnp.abs(costs), jnp.abs(choice))

    leeway = face.reach + matmul(jnp.abs(choice), face.doubt / jnp.where(forgets, discount, 1))
    chosen = jnp.abs(learner.strategy(now, score) - profile) <= leeway
    unmoved = face.balanced & (steep | (face.margin >= 0))
    drift = -speed * face.margin / temperature
    # With a tie and no steepness, the dynamics are only piecewise linear.
    drift = jnp.where(stuck, jnp.inf, jnp.where(steep | (face.margin != 0), drift, jnp.nan))
    sensitivity = jnp.where(steep, _sensitivity(geometry, face), jnp.inf)
    return Linearised(
        at_rest=((speed == 0) | jnp.where(forgets, chosen, unmoved)).all(),
        curved=(face.on_sphere & ~forgets).any(),
        tangent=tangent,
        slope=matmul(tangent, matmul(slope, tangent)),
        rounding=ROUNDING * jnp.finfo(profile.dtype).eps * terms.max(),
        held=held,
        drift=jnp.where(speed == 0, 0, drift),
        escape=jnp.where(speed == 0, 0, _escape(drift, sensitivity)),
    )


def _escape(drift: Vector, sensitivity: Vector) -> Vector:
    """`drift * sensitivity`, where an infinite factor wins and has no derivative."""
    infinite = jnp.isinf(drift) | jnp.isinf(sensitivity)
    product = jnp.where(infinite, 0, drift) * jnp.where(infinite, 0, sensitivity)
    return jnp.where(infinite, lax.stop_gradient(drift) * jnp.inf, product)


def _sensitivity(geometry: Geometry, face: Face) -> Vector:
    """The limit of `d log(distance) / d score` at a steep bound: 1 under entropy, 0 if steeper."""
    eps = jnp.finfo(face.profile.dtype).eps
    inward = geometry.per_coordinate(lambda kernel: kernel.domain.interior()) - face.profile

    def stiffness(share: Scalar) -> Vector:
        step = (share * inward).astype(face.profile.dtype)
        slope = jax.jvp(geometry.score, (face.profile + step,), (step,))[1]
        return jnp.where(face.outward == 0, 1, jnp.abs(slope))

    far, close = jax.vmap(stiffness)(eps ** jnp.array([0.4, 0.6]))
    return jnp.where(close > (1 + eps**0.25) * far, 0, 1 / close)


def round_matrix(slope: Matrix, sizes: Sequence[int], rule: AbstractRule, turns: bool) -> Matrix:
    """The matrix of one round in which the signal is `slope @ score`.

    It acts on the score, followed by the last signal if the rule remembers it.
    """
    origin, lines = jnp.zeros(len(slope), slope.dtype), {size: Reals(size) for size in set(sizes)}
    game = affine(slope, origin, [lines[size] for size in sizes])
    players = online_learner(game, Euclidean(), step_size=1, rule=rule, alternate=turns)
    start = players.init(Scores(origin))

    def carried(state: LearnerState) -> list[Vector]:
        parts = state.end.point.score, state.end.stepper.last_signal
        return [part for part in parts if part is not None]

    def advance(flat: Vector) -> Vector:
        state = eqx.tree_at(carried, start, list(flat.reshape(-1, len(slope))))
        return jnp.concatenate(carried(players.step(state)))

    return jax.jacfwd(advance)(jnp.concatenate(carried(start)))
