"""Paths and costs under any policy.

They are a `flow` of a lifted game. Its one player's strategy is the whole state: the scores, which
a policy may need since strategies do not determine them, then the clock and the integrals.
"""

from typing import Any, NamedTuple, final

import diffrax
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from mirrorjax._arrays import Numbers, as_float, common_float, require_finite
from mirrorjax._functions import as_function
from mirrorjax.batching import AbstractBatched, assemble
from mirrorjax.domains import AbstractDomain, Reals, Scalar, Space, Vector, as_profile, as_space
from mirrorjax.dynamics import Scores, State, flow, noise
from mirrorjax.games import AbstractGame
from mirrorjax.mdg._member import Member, PerPlayerValues, Policy
from mirrorjax.mirrors import AbstractKernel, AbstractMirror, Euclidean, Geometry, Kick, Quadratic


class Rollout(NamedTuple):
    """A path of the differential game at some times. A time axis comes before each own axis."""

    scores: Float[Array, "... n"]
    average: Float[Array, "... n"]
    """The mean of the strategies so far."""
    running: Float[Array, "... N"]
    """The integral of the stage cost so far."""
    terminal: Float[Array, "... N"]
    """`V_i` of the scores."""

    @property
    def cost(self) -> Float[Array, "... N"]:
        """`J_i`, if the game ended now."""
        return self.running + self.terminal


def tolerances(tree: Any) -> dict[str, Any]:
    """Of adaptive steps, so that a whole solve is good to about 1e-10 in float64."""
    return dict.fromkeys(("rtol", "atol"), 1e-11 if common_float(tree) == jnp.float64 else None)


def where_valid(batch: AbstractBatched, option: Array) -> Array:
    """`option`, or 0 for an invalid member, for which `flow` would refuse the whole batch."""
    return jnp.where(batch.marker == 0, option, 0)


def as_times(mdg: Any, times: Numbers | None) -> tuple[Float[Array, "... T"], bool]:
    """`times`, by default the horizon, with a time axis; and whether the caller gave that axis."""
    if times is None:
        with jax.ensure_compile_time_eval():  # so that `flow` can count the steps under `jit`
            return where_valid(mdg, mdg.horizon)[..., None], False
    times = as_float(times, "times")
    return (times, True) if times.ndim else (times[None], False)


def rollout(
    mdg: Any,
    scores: Numbers,
    policy: Policy | None,
    times: Numbers | None,
    key: PRNGKeyArray | None,
    dt: Numbers | None,
    max_steps: int | None,
) -> Rollout:
    """See `MirrorDifferentialGame.rollout`."""
    scores = as_profile(scores, mdg.game.space, "scores")
    require_finite(scores, "scores", 1)
    if mdg.noise_level is not None and (key is None or dt is None):
        raise ValueError(
            "With `eps` above 0 a path is random, and needs a `key` and a step `dt`, such as "
            "`key=jax.random.key(0), dt=0.01`."
        )
    extra = 1 + scores.shape[-1] + 2 * len(mdg.game.sizes)
    lifted = _LiftedGame(
        *assemble(
            mdg.marker == 0,
            space=as_space(Reals(scores.shape[-1] + extra)),
            mdg=mdg,
            policy=None if policy is None else as_function(policy, "policy"),
        )
    )
    listed, has_time_axis = as_times(mdg, times)
    run = flow(
        lifted,
        _LiftedMirror(mdg.marker, mdg),
        Scores(jnp.pad(scores, [(0, 0)] * (scores.ndim - 1) + [(0, extra)])),
        listed,
        **({} if mdg.noise_level is None else _noise_options(mdg, key)),
        **tolerances((lifted, scores)),
        dt=dt,
        max_steps=max_steps,
        record=[{"rollout": _read}],
    )
    return Rollout(*(x if has_time_axis else x[..., 0, :] for x in run["rollout"]))


def _noise_options(mdg: Any, key: PRNGKeyArray | None) -> dict[str, Any]:
    # Euler's bias in a cost is of order dt. Where the noise is additive, Heun's is of order dt^2.
    maps = getattr(mdg.mirrors, "blocks", [mdg.mirrors])
    additive = all(isinstance(each, Euclidean | Quadratic) for each in maps)
    solver = diffrax.Heun() if additive else None
    return {"noise": noise.Hessian(where_valid(mdg, mdg.noise_level)), "key": key, "solver": solver}


def _read(state: State) -> Rollout:
    assert isinstance(state.game, _LiftedGame)
    member = Member.of(state.game.mdg)
    scores, _, played, running, unbounded = state.game.parts(state.score)
    begun = state.time > 0
    average = jnp.where(
        begun, played / jnp.where(begun, state.time, 1), member.geometry.choice(scores)
    )
    running = jnp.where(unbounded != 0, jnp.inf, running)
    return Rollout(scores, average, running, member.lyapunov(scores))


@final
class _LiftedGame(AbstractGame):
    marker: Array
    space: Space
    mdg: Any
    policy: Policy | None

    def parts(self, state: Vector) -> list[Vector]:
        """Scores, the clock, the integrals of strategies and costs, and the time spent at `inf`."""
        size, players = sum(self.mdg.game.sizes), len(self.mdg.game.sizes)
        return jnp.split(state, [size, size + 1, 2 * size + 1, 2 * size + 1 + players])

    def operator(self, profile: Vector) -> Vector:
        member = Member.of(self.mdg)
        scores, clock, *_ = self.parts(profile)
        control = member.policy(clock[0], scores, self.policy)
        # Mirror play has no excess, by Fenchel's equality, so it needs no conjugate.
        cost = (member.descent if self.policy is None else member.stage_cost)(scores, control)
        infinite = cost == jnp.inf
        rates = [control, jnp.ones_like(clock), member.geometry.choice(scores)]
        return -jnp.concatenate([*rates, jnp.where(infinite, 0, cost), infinite.astype(cost.dtype)])

    def unilateral_costs(self, own: Vector, profile: Vector) -> PerPlayerValues:
        return (own * self.operator(profile)).sum(keepdims=True)


@final
class _LiftedMirror(AbstractMirror):
    marker: Array
    mdg: Any

    def on(self, domain: AbstractDomain) -> AbstractKernel:
        return _LiftedKernel(domain, Member.of(self.mdg).geometry)

    def check_hessian_noise(self, domain: AbstractDomain) -> None:
        pass  # checked when the differential game was built


@final
class _LiftedKernel(AbstractKernel):
    """The identity, with the noise of the players' own maps on the scores."""

    domain: AbstractDomain
    geometry: Geometry

    @property
    def constant_hessian(self) -> bool:
        return all(kernel.constant_hessian for kernel in self.geometry.kernels)

    @property
    def steep(self) -> bool:
        return any(kernel.steep for kernel in self.geometry.kernels)

    @property
    def normals(self) -> int:
        return self.geometry.normals

    def choice(self, score: Vector) -> Vector:
        return score

    def score(self, strategy: Vector) -> Vector:
        return strategy

    def potential(self, strategy: Vector) -> Scalar:
        return jnp.square(strategy).sum() / 2

    def noise(self, score: Vector, normal: Vector) -> Vector:
        size = self.geometry.layout.offsets[-1]
        return jnp.pad(self.geometry.noise(score[:size], normal[:size]), (0, len(score) - size))

    def diffuse(self, score: Vector, normals: Float[Array, "draws n"]) -> Kick:
        size = self.geometry.layout.offsets[-1]
        base, change = self.geometry.diffuse(score[:size], normals[:, :size])
        return Kick(jnp.concatenate([base, score[size:]]), jnp.pad(change, (0, len(score) - size)))
