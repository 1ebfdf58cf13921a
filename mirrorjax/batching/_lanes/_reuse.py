"""Stopping XLA's CPU compiler from computing a value again for each of its uses.

XLA copies cheap operations into every kernel that needs their result, however long the chain. In a
Runge-Kutta step each stage would then redo all earlier ones. It never copies a division, so
dividing by a 1 that it cannot see through makes it keep the value. (`optimization_barrier` would
say this directly, but jax 0.10 drops barriers before it fuses.)
"""

import collections
import functools
import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import Jaxpr, JaxprEqn, Literal
from jaxtyping import Array

from mirrorjax.batching._jaxprs import ELEMENTWISE, shape_of
from mirrorjax.batching._lanes._array_rules import summed_axes

_WORTH_KEEPING = 8  # operations saved for each element, against a division, a store and a load
_NEVER_COPIED = frozenset(
    """atan2 cbrt cond div erf exp exp2 expm1 gather log log1p logistic pow rsqrt scan sqrt tanh
    while""".split()  # noqa: SIM905
)
_FREE = frozenset(
    """broadcast_in_dim concatenate copy reshape slice split squeeze stack stop_gradient transpose
    unstack""".split()  # noqa: SIM905
)
_COSTLY = {"erf_inv": 30, "threefry2x32": 100}


class Reuse:
    """Tracks how many operations XLA would repeat to compute each value of a tile once more."""

    def __init__(self, true: Array) -> None:
        self._true = lax.optimization_barrier(true)
        # Each value is held, so that its id stays its own.
        self._costs: dict[int, tuple[Any, float]] = {}

    def note(self, eqn: JaxprEqn, inputs: Sequence[Any], results: Sequence[Any]) -> None:
        """Record the cost of the `results` of `eqn`."""
        name = eqn.primitive.name
        if name in _NEVER_COPIED:
            return
        costs = [self._cost(value) for value in inputs]
        cost = (
            max(costs, default=0)
            if name in _FREE
            else _terms(eqn) * (sum(costs) + _COSTLY.get(name, 1))
        )
        self._costs.update({id(result): (result, cost) for result in results})

    def keep_if_worthwhile(self, value: Any, uses: float) -> Any:
        """`value`, made to be computed once if it is read `uses` times for each element."""
        if self._cost(value) * (uses - 1) < _WORTH_KEEPING:
            return value
        if value.dtype == bool:
            return self.keep(value.astype(jnp.float32)) != 0
        return self.keep(value) if jnp.issubdtype(value.dtype, jnp.floating) else value

    def keep(self, value: Array) -> Array:
        """A floating `value`, made to be computed once, in the layout that it has."""
        # A divisor that is merely broadcast would be turned into a product with its reciprocal.
        return value / lax.select(self._true, jnp.ones_like(value), value)

    def off_tiled_emitter(self, value: Array) -> Array:
        """`value`, from a kernel that holds a broadcast.

        XLA gives a purely elementwise one to another emitter, whose code is ten times slower.
        """
        if self._cost(value) == 0 or not jnp.issubdtype(value.dtype, jnp.floating):
            return value
        return lax.select(self._true, value, jnp.zeros_like(value))

    def _cost(self, value: Any) -> float:
        return self._costs.get(id(value), (None, 0))[1]


@functools.lru_cache(maxsize=1024)
def count_uses(jaxpr: Jaxpr) -> dict[Any, float]:
    """How often each element of each variable is read."""
    uses: dict[Any, float] = collections.defaultdict(float)
    for eqn in jaxpr.eqns:
        spreads = eqn.primitive.name in ELEMENTWISE | {"broadcast_in_dim", "dot_general"}
        for atom in eqn.invars:
            if not isinstance(atom, Literal):
                uses[atom] += _terms(eqn) * _size(eqn.outvars[0]) / _size(atom) if spreads else 1
    for atom in jaxpr.outvars:
        if not isinstance(atom, Literal):
            uses[atom] += 1
    # Two copies may round differently, and the derivative of a maximum finds its place by equality.
    for eqn in jaxpr.eqns:
        for atom in eqn.invars if eqn.primitive.name == "eq" else ():
            if not isinstance(atom, Literal) and uses[atom] > 1:
                uses[atom] += _WORTH_KEEPING
    return uses


def _terms(eqn: JaxprEqn) -> int:
    """How many elements of an operand go into one element of the result."""
    axes = () if eqn.primitive.name == "cumsum" else summed_axes(eqn) or ()
    return max(math.prod(shape_of(eqn.invars[0])[axis] for axis in axes), 1)


def _size(atom: Any) -> int:
    return max(atom.aval.size, 1)
