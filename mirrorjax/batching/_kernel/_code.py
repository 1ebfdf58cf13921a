"""Scalars, and the C++ statements that compute them."""

import contextlib
import dataclasses
import enum
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

BOOL, INDEX = np.dtype(bool), np.dtype(np.int32)
KEY = np.dtype(np.uint64)  # the two words of a threefry key
WARP = 32

_TYPES = {BOOL: "bool", np.dtype(np.float32): "f32", np.dtype(np.float64): "f64"} | {
    np.dtype(f"{kind}{size}"): f"{kind}{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)
}


class NoKernelError(Exception):
    """The kernel cannot take a program, for the reason given."""


def scalar_type(dtype: Any) -> np.dtype:
    """The type that holds an element of a JAX `dtype`."""
    if str(dtype) == "key<fry>":
        return KEY
    if not isinstance(dtype, np.dtype) or dtype not in _TYPES:
        raise NoKernelError(f"the kernel has no numbers of type {dtype}")
    return dtype


def c_type(dtype: np.dtype) -> str:
    """The name that `frame.cu` gives a `scalar_type`."""
    return _TYPES[dtype]


class Level(enum.IntEnum):
    """What a scalar depends on, and so where it is computed."""

    LITERAL = 0  # by the compiler
    SHARED = 1  # once for the batch, and then read from constant memory
    OWN = 2  # by each thread


@dataclasses.dataclass(slots=True, eq=False)
class Scalar:
    """A C++ expression. Its operators are for indices, so that rules treat it like an `int`."""

    text: str
    dtype: np.dtype
    level: Level

    def _infix(self, symbol: str, other: "Index", dtype: np.dtype = INDEX) -> "Scalar":
        level = max(self.level, other.level) if isinstance(other, Scalar) else self.level
        return Scalar(f"({self} {symbol} {other})", dtype, level)

    def __str__(self) -> str:
        return self.text

    def __add__(self, other: "Index") -> "Scalar":
        return self if other == 0 else self._infix("+", other)

    def __sub__(self, other: "Index") -> "Scalar":
        return self if other == 0 else self._infix("-", other)

    def __rsub__(self, other: int) -> "Scalar":
        return Scalar(f"({other} - {self})", INDEX, self.level)

    def __mul__(self, other: int) -> "Scalar":
        return self if other == 1 else self._infix("*", other)

    def __floordiv__(self, other: int) -> "Scalar":
        return self if other == 1 else self._infix("/", other)

    def __mod__(self, other: int) -> "Index":
        return 0 if other == 1 else self._infix("%", other)

    def __lt__(self, other: "Index") -> "Scalar":
        return self._infix("<", other, BOOL)

    __radd__ = __add__


Index = int | Scalar


def literal(value: Any, dtype: np.dtype) -> Scalar:
    """A number, exactly."""
    number = np.asarray(value).astype(dtype)
    if dtype.kind == "f" and np.isfinite(number):
        text = f"{c_type(dtype)}({float(number).hex()})"
    elif dtype.kind == "f":
        text = f"bits<{c_type(dtype)}>(u{8 * dtype.itemsize}({number.view(f'u{dtype.itemsize}')}u))"
    else:
        text = f"{c_type(dtype)}({int(number) % 2**64}u)"
    return Scalar(text, dtype, Level.LITERAL)


@dataclasses.dataclass(eq=False)
class Block:
    """Lines and inner blocks. `work` estimates the statements that a pass through it executes."""

    parts: list["str | Block"] = dataclasses.field(default_factory=list)
    names: dict[str, Scalar] = dataclasses.field(default_factory=dict)  # by their expressions
    work: int = 0
    paid: int = 0  # of that work, by statements within that take it off the fuel

    def lines(self, without: "Block | None" = None) -> Iterator[str]:
        for part in self.parts:
            if isinstance(part, str):
                yield part
            elif part is not without:
                yield from part.lines(without)


class Code:
    """The statements of one kernel, as they are written.

    A block joins its parent only when it is finished. So what is added to the parent meanwhile
    comes before it.
    """

    def __init__(self, most_statements: int) -> None:
        self.literals, self.shared, self.own = Block(), Block(), Block()
        self.open = [self.own]
        self.scratch: dict[str, tuple[np.dtype, int]] = {}  # each thread's arrays in device memory
        self.tables: dict[str, list[Scalar]] = {}  # shared arrays that threads index
        self.statements, self.most_statements = 0, most_statements
        self.breadth = 0  # the most elements that a step loops over
        self._numbers, self._elements = itertools.count(), 1

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def line(self, text: str, block: Block | None = None) -> None:
        """Add a statement to `block`, by default the innermost."""
        block = block or self.open[-1]
        block.parts.append(text)
        block.work += 1
        self.statements += 1
        if self.statements > self.most_statements:
            raise NoKernelError(
                f"a member's program has more than {self.most_statements:,} statements, too many "
                "for one thread"
            )

    def let(self, dtype: np.dtype, template: str, *operands: Index, early: bool = False) -> Scalar:
        """The value of a pure expression, computed once at the lowest level that it allows.

        An `early` one reads the member's operands, and is computed before any open loop.
        """
        text = template.format(*operands)
        level = max([x.level for x in operands if isinstance(x, Scalar)], default=Level.LITERAL)
        scopes = [self.literals] if level == Level.LITERAL else [self.shared]
        if level == Level.OWN:
            scopes = self.open[:1] if early else self.open
        for scope in scopes:
            if text in scope.names:
                return scope.names[text]
        result = scopes[-1].names[text] = Scalar(self.name("ksv"[level]), dtype, level)
        self.line(f"const {c_type(dtype)} {result} = {text};", scopes[-1])
        return result

    def variable(self, dtype: np.dtype, value: "Index | str") -> Scalar:
        """A new variable of the thread, which holds what `value` is now."""
        result = Scalar(self.name("v"), dtype, Level.OWN)
        self.line(f"{c_type(dtype)} {result} = {value};")
        return result

    def reserve(self, dtype: np.dtype, size: int) -> str:
        """The name of a new array in the thread's scratch, which lasts from launch to launch."""
        name = self.name("m")
        self.scratch[name] = dtype, size
        return name

    @contextlib.contextmanager
    def inside(self, block: Block | None = None) -> Iterator[Block]:
        """Write into `block`, or a new one."""
        self.open.append(block or Block())
        try:
            yield self.open[-1]
        finally:
            self.open.pop()

    def add(self, block: Block, heading: str | None = None, times: int = 1) -> None:
        """Add a finished `block`, in braces if it has a `heading`, to be run about `times`."""
        self.open[-1].parts += [block] if heading is None else [f"{heading} {{", block, "}"]
        self.open[-1].work += times * block.work
        self.open[-1].paid += times * block.paid

    def indices(
        self, shape: Sequence[int], unrolled: bool, counted: bool = True
    ) -> Iterator[tuple[Index, ...]]:
        """Each index into `shape`: one after another if `unrolled`, else all at once in a loop.

        Such a loop adds to the `breadth` if it is `counted`, and within one of the program's own.
        """
        if unrolled or 0 in shape:
            yield from itertools.product(*map(range, shape))
            return
        index = tuple(Scalar(self.name("v"), INDEX, Level.OWN) if n > 1 else 0 for n in shape)
        outer, self._elements = self._elements, self._elements * math.prod(shape)
        if counted and any(isinstance(block, LoopBody) for block in self.open):
            self.breadth = max(self.breadth, self._elements)
        with self.inside() as body:
            yield index
        self._elements = outer
        loops = [
            f"for (i32 {i} = 0; {i} < {n}; {i}++)"
            for i, n in zip(index, shape, strict=True)
            if n > 1
        ]
        self.add(
            body, " ".join([*(f"ROLLED {x}" for x in loops[:-1]), *loops[-1:]]), math.prod(shape)
        )


class LoopBody(Block):
    """The body of one of the program's own loops, as opposed to a loop over elements."""
