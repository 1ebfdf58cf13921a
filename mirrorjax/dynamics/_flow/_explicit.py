"""diffrax's explicit Runge-Kutta methods, in a form that compiles well for a tile of members."""

import functools
import operator
from collections.abc import Callable
from typing import Any, ClassVar, final

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, PyTree

from mirrorjax.batching import all_equations

_MOST_UNROLLED = 400  # equations in one stage

Slope = Callable[[Any, PyTree], PyTree]
"""From a share of the step, and a weighted sum of earlier slopes, to the slope there."""


def suits_unrolling(field: Callable[..., PyTree], *example: Array) -> bool:
    """Whether `field` is so cheap that a copy of it for each stage pays for its compilation."""
    equations = list(all_equations(jax.make_jaxpr(field)(*example).jaxpr))
    return len(equations) <= _MOST_UNROLLED and all(x.primitive.name != "while" for x in equations)


@final
class Explicit(diffrax.AbstractAdaptiveSolver):
    """The `method`, whose stages are `unrolled` so that they fuse, or else in a short loop.

    Without `adaptive` it keeps no state and estimates no error, and skips any stage only that
    needs. Like diffrax, it gives the stages' slopes as "k" in its dense output.
    """

    method: diffrax.AbstractERK
    adaptive: bool = eqx.field(static=True)
    unrolled: bool = eqx.field(static=True)

    term_structure: ClassVar = diffrax.AbstractTerm
    interpolation_cls: ClassVar = diffrax.LocalLinearInterpolation

    @property
    def ends_on_a_stage(self) -> bool:
        """Whether the last stage is taken at the result."""
        return self.adaptive and self._tableau.ssal

    def order(self, terms: PyTree) -> int | None:
        return self.method.order(terms)

    def error_order(self, terms: PyTree) -> Any:
        return self.method.error_order(terms)

    def func(self, terms: PyTree, t0: Any, y0: PyTree, args: Any) -> PyTree:
        return terms.vf(t0, y0, args)

    def init(self, terms: PyTree, t0: Any, t1: Any, y0: PyTree, args: Any) -> PyTree:
        return terms.vf(t0, y0, args) if self.adaptive and self._tableau.fsal else None

    def step(
        self,
        terms: PyTree,
        t0: Any,
        t1: Any,
        y0: PyTree,
        args: Any,
        solver_state: PyTree,
        made_jump: Any,
    ) -> tuple:
        control = terms.contr(t0, t1)

        def slope(share: Any, earlier: PyTree) -> PyTree:
            y = y0 if earlier is None else y0 + terms.prod(earlier, control)
            return terms.vf(t0 + share * (t1 - t0), y, args)

        shares, weights = self._weights()
        take = _unrolled if self.unrolled else functools.partial(_looped, dtype=y0.dtype)
        slopes, last, (mean, error) = take(slope, solver_state, shares, weights)
        y1 = y0 + terms.prod(mean, control)
        return (
            y1,
            terms.prod(error, control) if self.adaptive else None,
            {"y0": y0, "y1": y1, "k": slopes},
            None if solver_state is None else last,
            diffrax.RESULTS.successful,
        )

    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Each stage's share of the step, and rows for the stages, the result and the error."""
        tableau, count = self._tableau, len(self._tableau.b_sol)
        rows = [np.pad(row, (0, count - len(row))) for row in ([], *tableau.a_lower)]
        used = count if self.adaptive else len(np.trim_zeros(tableau.b_sol, "b"))
        weights = np.stack([*rows[:used], tableau.b_sol, tableau.b_error * self.adaptive])
        return np.append(0.0, tableau.c)[:used], weights[:, :used]

    @property
    def _tableau(self) -> Any:
        return self.method.tableau


def _unrolled(slope: Slope, first: PyTree, shares: np.ndarray, weights: np.ndarray) -> tuple:
    """All slopes, the last one, and their sums for the result and the error."""
    slopes = [] if first is None else [first]

    def total(row: np.ndarray) -> PyTree:
        terms = [
            jax.tree.map(functools.partial(operator.mul, float(weight)), each)
            for weight, each in zip(row, slopes, strict=False)
            if weight
        ]
        return (
            jax.tree.map(lambda *xs: functools.reduce(operator.add, xs), *terms) if terms else None
        )

    for stage in range(len(slopes), len(shares)):
        slopes.append(slope(float(shares[stage]), total(weights[stage])))
    stacked = jax.tree.map(lambda *xs: jnp.stack(xs), *slopes)
    return stacked, slopes[-1], [total(row) for row in weights[-2:]]


def _looped(
    slope: Slope, first: PyTree, shares: np.ndarray, weights: np.ndarray, dtype: Any
) -> tuple:
    """As `_unrolled`. It carries the sums still to come, the next stage's first."""
    count, known = len(shares), int(first is not None)
    onward = np.stack([np.pad(weights[i + 1 :, i], (0, i)) for i in range(count)]).astype(dtype)

    def added(sums: PyTree, row: Array, new: PyTree) -> PyTree:
        def add(total: Array, x: Array) -> Array:
            shifted = jnp.concatenate([total[1:], jnp.zeros_like(total[:1])])
            return shifted + jnp.expand_dims(row, range(1, x.ndim + 1)) * x

        return jax.tree.map(add, sums, new)

    def stage(sums: PyTree, own: tuple[Any, Any]) -> tuple[PyTree, PyTree]:
        new = slope(own[0], jax.tree.map(lambda x: x[0], sums))
        return added(sums, own[1], new), new

    like = first if known else jax.eval_shape(lambda: slope(0.0, None))
    sums = jax.tree.map(lambda x: jnp.zeros((count + 1, *x.shape), x.dtype), like)
    sums = added(sums, jnp.asarray(onward[0]), first) if known else sums
    sums, slopes = lax.scan(stage, sums, (shares[known:].astype(dtype), onward[known:]))
    if known:
        slopes = jax.tree.map(lambda x, rest: jnp.concatenate([x[None], rest]), first, slopes)
    last, mean, error = (
        jax.tree.map(operator.itemgetter(row), part)
        for part, row in ((slopes, -1), (sums, 0), (sums, 1))
    )
    return slopes, last, (mean, error)
