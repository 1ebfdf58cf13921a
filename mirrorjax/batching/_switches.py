"""Where a function passes from one formula to another, read off its program.

A switch is a comparison, a maximum, a rounding or the like. Between switches a function is smooth.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn, Literal, Var, jaxpr_as_fun
from jaxtyping import Array, Float, Int, PyTree

from mirrorjax.batching._jaxprs import (
    ClosedJaxpr,
    all_equations,
    bind,
    called_jaxpr,
    expanded,
    trace_needed,
)

_COMPARISONS = frozenset({"ge", "gt", "le", "lt"})
_CELL_STARTS = {"floor": 0.0, "ceil": -1.0, "round": -0.5}  # from the result
_POINT_TESTS = frozenset({"bitcast_convert_type", "is_finite", "ne"})
_TURNING = ("cos", "erf", "exp", "logistic", "sin", "tanh")
_SMOOTH = frozenset({"logaddexp", "logaddexp2", "softplus"})  # though they compare, for safety
_NEGLIGIBLE = -16.0  # an exponent


class Switches(NamedTuple):
    """A function's switches at one point."""

    mode: Int[Array, ""]  # a hash of the sides that they take
    margins: Float[Array, " margins"]  # one of these passes zero where a switch changes side
    hidden: Float[Array, ""]  # depends on all that feeds the switches without a margin


class _Switch(NamedTuple):
    side: Array
    margins: Sequence[Array] = ()
    hidden: Array | float = 0.0


def find_switches(
    fn: Callable[[Array], PyTree], example: Array, *, turns: bool = False
) -> Callable[[Array], Switches] | None:
    """The `Switches` of `fn` as a function of its argument, or None if it has none.

    With `turns`, so is each quarter of a sine and each flank of a smooth pulse. Those inside a loop
    are seen only if it returns a whole number.
    """
    program = expanded(trace_needed(lambda x: jax.tree.leaves(fn(x)), example))
    if not any(_may_switch(eqn, turns) for eqn in all_equations(program.jaxpr)):
        return None
    found: list[_Switch] = []

    def read(x: Array) -> list[Array]:
        _run(program, [x], [True], turns, found)
        sides = [jnp.ravel(each.side).astype(jnp.int32) for each in found]
        margins = [jnp.ravel(m).astype(x.dtype) for each in found for m in each.margins]
        hidden = jnp.asarray(sum(each.hidden for each in found), x.dtype)
        return [mode_of(sides), jnp.concatenate([jnp.zeros(0, x.dtype), *margins]), hidden]

    reader = jaxpr_as_fun(trace_needed(read, example))
    return (lambda x: Switches(*reader(x))) if found else None


def mode_of(sides: Sequence[Array]) -> Int[Array, ""]:
    """One number that changes when any of the whole numbers `sides` does."""
    flat = jnp.concatenate([jnp.zeros(0, jnp.int32), *(x.ravel().astype(jnp.int32) for x in sides)])
    weights = np.random.RandomState(0).randint(2**30, size=len(flat), dtype=np.int32) * 2 + 1
    return jnp.sum(flat * weights, dtype=jnp.int32)


def _may_switch(eqn: JaxprEqn, turns: bool) -> bool:
    """A quick test, which spares most smooth functions a second tracing."""
    names = (
        *_CELL_STARTS,
        "abs",
        "clamp",
        "max",
        "min",
        "rem",
        "sign",
        "sqrt",
        *(_TURNING * turns),
    )
    return eqn.primitive.name in names or not all(map(_is_float, eqn.outvars))


def _run(
    closed: ClosedJaxpr, inputs: Sequence, moving: Sequence[bool], turns: bool, found: list[_Switch]
) -> tuple[list[Array], list[bool]]:
    """Evaluate `closed`, and add to `found` the switches on values that move with the inputs."""
    jaxpr = closed.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *inputs], strict=True))
    moved = {var for var, flag in zip(jaxpr.invars, moving, strict=True) if flag}
    atoms = [*jaxpr.outvars, *(atom for eqn in jaxpr.eqns for atom in eqn.invars)]
    used = {atom for atom in atoms if isinstance(atom, Var)}

    def read(atoms: Sequence) -> tuple[list[Any], list[bool]]:
        known = [values[x] if isinstance(x, Var) else x.val for x in atoms]
        return known, [isinstance(x, Var) and x in moved for x in atoms]

    for eqn in jaxpr.eqns:
        operands, flags = read(eqn.invars)
        if (called := called_jaxpr(eqn)) is not None:
            name = eqn.params.get("name")
            results, onward = _run(called, operands, flags, turns, [] if name in _SMOOTH else found)
            if name == "norm" and flags[-1]:  # whose corner is at the origin
                found.append(_sign_of(operands[-1].ravel()[0]))
        else:
            results = bind(eqn, *operands)
            results = results if eqn.primitive.multiple_results else [results]
            steps = eqn.primitive.name in (*_CELL_STARTS, "sign")
            onward = [any(flags) and not steps and _is_float(x) for x in results]
            if any(flags):
                needed = [x for x, var in zip(results, eqn.outvars, strict=True) if var in used]
                found.extend(_switches_in(eqn, operands, flags, needed, turns))
        values.update(zip(eqn.outvars, results, strict=True))
        moved.update(var for var, flag in zip(eqn.outvars, onward, strict=True) if flag)
    return read(jaxpr.outvars)


def _switches_in(
    eqn: JaxprEqn, operands: list[Any], moving: list[bool], results: Sequence[Array], turns: bool
) -> Iterator[_Switch]:
    name, first, last = eqn.primitive.name, operands[0], operands[-1]
    if not results or name in _POINT_TESTS or (name == "eq" and not all(moving)):
        return
    if name in _COMPARISONS:
        yield _Switch(results[0], [first - last])
    elif name in ("max", "min"):
        if not any(isinstance(x, Literal) and np.all(np.isinf(x.val)) for x in eqn.invars):
            yield _sign_of(first - last)
    elif name == "clamp":
        yield from (_sign_of(operands[1] - first), _sign_of(operands[1] - last))
    elif name == "abs":
        yield _sign_of(first)
    elif name == "sign":
        yield _Switch(results[0], [first])
    elif name in _CELL_STARTS:
        yield _cell(first, results[0] + _CELL_STARTS[name])
    elif name == "convert_element_type" and jnp.issubdtype(results[0].dtype, jnp.integer):
        yield _cell(first, jnp.floor(first))
    elif name == "rem":
        margins = [results[0], jnp.abs(last) - jnp.abs(results[0])]
        yield _Switch(jnp.round((first - results[0]) / last), margins)
    elif turns and name in ("sin", "cos"):
        yield _cell(first * (2 / math.pi), jnp.floor(first * (2 / math.pi)))
    elif turns and name in _TURNING:
        yield _sign_of(first - _NEGLIGIBLE if name == "exp" else first)
    elif name == "cond":
        yield from _in_branches(eqn, operands, moving, turns)
    else:
        hidden = sum(jnp.sum(x) for x in operands if _is_float(x))
        whole = [x for x in results if x.dtype == bool or jnp.issubdtype(x.dtype, jnp.integer)]
        yield from (_Switch(x, hidden=hidden) for x in whole)


def _in_branches(
    eqn: JaxprEqn, operands: list[Any], moving: list[bool], turns: bool
) -> Iterator[_Switch]:
    for index, branch in enumerate(eqn.params["branches"]):
        found, taken = [], operands[0] == index
        _run(branch, operands[1:], moving[1:], turns, found)
        for side, margins, hidden in found:
            margins = [jnp.where(taken, margin, jnp.inf) for margin in margins]
            yield _Switch(jnp.where(taken, side, 0), margins, hidden)


def _sign_of(margin: Array) -> _Switch:
    return _Switch(margin > 0, [margin])


def _cell(x: Array, start: Array) -> _Switch:
    start = lax.stop_gradient(start)
    return _Switch(jnp.floor(start), [x - start, start + 1 - x])


def _is_float(x: Any) -> bool:
    aval = x.aval if isinstance(x, Var) else jax.typeof(x)
    return jnp.issubdtype(getattr(aval, "dtype", bool), jnp.floating)
