"""Proving that a function is affine or quadratic, so that closed forms replace searches."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Literal
from jaxtyping import Array

_LINEAR = {
    *("add", "add_any", "cumsum", "neg", "reduce_sum", "sub"),
    *("broadcast_in_dim", "copy", "reshape", "rev", "squeeze", "tile", "transpose"),
    *("concatenate", "pad", "slice", "split", "stack", "unstack"),
}
# Linear as long as the other operands, such as indices and conditions, are constants.
_LINEAR_IN = {
    "div": slice(1),
    "dynamic_slice": slice(1),
    "dynamic_update_slice": slice(2),
    "gather": slice(1),
    "scatter": slice(0, 3, 2),
    "scatter-add": slice(0, 3, 2),
    "select_n": slice(1, None),
}


def degree(fn: Callable[[Array], Array], point: Array) -> float:
    """An upper bound on the degree of `fn` as a polynomial, read off its program; else infinity."""
    return max(_output_degrees(jax.make_jaxpr(fn)(point).jaxpr, [1]))


def _output_degrees(jaxpr: Any, inputs: Sequence[float]) -> list[float]:
    known = dict(zip(jaxpr.invars, inputs, strict=True))

    def read(atoms: Sequence[Any]) -> list[float]:
        return [0 if isinstance(atom, Literal) else known.get(atom, 0) for atom in atoms]

    for eqn in jaxpr.eqns:
        operands = read(eqn.invars)
        if eqn.primitive.name == "jit":
            results = _output_degrees(eqn.params["jaxpr"].jaxpr, operands)
        else:
            results = [_degree_after(eqn, operands) if any(operands) else 0] * len(eqn.outvars)
        known.update(zip(eqn.outvars, results, strict=True))
    return read(jaxpr.outvars)


def _degree_after(eqn: Any, operands: list[float]) -> float:
    name = eqn.primitive.name
    if name in ("mul", "dot_general"):
        return sum(operands)
    if name == "square":
        return 2 * operands[0]
    if name == "integer_pow" and eqn.params["y"] >= 0:
        return eqn.params["y"] and eqn.params["y"] * operands[0]
    if name == "convert_element_type" and jnp.issubdtype(eqn.params["new_dtype"], jnp.floating):
        return operands[0]
    if name in _LINEAR_IN:
        others = list(operands)
        del others[_LINEAR_IN[name]]
        return math.inf if any(others) else max(operands)
    return max(operands) if name in _LINEAR else math.inf
