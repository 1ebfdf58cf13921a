"""Whether learning returns to a rest point."""

from typing import Any, final

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Complex, Float

from mirrorjax._arrays import Numbers, is_traced, promoted
from mirrorjax._linalg import Matrix, matmul
from mirrorjax.analysis._dynamics import Constant, check_constant
from mirrorjax.analysis._face import ROUNDING, as_point, as_tolerance, tolerance
from mirrorjax.analysis._linearise import Linearised, linearise, round_matrix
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

    The options are theirs, and constant; `tol` is as in `classify`. An unused action that is worse
    by `g` has the eigenvalue `-rate g / temperature` under entropy. It has 0 under a steeper map,
    where it fades as a power of time, and minus infinity under one that is not steep, where it
    vanishes in finite time. In all three it attracts.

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
    space, tol = learner.game.space, tolerance(tol, profile)
    local = linearise(learner, speed.at(jnp.zeros_like(tol)), profile, tol)

    matrix, tangent = -local.slope, local.tangent
    doubt = tol * jnp.abs(matrix).max() + local.rounding
    if rule is not None:
        matrix = round_matrix(local.slope, space.layout.sizes, rule, alternate)
        tangent = jnp.kron(jnp.eye(len(matrix) // len(tangent), dtype=tangent.dtype), tangent)
    values, within, rounding = _eigenvalues_on(matrix, tangent)
    doubt = doubt + rounding
    growth = values.real if rule is None else jnp.abs(values) - 1
    signs = jnp.where(within, jnp.sign(jnp.where(jnp.abs(growth) <= doubt, 0, growth)), -1)
    signs = jnp.concatenate([signs, jnp.where(local.held, jnp.sign(local.drift), -1)])

    at_rest = local.at_rest & (status == 0) & contains(jnp, space, profile)
    judged = at_rest & ~local.curved
    count = space.dimension * (len(matrix) // len(profile))
    eigenvalues = _with_normals(values, within, local, discrete=rule is not None)[:count]
    return Stability(
        attracting=judged & (signs < 0).all(),
        neutral=judged & (signs <= 0).all() & (signs == 0).any(),
        unstable=judged & (signs > 0).any(),
        at_rest=at_rest,
        eigenvalues=_scaled(eigenvalues, jnp.where(judged, 1, jnp.nan)),
    )


def _eigenvalues_on(matrix: Matrix, projector: Matrix) -> tuple[Array, Array, Scalar]:
    """Eigenvalues, which of them are those of `matrix` on the range of `projector`, and rounding.

    The range differs between members, so the rest of the space is given a value that stands apart.
    """
    apart = lax.stop_gradient(2 * jnp.abs(matrix).sum(1).max())
    apart = jnp.where(apart > 0, apart, 1)
    outside = jnp.eye(len(matrix), dtype=matrix.dtype) - projector
    matrix = matmul(projector, matmul(matrix, projector)) - apart * outside
    finite = jnp.isfinite(matrix).all()
    values = jnp.linalg.eigvals(jnp.where(finite, matrix, 0)) * jnp.where(finite, 1, jnp.nan)
    return values, ~(values.real < -0.75 * apart), ROUNDING * jnp.finfo(matrix.dtype).eps * apart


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
