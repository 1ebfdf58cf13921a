"""One player's best response to the others' mirror play, found by optimisation alone."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, final

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from mirrorjax._arrays import Numbers, as_count, common_float, require, require_positive
from mirrorjax._functions import as_function, expect_shape
from mirrorjax._linalg import matmul
from mirrorjax.batching import member_keys, select
from mirrorjax.domains import Scalar, Vector, as_profile
from mirrorjax.mdg._game import MirrorDifferentialGame

if TYPE_CHECKING:
    import optax

Control = Callable[[Scalar, Vector], Vector]

_LEAST_SHARE = 1e-6  # of an update; if even that is rejected, the search has ended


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
    """What it costs the player."""
    value: Scalar
    """What the theory says is the least cost."""
    history: Float[Array, " iterations+1"]
    """The least cost so far, from the guess on."""


def best_response(
    mdg: MirrorDifferentialGame,
    scores: Numbers,
    player: int,
    *,
    guess: Control | None = None,
    degree: int = 10,
    optimizer: "optax.GradientTransformation | None" = None,
    iterations: int = 100,
    steps: int = 50,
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
        optimizer: From optax. The default, L-BFGS, suits smooth costs; in finite games, whose stage
            costs have kinks, prefer Adam.
        iterations: The most evaluations of the cost, after that of the guess.
        steps: How many equal steps each path takes.
        key: With noise, the cost is the mean over one path for each of these keys.
    """
    scores, sizes = as_profile(scores, mdg.game.space, "scores"), mdg.game.sizes
    if mdg.batch_shape or scores.ndim > 1:
        raise ValueError(
            "`best_response` takes one game and one start. Use `jax.vmap` for a batch."
        )
    if isinstance(player, bool) or player not in range(len(sizes)):
        raise ValueError(f"`player` must be an index from 0 to {len(sizes) - 1}, not {player!r}.")
    require_positive(mdg.horizon, "horizon")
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
        as_count(steps, "steps"),
    )
    policy, history = _minimise(problem, guess, optimizer, as_count(iterations, "iterations"))
    require(
        lambda xp, cost: xp.isfinite(cost),
        history[0],
        message="The first control has no finite cost, so it cannot be improved. Give another "
        "`guess`, or more `steps`. If a cost is linear on `Reals`, only mirror play is finite.",
    )
    return BestResponse(policy, history[-1], mdg.value(0, scores)[player], history)


@final
class _Polynomial(eqx.Module):
    """Legendre's polynomials in a time from 0 to 1. Orthonormal ones converge fastest."""

    coefficients: Float[Array, "degree+1 own"]
    feedback: Float[Array, "own n"] | None

    def __call__(self, time: Scalar, moved: Vector) -> Vector:
        s = 2 * time - 1
        basis = [jnp.ones_like(s), s]
        for k in range(1, len(self.coefficients) - 1):
            basis.append(((2 * k + 1) * s * basis[k] - k * basis[k - 1]) / (k + 1))
        norms = jnp.sqrt(2 * jnp.arange(len(basis), dtype=s.dtype) + 1)
        control = matmul(norms * jnp.stack(basis), self.coefficients)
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
    steps: int = eqx.field(static=True)

    def policy(self, control: Control) -> Reply:
        if isinstance(control, _Polynomial):
            control = _FromStart(control, self.mdg.horizon, self.start)
        return Reply(self.mdg, control, self.player)

    def cost(self, control: Control) -> Scalar:
        # Fixed steps make the cost a smooth function of the control.
        dt = self.mdg.horizon / self.steps
        path = self.mdg.rollout(
            self.start, self.policy(control), self.key, dt, max_steps=self.steps + 1
        )
        return path.cost[..., self.player].mean()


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
    # L-BFGS must descend; a user's optimizer may rise before it falls.
    descends = optimizer is None
    optimizer = optax.lbfgs(1.0, linesearch=None) if descends else optimizer
    evaluate = jax.value_and_grad(lambda params: problem.cost(eqx.combine(params, rest)))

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
