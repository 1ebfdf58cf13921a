"""Loops for one member that stay fast in a batch and can be differentiated in both modes."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from equinox.internal import unvmap_any
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Bool, Int, PyTree

from mirrorjax.batching._jaxprs import hoist
from mirrorjax.batching._primitive import members_p
from mirrorjax.batching._progress import report_progress

State = TypeVar("State")


def repeat(
    going: Callable[[State], Bool[Array, ""] | Int[Array, ""]],
    step: Callable[[State], State],
    state: State,
    *,
    bound: int | None,
    ticks: Callable[[State], Int[Array, ""]] | None = None,
) -> State:
    """Apply `step` while `going`, reporting the rise in `ticks` as progress.

    Where it is known, `going` gives the number of steps left, which lets the loop be counted.
    When differentiated it stops after about `bound` steps, going or not, and stores about
    `2 sqrt(bound)` states, if the heavy part of `step` is `isolated`. None promises that it will
    not be differentiated.
    """
    if bound is None:
        return _repeat_freely(going, step, state, ticks)
    functions = [hoist(fn, state) for fn in (going, step, ticks) if fn is not None]

    def bind(held: list[list[Array]]) -> list[Any]:
        bound_fns = [
            jax.tree_util.Partial(fn, x) for (fn, _), x in zip(functions, held, strict=True)
        ]
        return [*bound_fns, None][:3]

    def freely(held: list[list[Array]], state: State) -> State:
        going, step, ticks = bind(held)
        return _repeat_freely(going, step, state, ticks)

    def in_segments(held: list[list[Array]], state: State) -> State:
        going, step, ticks = bind(held)
        end = _repeat_in_segments(going, step, state, bound)
        if ticks is not None:
            report_progress(ticks(end) - ticks(state))
        return end

    return _differentiated_as(freely, in_segments)([held for _, held in functions], state)


def _repeat_freely(going: Callable, step: Callable, state: State, ticks: Callable | None) -> State:
    left = going(state)
    if ticks is None and left.dtype == bool:
        return lax.while_loop(going, step, state)
    if ticks is None:
        _, end = lax.while_loop(lambda s: s[0] > 0, lambda s: (s[0] - 1, step(s[1])), (left, state))
        return end

    def next_tick(state: State) -> State:
        before = ticks(state)
        state = lax.while_loop(lambda s: (going(s) > 0) & (ticks(s) == before), step, state)
        report_progress(ticks(state) - before)
        return state

    return lax.while_loop(lambda s: going(s) > 0, next_tick, state)


def _repeat_in_segments(going: Callable, step: Callable, state: State, bound: int) -> State:
    def unless_done(advance: Callable[[State], State]) -> Callable[[State], State]:
        # Skipping for the whole tile, not by member, keeps what members share out of the lanes.
        return lambda s: lax.cond(unvmap_any(going(s) > 0), advance, lambda s: s, s)

    def times(count: int, advance: Callable[[State], State]) -> Callable[[State], State]:
        return lambda s: lax.scan(lambda s, _: (advance(s), None), s, length=count)[0]

    def once(state: State) -> State:
        return select(going(state) > 0, step(state), state)

    # A counted loop wastes part of its last segment, rather than branch at every step.
    length, counted = math.isqrt(bound), going(state).dtype != bool
    segment = jax.checkpoint(times(length, once if counted else unless_done(once)))
    return times(math.ceil(bound / length), jax.checkpoint(unless_done(segment)))(state)


def select(condition: Bool[Array, ""], chosen: State, other: State) -> State:
    """`chosen` if `condition` holds, else `other`, leaf by leaf."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, other)


def isolated(fn: Callable[[], State]) -> State:
    """`fn()`, as a unit of differentiation.

    A gradient recomputes it rather than storing its insides. If the result is then discarded, as a
    rejected step is, a NaN inside cannot reach the gradient.
    """
    pure, held = hoist(fn)
    program, shapes = jax.make_jaxpr(pure, return_shape=True)(held)
    outputs = members_p.bind(*held, program=program, batch=(), quiet=False)
    return jax.tree.unflatten(jax.tree.structure(shapes), outputs)


def tangent_if_differentiated(
    fn: Callable[[Array], State], point: Array, direction: Array
) -> State:
    """The derivative of `fn` along `direction` if the member is being differentiated, else zeros.

    It counts as a constant either way.
    """
    pure, held = hoist(fn, point)

    def zeros(held: list[Array], point: Array, direction: Array) -> State:
        return jax.tree.map(jnp.zeros_like, jax.eval_shape(pure, held, point))

    def tangent(*inputs: Any) -> State:
        held, point, direction = lax.stop_gradient(inputs)
        return jax.jvp(lambda x: pure(held, x), (point,), (direction,))[1]

    return _differentiated_as(zeros, tangent)(held, point, direction)


def _differentiated_as(
    fn: Callable[..., PyTree], twin: Callable[..., PyTree]
) -> Callable[..., PyTree]:
    """`fn`, replaced under differentiation by `twin`."""
    wrapped = jax.custom_jvp(fn)

    def jvp(primals: tuple, tangents: tuple) -> tuple:
        leaves, structure = jax.tree.flatten(primals)
        # Inputs that do not move stay out: a zero tangent times an infinite slope would be NaN.
        moved = {
            i: t for i, t in enumerate(jax.tree.leaves(tangents)) if not isinstance(t, SymbolicZero)
        }
        moved = {i: t for i, t in moved.items() if t.dtype != jax.dtypes.float0}

        def of_moved(values: dict[int, Array]) -> PyTree:
            return twin(
                *structure.unflatten([values.get(i, leaf) for i, leaf in enumerate(leaves)])
            )

        return jax.jvp(of_moved, ({i: leaves[i] for i in moved},), (moved,))

    wrapped.defjvp(jvp, symbolic_zeros=True)
    return wrapped
