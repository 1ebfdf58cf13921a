"""One player's best response to the others' mirror play, found by optimisation alone."""

import functools
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, final

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from mirrorjax._arrays import Numbers, as_count, common_float, is_traced, require, require_positive
from mirrorjax._functions import as_function, expect_shape
from mirrorjax._linalg import matmul
from mirrorjax.batching import member_keys, select
from mirrorjax.domains import AbstractUnconstrained, Scalar, Vector, as_profile
from mirrorjax.mdg._bounds import mean_and_error
from mirrorjax.mdg._game import MirrorDifferentialGame

if TYPE_CHECKING:
    import optax

Control = Callable[[Scalar, Vector], Vector]

_TOLERANCE = 1e-3  # of the cost, relative to the players' values
_STANDARD_ERRORS = 4
_STEPS = 128
_FRESH_PATHS = 4096
_REFINEMENT = 4  # of the step, on the fresh paths
_MEMORY = 30  # of L-BFGS
_LEAST_SHARE = 1e-6  # of an update; if even that is rejected, the search has ended
_DECAY = 1e-4  # of Adam's learning rate, over all iterations


@final
class Reply(eqx.Module):
    """The policy in which `player` uses `control(t, scores)`, and the others use mirror play."""

    mdg: MirrorDifferentialGame
    control: Control
    player: int = eqx.field(static=True)

    def __call__(self, t: Scalar, scores: Vector) -> Vector:
        parts = list(self.mdg.game.split(self.mdg.policy(t, scores)))
        parts[self.player] = expect_shape(
            self.control(t, scores), parts[self.player].shape, "guess"
        )
        return jnp.concatenate(parts)


class BestResponse(NamedTuple):
    """The result of `best_response`."""

    policy: Reply
    """All players' policy, for `mdg.rollout`. The optimised control is `policy.control`."""
    cost: Scalar
    """What it costs the player; NaN if the default control has not converged."""
    value: Scalar
    """What the theory says is the least cost."""
    history: Float[Array, " iterations+1"]
    """The least cost so far on the paths that were optimised, from the guess on."""
    converged: Bool[Array, ""]
    """Whether the policy's cost attains `value`, to 0.1% of the sum of the players' values."""


def best_response(
    mdg: MirrorDifferentialGame,
    scores: Numbers,
    player: int,
    *,
    guess: Control | None = None,
    degree: int = 32,
    optimizer: "optax.GradientTransformation | None" = None,
    iterations: int = 1000,
    steps: int | None = None,
    key: PRNGKeyArray | None = None,
) -> BestResponse:
    """Minimise one player's cost over its control, while the others use mirror play.

    Nothing here knows the answer, so arriving at mirror play and at `mdg.value` tests the theory.
    It takes one game and one start; use `jax.vmap` for more.

    Args:
        mdg: The differential game.
        scores: The start, `(n,)`.
        player: Its index, from 0.
        guess: A pytree that can be called as `(t, scores) -> (n_i,)`, such as an equinox module.
            Its floating arrays are optimised. By default, a polynomial in time that starts at zero;
            with noise, plus a linear feedback.
        degree: Of that polynomial.
        optimizer: From optax. By default L-BFGS; or on a bounded domain, where stage costs have
            kinks, Adam with shrinking steps.
        iterations: The most evaluations of the cost, after that of the guess.
        steps: How many equal steps each path takes while it is optimised. By default 128, or
            adaptive steps on an unbounded domain without noise.
        key: With noise, the mean is minimised over one path for each of these keys.

    Returns:
        A `BestResponse`. Its `cost` is measured apart from the search's own errors: with adaptive
        steps, or with noise on 4,096 fresh paths with shorter steps. Outside `jit`, it warns if the
        default control has not converged.

    >>> import mirrorjax as mj
    >>> mdg = mj.MirrorDifferentialGame(mj.games.matching_pennies(), mj.Entropy(), 2.0, [0.5] * 4)
    >>> found = mj.mdg.best_response(mdg, [1.0, 0.0, 0.0, 0.5], player=0)
    >>> print(found.converged, f"{found.cost:.3f} {found.value:.3f}")
    True 0.120 0.120
    """
    scores, sizes = as_profile(scores, mdg.game.space, "scores"), mdg.game.sizes
    if mdg.batch_shape or scores.ndim > 1:
        raise ValueError(
            "`best_response` takes one game and one start. Use `jax.vmap` for a batch."
        )
    if isinstance(player, bool) or player not in range(len(sizes)):
        raise ValueError(f"`player` must be an index from 0 to {len(sizes) - 1}, not {player!r}.")
    require_positive(mdg.horizon, "horizon")
    has_kinks = mdg.game.domains[player].bounded
    if steps is None and (has_kinks or mdg.noise_level is not None):
        steps = _STEPS
    if guess is None:
        zeros = functools.partial(jnp.zeros, dtype=common_float((mdg, scores)))
        feedback = None if mdg.noise_level is None else zeros((sizes[player], len(scores)))
        guess = _Polynomial(zeros((as_count(degree, "degree") + 1, sizes[player])), feedback)
    elif not any(map(eqx.is_inexact_array, jax.tree.leaves(as_function(guess, "guess")))):
        raise ValueError("`guess` holds no arrays to optimise. Make it an equinox module.")
    problem = _Problem(
        mdg,
        scores,
        None if key is None else member_keys(key).value,
        int(player),
        None if steps is None else as_count(steps, "steps"),
        has_kinks,
    )
    policy, history = _minimise(problem, guess, optimizer, as_count(iterations, "iterations"))
    require(
        lambda xp, cost: xp.isfinite(cost),
        history[0],
        message="The first control has no finite cost, so it cannot be improved. Give another "
        "`guess`, or more `steps`. If a cost is linear on `Reals`, only mirror play is finite.",
    )
    cost, value, converged = _judge(problem, policy, history)
    if isinstance(guess, _Polynomial):  # a user's own control need not be able to attain the value
        if not is_traced(converged) and not converged:
            warnings.warn(
                f"best_response: the search failed to converge, so `cost` is NaN. Its policy costs "
                f"{cost:.6g}, and the value is {value:.6g}. Raise `degree` and `iterations`; with "
                "noise, raise `steps` and the number of keys, or give a nonlinear `guess`.",
                RuntimeWarning,
                stacklevel=2,
            )
        cost = jnp.where(converged, cost, jnp.nan)
    return BestResponse(policy, cost, value, history, converged)


@final
class _Polynomial(eqx.Module):
    """Legendre's polynomials in a time from 0 to 1. Orthonormal ones converge fastest."""

    coefficients: Float[Array, "degree+1 own"]
    feedback: Float[Array, "own n"] | None

    def __call__(self, time: Scalar, moved: Vector) -> Vector:
        s = 2 * time - 1

        def recur(last: tuple[Scalar, Scalar], k: Scalar) -> tuple[tuple[Scalar, Scalar], Scalar]:
            before, now = last
            return (now, ((2 * k + 1) * s * now - k * before) / (k + 1)), jnp.sqrt(2 * k + 1) * now

        degrees = jnp.arange(len(self.coefficients), dtype=s.dtype)
        _, basis = lax.scan(recur, (jnp.zeros_like(s), jnp.ones_like(s)), degrees)
        control = matmul(basis, self.coefficients)
        return control if self.feedback is None else control + matmul(self.feedback, moved)


@final
class _FromStart(eqx.Module):
    """A polynomial control, in the game's own time and scores."""

    polynomial: _Polynomial
    horizon: Scalar
    start: Vector

    def __call__(self, t: Scalar, scores: Vector) -> Vector:
        return self.polynomial(t / self.horizon, scores - self.start)


@final
class _Problem(eqx.Module):
    mdg: MirrorDifferentialGame
    start: Vector
    key: PRNGKeyArray | None
    player: int = eqx.field(static=True)
    steps: int | None = eqx.field(static=True)
    has_kinks: bool = eqx.field(static=True)  # as the conjugate may, on a bounded domain

    def speed(self) -> Scalar:
        """How fast scores move at the start, which is the scale of a control."""
        control = self.mdg.policy(0, self.start)
        return jnp.abs(control - self.mdg.game.space.score_shift(control)).max()

    def policy(self, control: Control) -> Reply:
        if isinstance(control, _Polynomial):
            control = _FromStart(control, self.mdg.horizon, self.start)
        return Reply(self.mdg, control, self.player)

    def costs(self, policy: Reply, key: PRNGKeyArray | None, steps: int | None) -> Array:
        """The player's cost on each path."""
        dt, most = (None, None) if steps is None else (self.mdg.horizon / steps, steps + 1)
        path = self.mdg.rollout(self.start, policy, key, dt, max_steps=most)
        return path.cost[..., self.player].ravel()

    def objective(self, control: Control) -> Scalar:
        return self.costs(self.policy(control), self.key, self.steps).mean()


@eqx.filter_jit
def _judge(problem: _Problem, policy: Reply, history: Array) -> tuple[Scalar, Scalar, Array]:
    """The cost of `policy`, the value, and whether they agree.

    A search exploits the errors of its fixed steps and the luck of its paths, so neither is reused.
    """
    mdg, cost, error = problem.mdg, history[-1], 0
    if mdg.noise_level is not None:
        assert problem.key is not None
        assert problem.steps is not None
        keys = jax.random.split(jax.random.fold_in(problem.key.ravel()[0], 1), _FRESH_PATHS)
        cost, error = mean_and_error(problem.costs(policy, keys, _REFINEMENT * problem.steps), 0)
    elif problem.steps is not None:
        [cost] = problem.costs(policy, None, None)
    values = mdg.value(0, problem.start)
    rounding = jnp.finfo(cost.dtype).eps ** 0.75 * (1 + jnp.abs(history[0]))
    tolerance = _TOLERANCE * values.sum() + _STANDARD_ERRORS * error + rounding
    surplus = cost - values[problem.player]
    # With noise under a steep map, the value is only an upper bound.
    free = all(isinstance(block, AbstractUnconstrained) for block in mdg.game.space.blocks)
    miss = jnp.abs(surplus) if free or mdg.noise_level is None else surplus
    return cost, values[problem.player], (miss <= tolerance) & jnp.isfinite(tolerance)


class _Search(NamedTuple):
    params: Any
    cost: Scalar
    state: Any  # the optimizer's
    change: Any
    share: Scalar  # of `change`, to try next
    best: Any
    least: Scalar


@eqx.filter_jit
def _minimise(
    problem: _Problem, guess: Control, optimizer: Any, iterations: int
) -> tuple[Reply, Float[Array, " iterations+1"]]:
    """A rejected update is tried again shorter. A line search would compile the cost twice."""
    import optax

    params, rest = eqx.partition(guess, eqx.is_inexact_array)
    # L-BFGS must descend; another optimizer may rise before it falls.
    descends = optimizer is None and not problem.has_kinks
    if descends:
        optimizer = optax.lbfgs(1.0, _MEMORY, linesearch=None)
    elif optimizer is None:
        # At a kink the gradient does not shrink near the minimum, so the steps must.
        shrinking = optax.exponential_decay(1.0, iterations, _DECAY)
        optimizer = optax.chain(optax.adam(shrinking, b2=0.99), optax.scale(problem.speed() / 10))
    evaluate = jax.value_and_grad(lambda params: problem.objective(eqx.combine(params, rest)))

    def attempt(now: _Search) -> _Search:
        trial = jax.tree.map(
            lambda x, dx: x + now.share.astype(x.dtype) * dx, now.params, now.change
        )
        cost, gradient = evaluate(trial)
        change, state = optimizer.update(gradient, now.state, trial)
        best = select(cost < now.least, (trial, cost), (now.best, now.least))
        taken = _Search(trial, cost, state, change, jnp.ones_like(cost), *best)
        accepted = cost < (now.cost if descends else jnp.inf)
        return select(accepted, taken, now._replace(share=now.share / 4))

    def iterate(now: _Search, _: None) -> tuple[_Search, Scalar]:
        now = lax.cond(now.share > _LEAST_SHARE, attempt, lambda now: now, now)
        return now, now.least

    unseen = jnp.full((), jnp.inf, common_float((problem.mdg, problem.start, guess)))
    still = jax.tree.map(jnp.zeros_like, params)
    first = _Search(
        params, unseen, optimizer.init(params), still, jnp.ones_like(unseen), params, unseen
    )
    last, history = lax.scan(iterate, first, length=iterations + 1)
    return problem.policy(eqx.combine(last.best, rest)), history
