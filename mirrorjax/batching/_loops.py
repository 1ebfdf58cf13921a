"""Loops for one member that stay fast in a batch and can be differentiated in both modes."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from equinox.internal import unvmap_any
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Bool, Int, PyTree

from mirrorjax.batching._backends import asked_backend
from mirrorjax.batching._jaxprs import LONG_LOOP, hoist, open_closure
from mirrorjax.batching._primitive import members_p
from mirrorjax.batching._progress import report_progress

State = TypeVar("State")

_DECISION = "decision"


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
    `2 sqrt(bound)` states, if the heavy part of `step` is `isolated`, beside what each step has
    `decided`. None promises that it will not be differentiated.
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
        return _long_loop(going, step, state)
    if ticks is None:
        _, end = _long_loop(lambda s: s[0] > 0, lambda s: (s[0] - 1, step(s[1])), (left, state))
        return end

    def next_tick(state: State) -> State:
        before = ticks(state)
        state = _long_loop(lambda s: (going(s) > 0) & (ticks(s) == before), step, state)
        report_progress(ticks(state) - before)
        return state

    return lax.while_loop(lambda s: going(s) > 0, next_tick, state)


def _long_loop(going: Callable, step: Callable, state: State) -> State:
    """A while loop, marked as one in which a back end may pause."""
    with jax.named_scope(LONG_LOOP):
        return lax.while_loop(going, step, state)


def _repeat_in_segments(going: Callable, step: Callable, state: State, bound: int) -> State:
    length, counted = math.isqrt(bound), going(state).dtype != bool
    checkpoint = functools.partial(
        jax.checkpoint, policy=jax.checkpoint_policies.save_only_these_names(_DECISION)
    )

    def unless_done(advance: Callable[[State, Array], State]) -> Callable[[State], State]:
        def skip_or_advance(state: State) -> State:
            due = going(state) > 0 if counted else decided(going(state))
            # Skipping for the whole tile, not by member, keeps what members share out of the lanes.
            return lax.cond(unvmap_any(due), advance, lambda state, _: state, state, due)

        return skip_or_advance

    def times(count: int, advance: Callable[[State], State]) -> Callable[[State], State]:
        return lambda s: lax.scan(lambda s, _: (advance(s), None), s, length=count)[0]

    def once(state: State, due: Array) -> State:
        return select(due, step(state), state)

    # A counted loop wastes part of its last segment, rather than branch at every step.
    each = (lambda s: once(s, going(s) > 0)) if counted else unless_done(once)
    segment = checkpoint(times(length, each))
    return times(math.ceil(bound / length), checkpoint(unless_done(lambda s, _: segment(s))))(state)


def decided(choice: Array) -> Array:
    """`choice`, as a constant that a gradient through `repeat` stores and replays.

    Computed again, with other rounding, it might come out otherwise. The steps would then no longer
    lead to the next stored state.
    """
    return checkpoint_name(lax.stop_gradient(choice), _DECISION)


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
    outputs = members_p.bind(*held, program=program, batch=(), quiet=False, backend=asked_backend())
    return jax.tree.unflatten(jax.tree.structure(shapes), outputs)


def constant(fn: Callable[[], State]) -> State:
    """`fn()`, which derivatives neither enter nor leave."""
    pure, held = hoist(fn)
    return pure(lax.stop_gradient(held))


def if_differentiated(fn: Callable[[], State]) -> State:
    """The floats `fn()` if the member is being differentiated, else zeros; constants either way."""
    program, shapes = jax.make_jaxpr(fn, return_shape=True)()
    pure, held = open_closure(program)

    def zeros(_: list[Array]) -> list[Array]:
        return [jnp.zeros(x.shape, x.dtype) for x in jax.tree.leaves(shapes)]

    values = _differentiated_as(zeros, lambda held: pure(*lax.stop_gradient(held)))(held)
    return jax.tree.unflatten(jax.tree.structure(shapes), lax.stop_gradient(values))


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
