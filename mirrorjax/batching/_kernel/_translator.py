"""Walking one member's jaxpr, and writing the statements of its thread."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import JaxprEqn, Literal

from mirrorjax.batching._jaxprs import (
    ClosedJaxpr,
    called_jaxpr,
    is_long_loop,
    pruned,
    shape_of,
    split_scan,
    split_while,
)
from mirrorjax.batching._kernel import _array_rules, _indexing
from mirrorjax.batching._kernel._array_rules import Result, Value
from mirrorjax.batching._kernel._code import (
    BOOL,
    INDEX,
    KEY,
    Code,
    Index,
    Level,
    NoKernelError,
    Scalar,
    literal,
    scalar_type,
)
from mirrorjax.batching._kernel._expansions import expansion
from mirrorjax.batching._kernel._loops import Holder, Loop, Loops, charge
from mirrorjax.batching._kernel._values import Buffer, Operand, Registers, is_small
from mirrorjax.batching._progress import progress_p

_RULES = _array_rules.RULES | _indexing.RULES
_IDENTITIES = frozenset(
    """copy device_put name optimization_barrier random_clone reshard sharding_constraint
    stop_gradient""".split()  # noqa: SIM905
)
_MOST_LITERALS = 64  # a larger constant becomes an operand
_LONG_SCAN = 2**20  # statements
_COSTLY_BRANCH = 256  # statements
_LIKELY_PASSES = 32  # of a while loop


class Translator:
    """Writes a program into `code`. The constants that it meets join the kernel's `operands`."""

    def __init__(self, code: Code, quiet: bool) -> None:
        self.code, self.quiet, self.loops = code, quiet, Loops(code)
        self.operands: list[Operand] = []
        self.constants: list[np.ndarray] = []
        self._known: dict[int, tuple[Any, Operand]] = {}

    def operand(self, aval: Any, varies: bool) -> Operand:
        """The kernel's next operand."""
        dtype, level = scalar_type(aval.dtype), Level.OWN if varies else Level.SHARED
        unrolled = is_small(aval.shape, shared=not varies)
        pointer = Scalar(f"a{len(self.operands)}", dtype, level)
        self.operands.append(Operand(self.code, aval.shape, dtype, unrolled, pointer))
        return self.operands[-1]

    def run(self, closed: ClosedJaxpr, inputs: Sequence[Value]) -> list[Value]:
        """The outputs of `closed`."""
        jaxpr = pruned(closed.jaxpr)
        values: dict[Any, Value] = dict(zip(jaxpr.invars, inputs, strict=True))
        for var, const in zip(jaxpr.constvars, closed.consts, strict=True):
            values[var] = self._constant(const, var.aval)

        def read(atoms: Sequence) -> list[Value]:
            return [
                self._constant(x.val, x.aval) if isinstance(x, Literal) else values[x]
                for x in atoms
            ]

        for eqn in jaxpr.eqns:
            values.update(zip(eqn.outvars, self._apply(eqn, read(eqn.invars)), strict=True))
        return read(jaxpr.outvars)

    def _constant(self, const: Any, aval: Any) -> Value:
        if id(const) in self._known:
            return self._known[id(const)][1]
        dtype = scalar_type(aval.dtype)
        if dtype == aval.dtype:
            array = np.asarray(const).astype(dtype)
        else:
            with jax.ensure_compile_time_eval():
                array = np.array(jax.random.key_data(const)).view(KEY)
        if array.size <= _MOST_LITERALS:
            return Registers(self.code, aval.shape, dtype, [literal(x, dtype) for x in array.flat])
        self.constants.append(array.ravel().view(np.uint8))  # bytes, which JAX never narrows
        self._known[id(const)] = const, self.operand(aval, varies=False)
        return self.operands[-1]

    def _apply(self, eqn: JaxprEqn, inputs: list[Value]) -> list[Value]:
        name = eqn.primitive.name
        if eqn.outvars and not eqn.effects and all(0 in shape_of(x) for x in eqn.outvars):
            return [Registers(*out, []) for out in self._results(eqn)]
        if name in _RULES and not (name == "scatter" and eqn.params["update_jaxpr"]):
            [out] = self._results(eqn)
            return [_RULES[name](out, *inputs, **eqn.params)]
        if name in _IDENTITIES:
            return inputs
        if name in _CONTROL_FLOW:
            return _CONTROL_FLOW[name](self, eqn, inputs)
        if eqn.primitive is progress_p:
            if not self.quiet:
                self.code.line(f"if (!resume) ticks += {inputs[0][()]};")
            return []
        called = called_jaxpr(eqn)
        outputs = self.run(expansion(eqn) if called is None else called, inputs)
        if [(x.shape, x.dtype) for x in outputs] != [x[1:] for x in self._results(eqn)]:
            raise NoKernelError(f"the kernel has no rule for this form of `{name}`")
        return outputs

    def _results(self, eqn: JaxprEqn) -> list[Result]:
        avals: list[Any] = [var.aval for var in eqn.outvars]
        return [Result(self.code, x.shape, scalar_type(x.dtype)) for x in avals]

    def _cond(self, eqn: JaxprEqn, inputs: list[Value]) -> list[Value]:
        code, (index, *operands), branches = self.code, inputs, eqn.params["branches"]
        if (platforms := eqn.params.get("branches_platforms")) is not None:
            # The plainest branch is the one for any platform.
            pairs = zip(branches, platforms, strict=True)
            if not (default := [branch for branch, names in pairs if names is None]):
                raise NoKernelError("a `platform_dependent` function has no default")
            return self.run(default[0], operands)
        taken, blocks, outputs = index[()], [], []
        for branch in branches:
            with code.inside() as block:
                outputs.append(self.run(branch, operands))
            blocks.append(block)
        holders = [
            Holder(each[0], all(x.unrolled for x in each), None)
            for each in zip(*outputs, strict=True)
        ]
        for block, values in zip(blocks, outputs, strict=True):
            with code.inside(block):
                for holder, value in zip(holders, values, strict=True):
                    holder.assign(value, counted=False)
        for i, block in enumerate(blocks):
            if block.work > _COSTLY_BRANCH:
                charge(block)
            test = f"if ({taken} <= {i})" if i + 1 < len(blocks) else ""
            code.add(block, f"else {test}" if i else test)
        return [holder.value() for holder in holders]

    def _while(self, eqn: JaxprEqn, inputs: list[Value]) -> list[Value]:
        test_consts, body_consts, carry = split_while(eqn, inputs)
        loop = Loop(self.loops, carry)
        with self.code.inside(loop.body):
            carry = loop.carry()
            [going] = self.run(eqn.params["cond_jaxpr"], [*test_consts, *carry])
            if loop.holds_long_loops:
                raise NoKernelError("the test of a loop holds a long loop")
            axes = tuple(range(len(going.shape)))  # which it has under a member's own `vmap`
            loop.go_on_if(_RULES["reduce_or"](Result(self.code, (), BOOL), going, axes=axes)[()])
            after = self.run(eqn.params["body_jaxpr"], [*body_consts, *carry])
            pairs = zip(after, carry, strict=True)
            loop.hand_on([_where(going, *pair) for pair in pairs] if axes else after)
        if not (long := is_long_loop(eqn) or loop.holds_long_loops):
            charge(loop.body)
        loop.close(long, _LIKELY_PASSES)
        return loop.carry()

    def _scan(self, eqn: JaxprEqn, inputs: list[Value]) -> list[Value]:
        code, length, unroll = self.code, eqn.params["length"], eqn.params["unroll"]
        if length <= 1 or unroll == 0 or unroll >= length:
            return self._unrolled_scan(eqn, inputs)
        consts, carry, xs = split_scan(eqn, inputs)
        loop = Loop(self.loops, [Registers(code, (), INDEX, [literal(0, INDEX)]), *carry])
        with code.inside(loop.body):
            count, *carry = loop.carry()
            loop.go_on_if(count[()] < length)
            row = length - 1 - count[()] if eqn.params["reverse"] else count[()]
            outputs = self.run(eqn.params["jaxpr"], [*consts, *carry, *(_row(x, row) for x in xs)])
        long = loop.holds_long_loops or length * loop.body.work > _LONG_SCAN
        ys = [Buffer.new(*out, lasting=long) for out in self._results(eqn)[len(carry) :]]
        with code.inside(loop.body):
            for buffer, value in zip(ys, outputs[len(carry) :], strict=True):
                buffer.fill(value, (row,), counted=False)
            counted = Registers(code, (), INDEX, [code.let(INDEX, "{} + 1", count[()])])
            loop.hand_on([counted, *outputs[: len(carry)]])
        loop.close(long, length)
        return [*loop.carry()[1:], *ys]

    def _unrolled_scan(self, eqn: JaxprEqn, inputs: list[Value]) -> list[Value]:
        consts, carry, xs = split_scan(eqn, inputs)
        rows: dict[int, list[Value]] = {}
        for row in range(eqn.params["length"])[:: -1 if eqn.params["reverse"] else 1]:
            outputs = self.run(eqn.params["jaxpr"], [*consts, *carry, *(_row(x, row) for x in xs)])
            carry, rows[row] = outputs[: len(carry)], outputs[len(carry) :]

        def stacked(out: Result, column: int) -> Value:
            one = out._replace(shape=(1, *out.shape[1:]))
            parts = [_RULES["reshape"](one, rows[row][column]) for row in sorted(rows)]
            return _RULES["concatenate"](out, *parts, dimension=0)

        return [*carry, *(stacked(x, i) for i, x in enumerate(self._results(eqn)[len(carry) :]))]


_CONTROL_FLOW = {"scan": Translator._scan, "while": Translator._while, "cond": Translator._cond}


def _row(x: Value, row: Index) -> Value:
    return Result(x.code, x.shape[1:], x.dtype).of(lambda at: x[row, *at], x)


def _where(mask: Value, chosen: Value, other: Value) -> Value:
    """`mask` has the leading axes of the others."""
    out = Result(mask.code, chosen.shape, BOOL)
    spread = _RULES["broadcast_in_dim"](out, mask, broadcast_dimensions=range(len(mask.shape)))
    return _RULES["select_n"](out._replace(dtype=chosen.dtype), spread, other, chosen)
