"""A thread's loops, and pausing in them.

A launch gives each thread some fuel. When that runs out at the head of a long loop, the thread
saves what that loop and those around it carry, and returns. The next launch runs the program again
from its start, with `resume` set to the loop's number. Everything outside long loops is pure, and
comes out as before; each long loop on the way takes up what it saved.
"""

import dataclasses
import re
from collections.abc import Sequence

from mirrorjax.batching._kernel._code import Block, Code, LoopBody, Scalar
from mirrorjax.batching._kernel._values import (
    AbstractValue,
    Buffer,
    Registers,
    is_small,
    stored,
    written_out,
)

_MOST_HELD = 512  # elements of an array that a loop or branch hands on in variables
MOST_FUEL = 2**30  # statements, counted in 32 bits
_ASSIGNED = re.compile(r"\bv\d+(?= = )")
_READ = re.compile(r"\bv\d+\b(?! = )")


def _fits_variables(value: AbstractValue) -> bool:
    return is_small(value.shape) and value.size <= _MOST_HELD


def _cost(block: Block) -> int:
    return min(block.work - block.paid, MOST_FUEL)


def charge(block: Block) -> None:
    """Let a finished `block` pay for itself, since only running shows how often it is entered."""
    block.parts.append(f"if (!resume) fuel = maximum(fuel - {_cost(block)}, 0);")
    block.paid = block.work


class Holder:
    """Variables or memory for an array that is assigned more than once."""

    def __init__(self, like: AbstractValue, in_variables: bool, first: list[Scalar] | None) -> None:
        self.code, self.shape, self.dtype = like.code, like.shape, like.dtype
        self.buffer, self.variables = None, []
        if in_variables and _fits_variables(like):
            self.variables = [self.code.variable(like.dtype, x) for x in first or [0] * like.size]
        else:
            self.buffer = Buffer.new(self.code, like.shape, like.dtype, lasting=True)

    def value(self) -> AbstractValue:
        """What it holds, for use in the innermost block."""
        return self.buffer or Registers(self.code, self.shape, self.dtype, self.variables)

    def assign(self, value: AbstractValue, counted: bool = True) -> None:
        if self.buffer is None:
            for variable, cell in zip(self.variables, written_out(value).cells, strict=True):
                if cell is not variable:
                    self.code.line(f"{variable} = {cell};")
        elif value is not self.buffer:
            self.buffer.fill(value, counted=counted)


@dataclasses.dataclass(eq=False)
class _LongLoop:
    """A loop that may pause, and the blocks that are filled in once more is known."""

    saves: dict[str, str]  # a statement for each variable
    declarations: Block
    at_pause: Block
    at_end: Block
    is_nested: bool = False


class Loop:
    """Write its test and step inside `body`, and then `close` it."""

    def __init__(self, loops: "Loops", carry: Sequence[AbstractValue]) -> None:
        self._loops, code = loops, loops.code
        self._earlier = len(loops.long)
        firsts = [written_out(x).cells if _fits_variables(x) else None for x in carry]
        with code.inside() as self._declarations:
            self._holders = [Holder(x, True, first) for x, first in zip(carry, firsts, strict=True)]
        with code.inside() as self._filling:
            for holder, value in zip(self._holders, carry, strict=True):
                if holder.buffer is not None:
                    holder.assign(value)
        self.body, self._refuelling = LoopBody(), Block()

    def carry(self) -> list[AbstractValue]:
        return [holder.value() for holder in self._holders]

    def go_on_if(self, condition: Scalar) -> None:
        self._loops.code.line(f"if (!{condition}) break;")
        self.body.parts.append(self._refuelling)

    def hand_on(self, values: Sequence[AbstractValue]) -> None:
        """Assign the whole carry at once: no new value may see another."""
        code = self._loops.code
        variables = {x for holder in self._holders for x in holder.variables}
        buffers = [holder.buffer for holder in self._holders]

        def apart(holder: Holder, value: AbstractValue) -> AbstractValue:
            if holder.buffer is not None:
                safe = value is holder.buffer or (
                    isinstance(value, Buffer) and value not in buffers
                )
                return value if safe else stored(value)
            cells = [
                code.variable(x.dtype, x) if x in variables and x is not own else x
                for x, own in zip(written_out(value).cells, holder.variables, strict=True)
            ]
            return Registers(code, value.shape, value.dtype, cells)

        new = [apart(holder, x) for holder, x in zip(self._holders, values, strict=True)]
        for holder, value in zip(self._holders, new, strict=True):
            holder.assign(value)

    @property
    def holds_long_loops(self) -> bool:
        return len(self._loops.long) > self._earlier

    def close(self, long: bool, times: int) -> None:
        """Add the loop, which runs about `times`. A `long` one may pause."""
        code = self._loops.code
        code.add(self._declarations)
        if not long:
            code.add(self._filling)
            code.add(self.body, "ROLLED while (true)", times)
            return
        own = self._prepare_to_pause()
        code.add(self.body, "ROLLED while (true)", 0)  # it pays for its own steps
        code.add(own.at_end)

    def _prepare_to_pause(self) -> _LongLoop:
        loops, code = self._loops, self._loops.code
        variables = [x for holder in self._holders for x in holder.variables]
        slots = {x.text: f"{code.reserve(x.dtype, 1)}[0]" for x in variables}
        saves = {name: f"{slot} = {name};" for name, slot in slots.items()}
        own = _LongLoop(saves, self._declarations, Block([*saves.values()]), Block())
        earlier, inner = loops.long[: self._earlier], loops.long[self._earlier :]
        for loop in earlier:  # which a thread that paused here must not run again
            loop.at_end.parts = [*loop.saves.values()]
        if inner:
            # Saving what only starts the first inner loop would keep it in registers for nothing.
            first = next(loop for loop in inner if not loop.is_nested)
            text = "\n".join(self.body.lines(without=first.declarations))
            dead = set(_ASSIGNED.findall(text)) - set(_READ.findall(text))
            for loop in inner:
                loop.at_pause.parts += [save for name, save in saves.items() if name not in dead]
                loop.is_nested = True
        loops.long.append(own)
        number, cost = len(loops.long), _cost(self.body)
        code.add(self._filling, "if (!resume)")
        code.add(Block([f"{name} = {slot};" for name, slot in slots.items()]), "if (resume)")
        code.line(f"if (resume == {number}) resume = 0;")
        self._refuelling.parts += [
            "if (!resume && fuel <= 0) {" if inner else "if (fuel <= 0) {",
            own.at_pause,
            f"PAUSE({number});",
            "}",
            f"if (!resume) fuel -= {cost};" if inner else f"fuel -= {cost};",
        ]
        return own


class Loops:
    """The loops of one kernel."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.long: list[_LongLoop] = []  # in the order of their ends
