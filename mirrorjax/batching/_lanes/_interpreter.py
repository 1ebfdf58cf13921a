"""Running one member's jaxpr on a tile of members, which lie along the last axis.

A value that differs between members has that one extra axis, its lanes. A shared value has none,
and is computed once for the tile.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn, Literal
from jaxtyping import Array

from mirrorjax.batching._jaxprs import (
    ELEMENTWISE,
    ClosedJaxpr,
    bind,
    called_jaxpr,
    counts_down,
    pruned,
    shape_of,
    split_scan,
    split_while,
)
from mirrorjax.batching._keys import threefry
from mirrorjax.batching._lanes import _array_rules
from mirrorjax.batching._lanes._platforms import Platform
from mirrorjax.batching._lanes._reuse import Reuse, count_uses
from mirrorjax.batching._lanes._varying import (
    reduces_over_members,
    varying_outputs,
    varying_results,
)
from mirrorjax.batching._lanes._whole_loops import as_one_kernel, may_be_one_kernel
from mirrorjax.batching._progress import progress_p


@dataclasses.dataclass(frozen=True)
class Tile:
    """An interpreter for `width` members at once, which hands their progress to `report`."""

    width: int
    platform: Platform
    report: Callable[[Array], None]
    reuse: Reuse | None
    in_kernel: bool = False

    def run(
        self, closed: ClosedJaxpr, inputs: Sequence[Any], widen: Sequence[bool] = ()
    ) -> list[Array]:
        """Evaluate `closed`. The outputs flagged in `widen` get lanes even if they are shared."""
        jaxpr = pruned(closed.jaxpr)
        values, uses = {}, count_uses(jaxpr)

        def read(atoms: Sequence) -> list[Any]:
            return [atom.val if isinstance(atom, Literal) else values[atom] for atom in atoms]

        def write(variables: Sequence, results: Sequence[Any]) -> None:
            for var, value in zip(variables, results, strict=True):
                values[var] = (
                    value if self.reuse is None else self.reuse.keep_if_worthwhile(value, uses[var])
                )

        write([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *inputs])
        for eqn in jaxpr.eqns:
            operands = read(eqn.invars)
            if (called := called_jaxpr(eqn)) is not None:
                write(eqn.outvars, self.run(called, operands))
                continue
            results = self._apply(eqn, operands)
            results = results if isinstance(results, list | tuple) else [results]
            # A lone member's values have no lanes, and are worth keeping all the same.
            costly = results and (self.width == 1 or _has_lanes(results[0], eqn.outvars[0]))
            if self.reuse is not None and costly:
                self.reuse.note(eqn, operands, results)
            write(eqn.outvars, results)
        return self._widen(read(jaxpr.outvars), jaxpr.outvars, widen)

    def _widen(self, values: Sequence[Any], atoms: Sequence, flags: Sequence[bool]) -> list[Array]:
        widened = list(values)
        for i, (value, atom, flag) in enumerate(zip(values, atoms, flags, strict=False)):
            if flag and not _has_lanes(value, atom):
                shape = shape_of(atom)
                widened[i] = lax.broadcast_in_dim(value, (*shape, self.width), range(len(shape)))
        return widened

    def _apply(self, eqn: JaxprEqn, inputs: list[Any]) -> Any:
        name = eqn.primitive.name
        varying = [_has_lanes(value, atom) for value, atom in zip(inputs, eqn.invars, strict=True)]
        if name in _CONTROL_FLOW:
            return self._control_flow(eqn, inputs, varying)
        if eqn.primitive is progress_p:
            self.report(*inputs)
            return []
        if not any(varying):
            return self._shared(eqn, inputs)
        if name in ELEMENTWISE:
            shape = (*shape_of(eqn.outvars[0]), self.width)
            return bind(
                eqn, *(_spread(x, lanes, shape) for x, lanes in zip(inputs, varying, strict=True))
            )
        if name == "dot_general":
            results = self._product(eqn, inputs, varying)
        else:
            results = self._by_rule(eqn, inputs) if name in _array_rules.RULES else None
        if results is not None:
            return results
        return jax.vmap(
            lambda *xs: bind(eqn, *xs),
            in_axes=tuple(
                jnp.ndim(x) - 1 if lanes else None for x, lanes in zip(inputs, varying, strict=True)
            ),
            out_axes=None if reduces_over_members(eqn) else -1,
        )(*inputs)

    def _product(self, eqn: JaxprEqn, inputs: list[Any], varying: list[bool]) -> Array | None:
        result = None
        # An accelerator has fast kernels for long products of any layout.
        if self.platform.is_cpu or _array_rules.is_unrolled(eqn):
            pairs = zip(inputs, varying, strict=True)
            operands = [x if lanes else jnp.expand_dims(x, -1) for x, lanes in pairs]
            result = _array_rules.dot(*operands, **eqn.params)
        if result is None and self.reuse is not None and sum(varying) == 1:
            return _array_rules.shared_product(inputs, varying, self.reuse.keep, **eqn.params)
        return result

    def _by_rule(self, eqn: JaxprEqn, inputs: list[Any]) -> Any:
        operands = self._widen(inputs, eqn.invars, [True] * len(inputs))
        results = _array_rules.RULES[eqn.primitive.name](*operands, **eqn.params)
        if results is not None or eqn.primitive.name != "cumsum":
            return results

        def loop() -> list[Array]:
            return [_array_rules.long_cumsum(*operands, **eqn.params)]

        return as_one_kernel(loop) if self.platform.is_cpu and not self.in_kernel else loop()

    def _shared(self, eqn: JaxprEqn, inputs: list[Any]) -> Any:
        """An equation without lanes."""
        name = eqn.primitive.name
        if name == "threefry2x32":
            return threefry(*inputs)
        if not (self.in_kernel and _array_rules.is_unrolled(eqn)):
            return bind(eqn, *inputs)
        rule: Any = _array_rules.dot if name == "dot_general" else _array_rules.RULES[name]
        return rule(*(jnp.expand_dims(x, -1) for x in inputs), **eqn.params).squeeze(-1)

    def _control_flow(self, eqn: JaxprEqn, inputs: list[Any], varying: list[bool]) -> list[Array]:
        name = eqn.primitive.name
        if (
            self.platform.is_cpu
            and not self.in_kernel
            and name != "cond"
            and may_be_one_kernel(eqn)
        ):
            inner = dataclasses.replace(self, in_kernel=True)
            return as_one_kernel(lambda: _CONTROL_FLOW[name](inner, eqn, inputs, varying))
        return _CONTROL_FLOW[name](self, eqn, inputs, varying)

    def _carried(self, after: list[Array], before: list[Array], flags: Sequence[bool]) -> list:
        if self.reuse is None or self.in_kernel:
            return after
        return [
            self.reuse.off_tiled_emitter(new) if has_lanes and new is not old else new
            for new, old, has_lanes in zip(after, before, flags, strict=False)
        ]

    def _scan(self, eqn: JaxprEqn, inputs: list[Any], varying: list[bool]) -> list[Array]:
        consts, carry, xs = split_scan(eqn, inputs)
        flags = varying_results(eqn, varying)

        def body(carry: list[Array], x: list[Array]) -> tuple[list[Array], list[Array]]:
            outputs = self.run(eqn.params["jaxpr"], [*consts, *carry, *x], flags)
            return self._carried(outputs[: len(carry)], carry, flags), outputs[len(carry) :]

        options = {name: eqn.params[name] for name in ("length", "reverse", "unroll")}
        carry, ys = lax.scan(body, self._widen(carry, eqn.outvars, flags), xs, **options)
        return [*carry, *ys]

    def _while(self, eqn: JaxprEqn, inputs: list[Any], varying: list[bool]) -> list[Array]:
        test_consts, body_consts, carry = split_while(eqn, inputs)
        flags = varying_results(eqn, varying)
        carry = self._widen(carry, eqn.outvars, flags)

        def test(carry: list[Array]) -> Array:
            return self.run(eqn.params["cond_jaxpr"], [*test_consts, *carry])[0]

        def body(carry: list[Array]) -> list[Array]:
            after = self.run(eqn.params["body_jaxpr"], [*body_consts, *carry], flags)
            return self._carried(after, carry, flags)

        test_flags = [*split_while(eqn, varying)[0], *flags]
        [stops_apart] = varying_outputs(eqn.params["cond_jaxpr"], test_flags)
        # Under a member's own `vmap`, the test has the leading axes of the carry.
        [own_axes] = (aval.ndim for aval in eqn.params["cond_jaxpr"].out_avals)
        masked = stops_apart or own_axes > 0

        def advance(state: tuple[Array, list[Array]]) -> tuple[Array, list[Array]]:
            going, carry = state
            carry = _select(going, body(carry), carry, own_axes) if masked else body(carry)
            return test(carry), carry

        state, block = (test(carry), carry), self.platform.block
        if block > 1 and counts_down(eqn):
            state = lax.while_loop(
                lambda state: (state[1][0] >= block).any(),
                lambda state: lax.fori_loop(
                    0, block, lambda _, state: advance(state), state, unroll=self.platform.unroll
                ),
                state,
            )
        if not masked:
            return lax.while_loop(test, body, state[1])
        return lax.while_loop(lambda state: state[0].any(), advance, state)[1]

    def _cond(self, eqn: JaxprEqn, inputs: list[Any], varying: list[bool]) -> list[Array]:
        index, *operands = inputs
        branches = eqn.params["branches"]
        flags = varying_results(eqn, varying)
        if eqn.params.get("branches_platforms") is not None:
            return self._platform_cond(eqn, inputs, flags)
        if not varying[0]:
            return lax.switch(index, [lambda b=b: self.run(b, operands, flags) for b in branches])

        # Unlike `vmap`, skip every branch but the shortest where no member of the tile takes it.
        shortest, *others = sorted(range(len(branches)), key=lambda i: len(branches[i].jaxpr.eqns))
        results = self.run(branches[shortest], operands, flags)
        for i in others:

            def take(kept: list[Array], i: int = i) -> list[Array]:
                return _select(index == i, self.run(branches[i], operands, flags), kept)

            results = lax.cond(jnp.any(index == i), take, lambda kept: kept, results)
        return results

    def _platform_cond(
        self, eqn: JaxprEqn, inputs: list[Any], flags: Sequence[bool]
    ) -> list[Array]:
        per_platform = {
            platform: lambda b=branch: self.run(b, inputs[1:], flags)
            for branch, platforms in zip(
                eqn.params["branches"], eqn.params["branches_platforms"], strict=True
            )
            for platform in platforms or ["default"]
        }
        return lax.platform_dependent(**per_platform)


_CONTROL_FLOW = {"scan": Tile._scan, "while": Tile._while, "cond": Tile._cond}


def _has_lanes(value: Any, atom: Any) -> bool:
    return jnp.ndim(value) > atom.aval.ndim


def _spread(x: Any, has_lanes: bool, shape: tuple[int, ...]) -> Array:
    """Broadcast an operand of an elementwise operation, which may be a scalar, to `shape`."""
    rank = jnp.ndim(x)
    axes = (*range(rank - 1), len(shape) - 1) if has_lanes else range(rank)
    return lax.broadcast_in_dim(x, shape, axes)


def _select(
    mask: Array, chosen: list[Array], others: list[Array], own_axes: int = 0
) -> list[Array]:
    return [
        lax.select(_spread(mask, mask.ndim > own_axes, jnp.shape(new)), new, old)
        for new, old in zip(chosen, others, strict=True)
    ]
