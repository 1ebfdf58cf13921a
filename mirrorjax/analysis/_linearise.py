"""The dynamics next to a rest point, to first order.

Scores need not rest where strategies do: they drift along the normals of the profile's face. So the
face has a Jacobian, and each normal has only a drift, which moves the strategy as the map dictates.
On a simplex, scores are measured from that of the main action, which leaves small entries small.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from mirrorjax._linalg import Matrix, matmul, solve_general
from mirrorjax.analysis._face import ROUNDING, Face, at_reference, find_face
from mirrorjax.domains import AbstractDomain, Reals, Scalar, Vector
from mirrorjax.dynamics import Learner, LearnerState, Scores
from mirrorjax.dynamics import learner as online_learner
from mirrorjax.dynamics.rules import AbstractRule
from mirrorjax.games import AbstractGame, affine
from mirrorjax.mirrors import Euclidean, Geometry, scale_finite

_NEWTON_STEPS = 2
_SHORT = 7  # bits after the first, in a number that was hardly made by rounding


class Linearised(NamedTuple):
    """One member next to a profile."""

    at_rest: Bool[Array, ""]
    curved: Bool[Array, ""]  # on a sphere, where the Jacobian changes as the scores drift
    active: Bool[Array, " n"]  # the face's coordinates: neither held nor a simplex's main action
    slope: Matrix  # of the signal in the active scores, times the speed
    error: Matrix  # in each entry of `slope`
    nullity: Int[Array, ""]  # how many independent null vectors `slope` is known to have
    held: Bool[Array, " n"]  # the normals
    drift: Vector  # of each normal's score, positive away from the face; NaN if undetermined
    escape: Vector  # each normal's eigenvalue in continuous time


def linearise(
    game: AbstractGame, learner: Learner, speed: Array, profile: Vector, tol: Scalar | None
) -> Linearised:
    """The dynamics of `learner` in `game` at `profile`. `speed` is the rate, or the step size."""
    geometry, now = learner.geometry, jnp.zeros((), profile.dtype)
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
    main = game.space.per_coordinate(_main_action, jnp.where(held, -1, face.profile))
    active = ~held & ~main
    steps = _Refinement(game, learner, discount, face, main, active).run(score)
    costs, slopes = steps.costs[-1], speed[:, None] * steps.slope
    # What the last step changed bounds what is left, even where convergence is only linear.
    error = speed[:, None] * steps.rounding[-1] + 4 * jnp.abs(slopes[-1] - slopes[-2])

    chosen = jnp.abs(learner.strategy(now, score) - profile) <= steps.leeway[0]
    unmoved = face.balanced & (steep | (face.margin >= 0))
    drift = -speed * face.margin / temperature
    # With a tie and no steepness, the dynamics are only piecewise linear.
    drift = jnp.where(stuck, jnp.inf, jnp.where(steep | (face.margin != 0), drift, jnp.nan))
    sensitivity = jnp.where(steep, _sensitivity(geometry, face), jnp.inf)
    return Linearised(
        at_rest=((speed == 0) | jnp.where(forgets, chosen, unmoved)).all(),
        curved=(face.on_sphere & ~forgets).any(),
        active=active,
        slope=slopes[-1],
        error=error,
        nullity=_nullity(slopes[-1], costs, active, forgets.any()),
        held=held,
        drift=jnp.where(speed == 0, 0, drift),
        escape=jnp.where(speed == 0, 0, _escape(drift, sensitivity)),
    )


class _Step(NamedTuple):
    costs: Matrix  # the Jacobian of F on the face
    slope: Matrix  # of the signal in the active scores
    rounding: Matrix  # in `slope`
    leeway: Vector  # how far from a rest point the profile may be


class _Refinement(NamedTuple):
    """Newton's method from the profile to the rest point that it stands for."""

    game: AbstractGame
    learner: Learner
    discount: Vector
    face: Face
    main: Bool[Array, " n"]
    active: Bool[Array, " n"]

    def run(self, score: Vector) -> _Step:
        """The linearisation at `score`, and after each step."""
        return lax.scan(lambda at, _: self._step(at), score, length=_NEWTON_STEPS + 1)[1]

    def _step(self, score: Vector) -> tuple[Vector, _Step]:
        now, eps, active = jnp.zeros((), score.dtype), jnp.finfo(score.dtype).eps, self.active
        choice, strategy = jax.jacfwd(lambda x: (self.learner.strategy(now, x),) * 2, has_aux=True)(
            score
        )
        jacobian, gradient = jax.jacfwd(lambda y: (self.game.operator(y),) * 2, has_aux=True)(
            strategy
        )
        costs, terms = self._on_face(jacobian, -1), self._on_face(jnp.abs(jacobian), 1)
        moves = jnp.where(active[:, None] & active, choice, 0)
        forgetting = jnp.diag(active * self.discount)
        slope = matmul(costs, moves) + forgetting
        # Payoffs were rounded when they were stored, with any constant that is in them.
        rounding = eps * (
            matmul(terms + ROUNDING / 2 * jnp.abs(costs), jnp.abs(moves)) + forgetting
        )
        score_doubt = jnp.where(self.discount > 0, self.face.doubt / self.discount, 0)
        leeway = self.face.reach + matmul(jnp.abs(choice), score_doubt)

        signal = self._relative(self.learner.signal(now, score, gradient), -1)
        signal = jnp.where(jnp.abs(signal) > eps * self._relative(jnp.abs(gradient), 1), signal, 0)
        system = lax.stop_gradient((slope + jnp.diag(~active).astype(slope.dtype), signal))
        move = solve_general(*system)
        short = (jnp.abs(matmul(moves, move)) <= ROUNDING * leeway).all()
        return score - jnp.where(short, move, 0), _Step(costs, slope, rounding, leeway)

    def _relative(self, vector: Vector, sign: int) -> Vector:
        """The active entries of `vector`, each plus `sign` times that of its main action."""
        main = at_reference(self.game.space, self.main, vector)
        return jnp.where(self.active, vector + sign * main, 0)

    def _on_face(self, matrix: Matrix, sign: int) -> Matrix:
        relative = jax.vmap(lambda column: self._relative(column, sign), in_axes=1)
        return relative(relative(matrix))


def _main_action(domain: AbstractDomain, strategy: Vector) -> Bool[Array, " n"]:
    return (jnp.arange(domain.size) == jnp.argmax(strategy)) & bool(domain.equalities)


def _nullity(slope: Matrix, costs: Matrix, active: Array, forgets: Array) -> Int[Array, ""]:
    """Rounding cannot tell a zero eigenvalue from a small one, so a zero needs a reason.

    One is an empty row or column. Another is singular `costs` of short numbers, such as whole ones.
    """
    slope, costs = lax.stop_gradient((slope, costs))
    empty = [(active & (slope == 0).all(axis)).sum() for axis in (0, 1)]
    short = (lax.reduce_precision(costs, jnp.finfo(costs.dtype).nexp, _SHORT) == costs).all()
    rank = jnp.linalg.matrix_rank(jnp.where(short & jnp.isfinite(costs), costs, 0))
    return jnp.stack([*empty, jnp.where(short & ~forgets, active.sum() - rank, 0)]).max()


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


def round_change(
    local: Linearised, sizes: Sequence[int], rule: AbstractRule, turns: bool
) -> tuple[Matrix, Matrix]:
    """The Jacobian of one round less the identity, and the error in each of its entries.

    It acts on the score, followed by the last signal if the rule remembers it.
    """
    slope, size = local.slope, len(local.slope)
    origin, lines = jnp.zeros(size, slope.dtype), {size: Reals(size) for size in set(sizes)}

    def players(centre: Vector) -> Any:
        game = affine(slope, matmul(slope, centre), [lines[size] for size in sizes])
        return online_learner(game, Euclidean(), step_size=1, rule=rule, alternate=turns)

    def carried(state: LearnerState) -> list[Vector]:
        parts = state.end.point.score, state.end.stepper.last_signal
        return [part for part in parts if part is not None]

    start = lax.stop_gradient(players(origin).init(Scores(origin)))

    def advance(flat: Vector, centre: Vector) -> Vector:
        state = eqx.tree_at(carried, start, list(flat.reshape(-1, size)))
        return jnp.concatenate(carried(players(centre).step(state)))

    matrix, moved = jax.jacfwd(advance, (0, 1))(jnp.concatenate(carried(start)), origin)
    change = matrix - jnp.eye(len(matrix), dtype=matrix.dtype)
    # Moving the game rather than the score gives the same change, without the rounding of the
    # identity, unless the rule reads the score itself.
    rounding = ROUNDING * jnp.finfo(slope.dtype).eps * jnp.abs(matrix[:, :size])
    same = jnp.abs(moved - change[:, :size]) <= rounding
    change = change.at[:, :size].set(jnp.where(same, moved, change[:, :size]))
    error = local.error + matmul(jnp.abs(slope), local.error) + matmul(local.error, jnp.abs(slope))
    return change, jnp.tile(error, (len(change) // size,) * 2)
