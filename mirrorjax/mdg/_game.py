"""The differential game whose feedback equilibrium is mirror play."""

from typing import TYPE_CHECKING, final

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from mirrorjax._arrays import Numbers, as_float, check_axes, is_traced, require, require_nonnegative
from mirrorjax._functions import as_function
from mirrorjax.analysis import find_equilibrium
from mirrorjax.batching import AbstractBatched, Leading, assemble, leading
from mirrorjax.domains import PerPlayer, as_profile, check_inside, contains
from mirrorjax.games import AbstractGame, as_game
from mirrorjax.mdg._hjb import hjb_residual
from mirrorjax.mdg._linear_quadratic import LinearQuadraticGame, linear_quadratic
from mirrorjax.mdg._member import Member, Policy, Value, on_members
from mirrorjax.mdg._rollout import Rollout, rollout
from mirrorjax.mirrors import AbstractMirror, Mirrors, as_given, as_mirrors, check_hessian_noise

if TYPE_CHECKING:
    from mirrorjax.mdg._verify import Report


@final
class MirrorDifferentialGame(AbstractBatched):
    """Each player steers its score, `dx_i = u_i dt + sigma_i dW`, up to the time `horizon`.

    Player `i` pays `psi_i(y) + psi_i*(-u_i | y_-i) + <u_i, ybar_i>` on the way and `V_i(x)` at the
    end, where `ybar` is `equilibrium`: a strategy profile, found if not given. The noise is
    `mj.noise.Hessian(eps)`. Methods take scores `(..., n)`, and all leading axes broadcast.

    >>> import mirrorjax as mj
    >>> game = mj.games.cournot([10], [[1], [2]])
    >>> mdg = mj.MirrorDifferentialGame(game, mj.Euclidean(), horizon=1)
    >>> bool(abs(mdg.hjb_residual(0.0, [1.0, 4.0])).max() < 1e-4)
    True

    Source: Pan, Li and Zhu, "On the Variational Interpretation of Mirror Play in Monotone Games".
    """

    marker: Array
    game: AbstractGame
    mirrors: Mirrors
    horizon: Array
    equilibrium: Array
    noise_level: Array | None  # None without noise, which non-steep maps could not take

    def __init__(
        self,
        game: AbstractGame,
        mirror: AbstractMirror | PerPlayer,
        horizon: Numbers,
        equilibrium: Numbers | None = None,
        eps: Numbers = 0.0,
    ) -> None:
        space = as_game(game).space
        mirrors = as_mirrors(mirror, space)
        horizon = as_float(horizon, "horizon")
        eps = as_float(eps, "eps")
        checks = [require_nonnegative(horizon, "horizon"), require_nonnegative(eps, "eps")]
        noisy = is_traced(eps) or eps.ndim > 0 or np.asarray(eps) > 0
        if noisy:
            check_hessian_noise(mirrors, space)
        if equilibrium is None:
            equilibrium = find_equilibrium(game)
            if not game.batch_shape:
                message = (
                    "No equilibrium was found; the game may have none, or not be monotone. "
                    "Give `equilibrium`."
                )
                require(lambda xp, y: xp.isfinite(y), equilibrium, message=message)
        else:
            equilibrium = as_profile(equilibrium, space, "equilibrium")
            check_inside(space, equilibrium, "equilibrium")
        if is_traced((space, equilibrium)):
            checks.append(contains(jnp, space, equilibrium))
        self.marker, self.game, self.mirrors, self.horizon, self.equilibrium, self.noise_level = (
            assemble(
                *checks,
                game=game,
                mirror=mirrors,
                horizon=leading(horizon),
                equilibrium=leading(equilibrium, 1),
                eps=leading(eps) if noisy else None,
            )
        )

    @property
    def mirror(self) -> AbstractMirror | PerPlayer:
        """The mirror map, or one for each player."""
        return as_given(self.mirrors)

    @property
    def eps(self) -> Array:
        """The noise level."""
        return jnp.zeros_like(self.horizon) if self.noise_level is None else self.noise_level

    def lyapunov(self, scores: Numbers) -> Float[Array, "... N"]:
        """`V_i(x)`: each player's Fenchel coupling of the equilibrium with its score."""
        return on_members(Member.lyapunov, self, **self._profiles(scores=scores))

    def value(self, t: Numbers, scores: Numbers) -> Float[Array, "... N"]:
        """`V_i(x) + eps dim_i (horizon - t)`, which solves the HJB equation.

        With noise under a steep map it is only an upper bound on the expected cost of mirror play.
        """
        return on_members(Member.value, self, **self._state(t, scores))

    def policy(self, t: Numbers, scores: Numbers) -> Float[Array, "... n"]:
        """Mirror play: `-F(Q(x))`."""
        return on_members(Member.policy, self, **self._state(t, scores))

    def stage_cost(self, scores: Numbers, control: Numbers) -> Float[Array, "... N"]:
        """`c_i = psi_i(y) + psi_i*(-u_i | y_-i) + <u_i, ybar_i>`, which may be negative or `+inf`.

        The conjugate has a closed form where costs are linear in the player's own strategy, or
        quadratic on `Reals`. Otherwise it is a convex solve, and NaN if that fails.
        """
        return on_members(Member.stage_cost, self, **self._profiles(scores=scores, control=control))

    def excess_cost(self, scores: Numbers, control: Numbers) -> Float[Array, "... N"]:
        """`c_i + <y_i - ybar_i, u_i>`, which is never negative. Its integral is `J_i - V_i(x0)`."""
        profiles = self._profiles(scores=scores, control=control)
        return on_members(Member.excess_cost, self, **profiles)

    def terminal_cost(self, scores: Numbers) -> Float[Array, "... N"]:
        """What each player pays at the horizon: `V_i(x)`."""
        return self.lyapunov(scores)

    def costate(self, scores: Numbers) -> Float[Array, "... N n"]:
        """`p_i = grad V_i`: `y_i - ybar_i` in the player's own coordinates, and zero elsewhere."""
        return on_members(Member.costate, self, **self._profiles(scores=scores))

    def costate_rate(self, scores: Numbers) -> Float[Array, "... N n"]:
        """`dp_i/dt = -grad_x Ham_i` under noiseless mirror play: `-H_i F_i` in its own block."""
        return on_members(Member.costate_rate, self, **self._profiles(scores=scores))

    def hamiltonian(
        self, scores: Numbers, control: Numbers, costate: Numbers | None = None
    ) -> Float[Array, "... N"]:
        """`c_i + <p_i, u>`, for a `costate` `(..., N, n)`; by default `self.costate(scores)`."""
        if costate is not None:
            costate = as_float(costate, "costate")
            shape = (len(self.game.sizes), sum(self.game.sizes))
            check_axes(costate, "costate", *shape, meaning=f"{shape}, one row for each player")
        return on_members(
            Member.hamiltonian,
            self,
            **self._profiles(scores=scores, control=control),
            costate=None if costate is None else leading(costate, 2),
        )

    def hjb_residual(
        self, t: Numbers, scores: Numbers, value: Value | None = None
    ) -> Float[Array, "... N"]:
        """Each player's residual in the Hamilton-Jacobi-Bellman equation, by autodiff.

        `value` is any pure candidate `(t, scores) -> (N,)` for one state; by default `self.value`.
        The residual is `-inf` where the candidate's slope lets a player gain without bound.
        """
        value = None if value is None else as_function(value, "value")
        return on_members(hjb_residual, self, **self._state(t, scores), value=value)

    def cost(
        self,
        scores: Numbers,
        policy: Policy | None = None,
        key: PRNGKeyArray | None = None,
        dt: Numbers | None = None,
    ) -> Float[Array, "... N"]:
        """`J_i`: each player's cost along one path from `scores` to the horizon. See `rollout`."""
        return self.rollout(scores, policy, key, dt).cost

    def rollout(
        self,
        scores: Numbers,
        policy: Policy | None = None,
        key: PRNGKeyArray | None = None,
        dt: Numbers | None = None,
        *,
        times: Numbers | None = None,
        max_steps: int | None = None,
    ) -> Rollout:
        """The path from `scores` under `policy`, with its running and terminal costs.

        Args:
            scores: The start, `(..., n)`.
            policy: A pure function `(t, scores) -> (n,)` for one state; by default mirror play.
            key: With noise, one path for each key; a single key is split over the batch.
            dt: A fixed step, which noise needs. By default steps are adaptive.
            times: When to record, as in `flow`. By default the horizon alone, with no time axis.
            max_steps: As in `flow`.
        """
        return rollout(self, scores, policy, times, key, dt, max_steps)

    def linear_quadratic(self) -> LinearQuadraticGame:
        """This game as matrices, if it is affine on `Reals` and its mirror maps are quadratic."""
        return linear_quadratic(self)

    def verify(
        self,
        key: PRNGKeyArray,
        *,
        starts: Numbers | None = None,
        value: Value | None = None,
        policy: Policy | None = None,
        mu: float | None = None,
        states: int = 256,
        paths: int = 4096,
        dt: float | None = None,
    ) -> "Report":
        """Check every claim of the theory on this game. It takes one game, outside `jit`.

        Args:
            key: For the states, controls, comparison points and noise.
            starts: Scores `(..., n)` from which paths start; noisy ones use the first. By default,
                four random ones.
            value: A candidate `(t, scores) -> (N,)` to check in place of the value function.
            policy: A candidate `(t, scores) -> (n,)` to check in place of mirror play.
            mu: The modulus of strong monotonicity; by default the exact one, where it is known.
            states: How many random states the pointwise claims are checked at.
            paths: How many noisy paths each mean is taken over.
            dt: Their step; by default a hundredth of the horizon, at most 0.01, and less if needed.
        """
        from mirrorjax.mdg._verify import verify  # which builds on this class

        return verify(self, key, starts, value, policy, mu, states, paths, dt)

    def _profiles(self, **profiles: Numbers) -> dict[str, Leading]:
        space = self.game.space
        return {name: leading(as_profile(x, space, name), 1) for name, x in profiles.items()}

    def _state(self, t: Numbers, scores: Numbers) -> dict[str, Leading]:
        return {"t": leading(as_float(t, "t")), **self._profiles(scores=scores)}
