"""Following the logit branch, the curve `x = prior - precision F(Q(x))` from precision 0 upward.

In a monotone game it is the implicit mirror step, as the step grows. In a finite game it may turn
back, but it ends at an equilibrium (McKelvey and Palfrey, 1995), so it is followed by arc length.
Positions are `asinh(x)` and `log(1 + precision)`, in which the curve becomes a straight line.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from mirrorjax._linalg import solve_general, solve_oriented
from mirrorjax.analysis._solve._units import centred, generic
from mirrorjax.batching import select
from mirrorjax.domains import AbstractUnconstrained, Ball, PerPlayer, Scalar, Space, Vector
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import Entropy, Euclidean, Geometry, LogBarrier, as_mirrors

_ACCURACY = (1e-3, 0.1)  # of the last correction: where rounding allows, and at worst
_MOST_CORRECTIONS = 5
_AIM = 0.1  # for the first correction of a step
_LEAST_COSINE = 0.8  # between tangents before and after a step
_BIFURCATION = 1e-3  # a step this short that reverses the orientation has not jumped branches
_SHORTEST = 1e-3  # as a share of that step
_MOST_CHANGE = 0.7  # in the Jacobian, relative to itself; passing a singular one takes at least 1
_CRAWL, _PATIENCE = 0.01, 200  # so many steps of less than this, on average, lead nowhere

Position = Float[Array, " n+1"]
Jacobian = Float[Array, "n n+1"]  # of the mismatch, in the scores and the precision


class Place(NamedTuple):
    """How far one member has come."""

    position: Position
    tangent: Position
    orientation: Scalar
    length: Scalar  # of the next step
    steps: Array
    lag: Scalar  # how many steps it has fallen behind a crawl
    attempt: Array
    jacobian: Jacobian | None


class _Correction(NamedTuple):
    position: Position
    tangent: Position
    orientation: Scalar
    first: Scalar  # the size of the first correction
    last: Scalar
    made: Array
    jacobian: Jacobian | None


def smooth_geometry(space: Space) -> Geometry:
    """Entropy wherever it applies, and elsewhere a map that keeps choices off the boundary."""
    kinds = {AbstractUnconstrained: Euclidean, Ball: LogBarrier, object: Entropy}
    maps = [
        next(build() for kind, build in kinds.items() if isinstance(block, kind))
        for block in space.blocks
    ]
    each = PerPlayer(*(maps[group] for group, _ in space.layout.places))
    return Geometry(as_mirrors(each if len(set(map(type, maps))) > 1 else maps[0], space), space)


class Branch(NamedTuple):
    """The curve of one game, up to the log precision `end`.

    Any branch leads to an equilibrium. A `faithful` one takes the care never to jump to another.
    """

    game: AbstractGame
    geometry: Geometry
    weights: Vector  # of the pseudogradient, which bring it to about 1
    rounding: Vector  # in the pseudogradient
    prior: Vector
    tilts: tuple[float, ...]  # each attempt's nudge of the prior off bifurcations; gone by the end
    end: Scalar
    faithful: bool = False

    def begin(self, attempt: Array) -> Place:
        """The place at precision 0."""
        score = self.prior + self._tilt(attempt)
        position, one = jnp.append(jnp.arcsinh(score), 0), jnp.ones_like(self.end)
        upward = jnp.zeros_like(position).at[-1].set(1)
        slope = jax.jvp(lambda at: self._mismatch(at, attempt), (position,), (upward,))[1]
        tangent = jnp.append(-slope / jnp.hypot(score, 1), 1)
        tangent = tangent / jnp.abs(tangent).max()
        identity = jnp.eye(len(score), dtype=score.dtype)
        jacobian = jnp.column_stack([identity, slope]) if self.faithful else None
        return Place(position, tangent, one, one / 2, 0 * attempt, 0 * one, attempt, jacobian)

    def strategy(self, place: Place) -> Vector:
        """The profile at `place`."""
        return self.geometry.choice(jnp.sinh(place.position[:-1]))

    def follow(self, place: Place, target: Scalar) -> Place:
        """Go on to the log precision `target`. If the curve is lost, start on the next tilt."""

        def lost(place: Place) -> Array:
            patience = 10 if self.faithful else 1
            stuck = ~(place.length >= _SHORTEST * self._resolution())
            stuck |= place.lag > patience * _PATIENCE
            return stuck | (place.steps > patience * (1000 + 50 * place.position.size))

        def advance(place: Place) -> Place:
            if len(self.tilts) > 1:
                place = lax.cond(lost(place), lambda: self.begin(place.attempt + 1), lambda: place)
            return self._step(place, target)

        def going(place: Place) -> Array:
            exhausted = lost(place) & (place.attempt == len(self.tilts) - 1)
            return (place.position[-1] < target) & ~exhausted

        return lax.while_loop(going, advance, place)

    def _tilt(self, attempt: Array) -> Vector:
        count, sizes = len(self.tilts), jnp.array(self.tilts, self.prior.dtype)
        chosen = jnp.where(jnp.arange(count) == attempt, sizes, 0)
        return (chosen[:, None] * generic(self.prior, count)).sum(0)

    def _resolution(self) -> float:
        """Branches that pass closer than this are taken to cross."""
        return float(jnp.finfo(self.prior.dtype).eps) ** 0.5 if self.faithful else _BIFURCATION

    def _accuracy(self, place: Place) -> Scalar:
        finest, coarsest = _ACCURACY
        if self.faithful:
            finest = jnp.clip(place.length / 30, self._resolution(), finest)
        rounding = jnp.exp(place.position[-1]) * (self.weights * self.rounding).max()
        return jnp.clip(rounding, finest, coarsest)

    def _mismatch(self, position: Position, attempt: Array) -> Vector:
        score, height = jnp.sinh(position[:-1]), position[-1]
        strategy = self.geometry.choice(score)
        force = self.weights * centred(self.game.space, self.game.operator(strategy), strategy)
        prior = self.prior + self._tilt(attempt) * (1 - height / self.end)
        return score - prior + jnp.expm1(height) * force

    def _step(self, place: Place, target: Scalar) -> Place:
        upward = jnp.arange(place.position.size) == place.position.size - 1
        rise, remaining = place.tangent[-1], target - place.position[-1]
        lands = place.length * rise >= remaining
        length = jnp.where(lands, remaining / rise, place.length)
        guess = place.position + length * place.tangent
        accuracy = self._accuracy(place._replace(position=guess))
        found = self._correct(place, guess, jnp.where(lands, upward, place.tangent), accuracy)
        position = jnp.where(lands & upward, target, found.position)
        cosine = jnp.sum(found.tangent * place.tangent) / (
            jnp.linalg.norm(found.tangent) * jnp.linalg.norm(place.tangent)
        )
        steers = cosine >= _LEAST_COSINE  # else the step keeps straight on, through a bifurcation
        holds_course = steers & (found.orientation == place.orientation)
        growth = jnp.clip(jnp.sqrt(_AIM / found.first), 0.5, 2)
        if self.faithful:
            change = _change(place, found) / _MOST_CHANGE
            holds_course &= change <= 1
            steers |= (change <= 0.3) & (found.orientation == place.orientation)  # a sharp bend
            growth = jnp.where(holds_course, jnp.minimum(growth, 0.8 / change), growth)
        accepted = (found.last <= self._accuracy(place)) & (position[-1] <= target)
        accepted &= holds_course | (length <= self._resolution())
        moved = place._replace(
            position=position,
            tangent=jnp.where(steers, found.tangent, place.tangent),
            orientation=found.orientation,
            length=jnp.where(lands, place.length, length * growth),
            jacobian=found.jacobian,
        )
        place = select(accepted, moved, place._replace(length=length / 2))
        lag = jnp.maximum(place.lag + 1 - jnp.where(accepted, length / _CRAWL, 0), 0)
        return place._replace(steps=place.steps + 1, lag=lag)

    def _correct(
        self, place: Place, guess: Position, normal: Position, accuracy: Scalar
    ) -> _Correction:
        """Newton's method from `guess` to the curve, within the plane with that `normal`."""

        def improve(now: _Correction) -> _Correction:
            jacobian, value = jax.jacfwd(
                lambda at: (self._mismatch(at, place.attempt),) * 2, has_aux=True
            )(now.position)
            right = jnp.stack([jnp.append(value, 0), jnp.append(jnp.zeros_like(value), 1)], 1)
            solved, orientation = solve_oriented(jnp.vstack([jacobian, normal]), right)
            move, tangent = solved.T
            # At a bifurcation the system is singular, and would make a move of rounding.
            move = jnp.where(jnp.abs(value).max() <= 8 * jnp.finfo(value.dtype).eps, 0, move)
            size = jnp.abs(move).max()
            return _Correction(
                now.position - move,
                tangent / jnp.abs(tangent).max(),
                orientation,
                jnp.where(now.made == 0, size, now.first),
                # One that does not halve may be heading for another branch.
                jnp.where(size <= now.last / 2, size, jnp.nan),
                now.made + 1,
                jacobian / _stretch(now.position) if self.faithful else None,
            )

        one = jnp.ones_like(self.end)
        return lax.while_loop(
            lambda now: (now.last > accuracy) & (now.made < _MOST_CORRECTIONS),
            improve,
            _Correction(guess, normal, one, one, one, jnp.int32(0), place.jacobian),
        )


def _stretch(position: Position) -> Position:
    """The derivative of the scores and the precision in `position`."""
    return jnp.append(jnp.cosh(position[:-1]), jnp.exp(position[-1]))


def _change(before: Place, after: _Correction) -> Scalar:
    """The root of the sum of squares of the eigenvalues of the relative change in the Jacobian.

    The orientation cannot show a step past two singularities at once, as nearly alike actions give.
    """
    assert before.jacobian is not None
    assert after.jacobian is not None
    stretch = _stretch(after.position)
    difference = (before.jacobian - after.jacobian) * stretch
    relative = solve_general(
        jnp.vstack([after.jacobian * stretch, before.tangent]),
        jnp.vstack([difference, jnp.zeros_like(stretch)]),
    )
    return jnp.sqrt(jnp.abs((relative * relative.T).sum()))
