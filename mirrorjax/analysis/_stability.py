"""Whether learning returns to a rest point."""

from typing import Any, final

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Complex, Float

from mirrorjax._arrays import Numbers, is_traced, promoted
from mirrorjax.analysis._dynamics import Constant, check_constant
from mirrorjax.analysis._face import as_point, as_tolerance, tolerance
from mirrorjax.analysis._linearise import Linearised, linearise, round_change
from mirrorjax.analysis._spectrum import eigenvalues_on, growth_signs
from mirrorjax.analysis._wording import brief, name_cases, tally
from mirrorjax.batching import evaluate
from mirrorjax.domains import PerPlayer, Scalar, contains
from mirrorjax.dynamics import Learner, as_rule, as_setting, learner_arguments
from mirrorjax.dynamics.rules import AbstractRule, Plain
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror

_MOST_COORDINATES = 2000


@final
class Stability(eqx.Module):
    """The result of `stability`. At most one of the three verdicts holds, and only `at_rest`.

    None holds where there is no linearisation, or where rounding hides whether a disturbance grows.

    Attributes:
        attracting: Every small disturbance dies out.
        neutral: To first order none grows, and some stay. Higher orders may go either way.
        unstable: Some disturbance grows.
        at_rest: Whether the dynamics stay at the profile.
        eigenvalues: One for each direction of the tangent space, least stable first; NaN if not at
            rest. In discrete time they are the multipliers of a round, twice as many if the rule
            remembers a signal.
    """

    attracting: Bool[Array, "*batch"]
    neutral: Bool[Array, "*batch"]
    unstable: Bool[Array, "*batch"]
    at_rest: Bool[Array, "*batch"]
    eigenvalues: Complex[Array, "*batch directions"]

    @property
    def verdict(self) -> Any:
        """In words: attracting, neutral, unstable, undetermined or not at rest."""
        cases = {name: getattr(self, name) for name in ("attracting", "neutral", "unstable")}
        return name_cases(cases | {"undetermined": self.at_rest}, "not at rest")

    def __repr__(self) -> str:
        if is_traced(self):
            return f"Stability({self.at_rest.shape})"
        shown = not self.at_rest.ndim and self.at_rest
        eigenvalues = f", eigenvalues={brief(self.eigenvalues)}" if shown else ""
        return f"Stability({tally(self.verdict)}{eigenvalues})"


def stability(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    profile: Numbers,
    *,
    rate: Constant | None = None,
    step_size: Constant | None = None,
    rule: AbstractRule | None = None,
    alternate: bool = False,
    temperature: Constant = 1.0,
    discount: Constant = 0.0,
    magnet: Numbers | None = None,
    tol: Numbers | None = None,
) -> Stability:
    """The stability of `profile` under `flow`, or with a `step_size` under exact `play`.

    An unused action that is worse by `g` has the eigenvalue `-rate g / temperature` under entropy.
    It has 0 under a steeper map, where it fades as a power of time, and minus infinity under one
    that is not steep, where it vanishes in finite time. In all three it attracts.

    Args:
        game: A game of up to 2,000 coordinates, or a batch.
        mirror: One map, or one for each player.
        profile: The strategies `(..., n)` at the rest point.
        rate: As in `flow`; by default 1. This and the other options must be constant.
        step_size: As in `play`. It makes time discrete.
        rule: As in `play`; by default `Plain()`.
        alternate: Whether the players take turns within a round.
        temperature: What scores are divided by.
        discount: The rate at which scores are forgotten.
        magnet: The profile toward whose scores the discount pulls.
        tol: How far off `profile` may be, as in `classify`.

    Returns:
        A `Stability`, with a verdict and eigenvalues for each member.

    >>> import mirrorjax as mj
    >>> game = mj.games.symmetric([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
    >>> stability(game, mj.Entropy(), [1 / 3] * 3)
    Stability(neutral, eigenvalues=[0.5774j, -0.5774j])
    """
    if step_size is None and (rule is not None or alternate):
        raise ValueError("`rule` and `alternate` are for discrete time, which needs a `step_size`.")
    if step_size is not None and rate is not None:
        raise ValueError("Give `rate` for continuous time or `step_size` for discrete, not both.")
    name, speed = ("rate", rate) if step_size is None else ("step_size", step_size)
    check_constant(**{name: speed}, temperature=temperature, discount=discount)
    arguments = learner_arguments(game, mirror, temperature, discount, magnet)
    if sum(game.sizes) > _MOST_COORDINATES:
        raise ValueError(
            f"`stability` takes up to {_MOST_COORDINATES:,} coordinates, not {sum(game.sizes):,}. "
            "Use `classify`, or `lyapunov_exponents` with a small `count`."
        )
    return evaluate(
        _on_member,
        **arguments,
        profile=as_point(profile, game.space, "profile"),
        speed=as_setting(1.0 if speed is None else speed, name, game.space),
        rule=None if step_size is None else as_rule(rule or Plain()).for_players(game.space),
        alternate=bool(alternate),
        tol=as_tolerance(tol),
    )


def _on_member(
    rule: AbstractRule | None, alternate: bool, tol: Scalar | None, **numbers: Any
) -> Stability:
    numbers = promoted(numbers)
    profile, speed = numbers.pop("profile"), numbers.pop("speed")
    learner, status = Learner.build(**numbers)
    game, discrete = numbers["game"], rule is not None
    local = linearise(game, learner, speed.at(jnp.zeros((), profile.dtype)), profile, tol)

    matrix, error = -local.slope, local.error
    if rule is not None:
        matrix, error = round_change(local, game.sizes, rule, alternate)
    copies = len(matrix) // len(profile)
    active = jnp.tile(local.active, copies)
    share = jnp.maximum(tolerance(tol, profile), tolerance(None, profile))
    signs = growth_signs(matrix, error, active, local.nullity, share, discrete)
    signs = jnp.concatenate([signs, jnp.where(local.held, jnp.sign(local.drift), -1)])

    at_rest = local.at_rest & (status == 0) & contains(jnp, game.space, profile)
    judged = at_rest & ~local.curved
    values, within = eigenvalues_on(matrix, active)
    eigenvalues = _with_normals(values + discrete, within, local, discrete)
    return Stability(
        attracting=judged & (signs < 0).all(),
        neutral=judged & (signs <= 0).all() & (signs == 0).any(),
        unstable=judged & (signs > 0).any(),
        at_rest=at_rest,
        eigenvalues=_scaled(
            eigenvalues[: game.space.dimension * copies], jnp.where(judged, 1, jnp.nan)
        ),
    )


def _with_normals(
    values: Complex[Array, " m"], within: Array, local: Linearised, discrete: bool
) -> Complex[Array, " k"]:
    """The eigenvalues along the face and off it, least stable first, and then zeros."""
    normal = jnp.exp(local.escape) if discrete else local.escape
    values = jnp.concatenate([values, lax.complex(normal, jnp.zeros_like(normal))])
    kept = jnp.concatenate([within, local.held])
    growth = jnp.abs(values) if discrete else values.real
    order = jnp.lexsort(lax.stop_gradient((-values.imag, -growth, ~kept)))
    return jnp.where(kept, values, 0)[order]


def _scaled(values: Complex[Array, " k"], factor: Float[Array, ""]) -> Complex[Array, " k"]:
    """`values * factor`, in which an infinite real part leaves the imaginary one alone."""
    return lax.complex(values.real * factor, values.imag * factor)
