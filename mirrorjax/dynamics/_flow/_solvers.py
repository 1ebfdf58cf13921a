"""Our diffrax solvers, and the checks on a user's."""

import operator
from typing import Any, ClassVar, final

import diffrax
import equinox as eqx
import jax.numpy as jnp
import optimistix
from jaxtyping import Array, PyTree

from mirrorjax.dynamics._flow._explicit import Explicit

_FLOAT32_ROOTS = 1e-5  # the tightest tolerance that an implicit stage can meet


@final
class PositiveStep(diffrax.AbstractItoSolver):
    """The noise alone, by a step that cannot leave the domain, and then Euler's step for the drift.

    Under a steep map Euler-Maruyama's kick grows without bound near the boundary, and strategies
    underflow. This has weak order 1. Its terms are a drift and a term with `kick`. Its state is a
    pair, whose sum is what the terms take: a base, and a change that may be far below its rounding.
    """

    term_structure: ClassVar = diffrax.AbstractTerm
    interpolation_cls: ClassVar = diffrax.LocalLinearInterpolation

    def func(self, terms: PyTree, t0: Any, y0: PyTree, args: Any) -> PyTree:
        return terms.vf(t0, y0, args)

    def init(self, terms: PyTree, t0: Any, t1: Any, y0: PyTree, args: Any) -> None:
        return None

    def step(
        self,
        terms: PyTree,
        t0: Any,
        t1: Any,
        y0: PyTree,
        args: Any,
        solver_state: None,
        made_jump: Any,
    ) -> tuple:
        drift, noise = terms.terms
        base, change = noise.kick(t0, y0[0])
        change = y0[1] + change
        y1 = base, change + drift.vf_prod(t0, base + change, args, drift.contr(t0, t1))
        return y1, None, {"y0": y0, "y1": y1}, None, diffrax.RESULTS.successful


def prepare(
    solver: Any, *, adaptive: bool, differentiable: bool, unrolled: bool, rtol: Array, atol: Array
) -> diffrax.AbstractSolver:
    """`solver`, made ready for stepping by hand, as `diffeqsolve` would."""
    if isinstance(solver, diffrax.AbstractWrappedSolver):
        options = {"differentiable": differentiable, "unrolled": unrolled}
        inner = prepare(solver.solver, adaptive=False, rtol=rtol, atol=atol, **options)
        return eqx.tree_at(lambda s: s.solver, solver, inner)
    if isinstance(solver, diffrax.AbstractERK) and type(solver).step is diffrax.AbstractERK.step:
        return Explicit(solver, adaptive, unrolled)
    if isinstance(solver, diffrax.AbstractRungeKutta) and solver.scan_kind is None:
        # diffrax's default loop over the stages has no forward mode.
        kind = "bounded" if differentiable else "lax"
        solver = eqx.tree_at(lambda s: s.scan_kind, solver, kind, is_leaf=lambda x: x is None)
    if isinstance(solver, diffrax.AbstractImplicitSolver):
        unset = diffrax.ImplicitEuler().root_finder.rtol
        if solver.root_finder.rtol is unset and rtol.dtype == "float32":
            # diffrax's default takes float32 rounding for divergence, and then rejects most steps.
            chord = optimistix.Chord(*(jnp.maximum(x, _FLOAT32_ROOTS) for x in (rtol, atol)))  # pyright: ignore[reportArgumentType]
            return eqx.tree_at(lambda s: s.root_finder, solver, chord)
        for name, value in {"rtol": rtol, "atol": atol, "norm": optimistix.rms_norm}.items():
            if getattr(solver.root_finder, name) is unset:
                solver = eqx.tree_at(operator.attrgetter(f"root_finder.{name}"), solver, value)
    return solver


def check_solver(solver: Any, *, adaptive: bool) -> None:
    """Raise unless `solver` can solve one equation with steps of this kind."""
    if not isinstance(solver, diffrax.AbstractSolver):
        raise ValueError(
            f"`solver` must be a diffrax solver, such as `diffrax.Kvaerno5()`, not {solver!r:.80}."
        )
    name = type(solver).__name__
    split = isinstance(getattr(solver, "tableau", None), diffrax.MultiButcherTableau)
    if split or isinstance(solver, diffrax.SemiImplicitEuler | diffrax.AbstractFosterLangevinSRK):
        raise ValueError(
            f"`solver` {name} needs an equation in two parts, which mirror play is not. Try "
            "Kvaerno5 or Tsit5."
        )
    if adaptive and not isinstance(solver, diffrax.AbstractAdaptiveSolver):
        raise ValueError(
            f"`solver` {name} has no error estimate to choose its steps by. Give `dt`."
        )


def check_noise_solver(solver: diffrax.AbstractSolver, *, noisy: bool, additive: bool) -> None:
    """Raise unless `solver` converges to the Ito solution."""
    name = type(solver).__name__
    if not noisy:
        if isinstance(
            solver,
            diffrax.AbstractSRK
            | diffrax.ItoMilstein
            | diffrax.StratonovichMilstein
            | diffrax.EulerHeun,
        ):
            raise ValueError(
                f"`solver` {name} is for equations with noise. Give `noise`, or use Tsit5."
            )
        return
    consistent = (
        diffrax.AbstractItoSolver
        | diffrax.AbstractStratonovichSolver
        | diffrax.AbstractRungeKutta
        | diffrax.ImplicitEuler
    )
    if isinstance(solver, diffrax.AbstractWrappedSolver) or not isinstance(solver, consistent):
        raise ValueError(
            f"`solver` {name} needs the noise on other intervals than its step. Use Euler, Heun "
            "or ShARK."
        )
    if not additive and not isinstance(solver, diffrax.AbstractItoSolver):
        raise ValueError(
            f"`solver` {name} would solve the Stratonovich equation, which differs from Ito's "
            "where noise depends on the state. Leave `solver` out, or use `diffrax.Euler()`."
        )
