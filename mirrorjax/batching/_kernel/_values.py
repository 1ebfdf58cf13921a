"""A member's arrays. Each gives its element at an index, which may be known only when it runs.

Small arrays are written out element by element, and end up in registers. Large ones, such as
records and checkpoints, lie in memory and are visited in loops.
"""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import final

import numpy as np

from mirrorjax.batching._kernel._code import (
    BOOL,
    INDEX,
    Code,
    Index,
    Level,
    Scalar,
    c_type,
    literal,
)
from mirrorjax.batching._kernel._elementwise import operate

Shape = tuple[int, ...]
Place = tuple[Index, ...]
Element = Callable[[Place], Scalar]

FEW = 32  # so few elements are always written out
_LONGEST_AXIS = 128  # of an array that is written out if its operands are
_MOST_SHARED, _MOST_OWN = 4096, 1024  # elements
_MOST_TERMS = 8192  # in a sum or product that is written out
_LONGEST_CHOICE = 16  # registers to choose between by comparing, rather than through memory
_MOST_LOCAL = 128  # elements of an array on the thread's stack
_DEEPEST_FORMULA = 16


def is_small(shape: Shape, shared: bool = False) -> bool:
    """Whether an array of this `shape` may be written out."""
    most = _MOST_SHARED if shared else _MOST_OWN
    return max(shape, default=0) <= _LONGEST_AXIS and math.prod(shape) <= most


def flat_index(place: Sequence[Index], shape: Sequence[int]) -> Index:
    """The position of `place` in row-major order."""
    position = 0
    for index, size in zip(place, shape, strict=True):
        position = position * size + index
    return position


@dataclasses.dataclass(eq=False)
class AbstractValue(abc.ABC):
    """An array. If `unrolled`, what is made of it may be written out too."""

    code: Code
    shape: Shape
    dtype: np.dtype
    unrolled: bool

    depth = 0  # the operations that reading an element takes

    @property
    def is_shared(self) -> bool:
        return False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, place: Sequence[Index]) -> Scalar:
        return literal(0, self.dtype) if 0 in self.shape else self._read(tuple(place))

    @abc.abstractmethod
    def _read(self, place: Place) -> Scalar: ...


@final
class Registers(AbstractValue):
    """A scalar for each element, in row-major order."""

    def __init__(self, code: Code, shape: Shape, dtype: np.dtype, cells: list[Scalar]) -> None:
        super().__init__(code, shape, dtype, unrolled=True)
        self.cells, self._home = cells, code.open[-1]

    @property
    def is_shared(self) -> bool:
        return all(cell.level < Level.OWN for cell in self.cells)

    @functools.cached_property
    def is_uniform(self) -> bool:
        return len({cell.text for cell in self.cells}) == 1

    def _read(self, place: Place) -> Scalar:
        position = flat_index(place, self.shape)
        if not isinstance(position, Scalar):
            return self.cells[position]
        if self.is_uniform:
            return self.cells[0]
        unknown = [(i, n) for i, n in zip(place, self.shape, strict=True) if isinstance(i, Scalar)]
        if math.prod(n for _, n in unknown) > _LONGEST_CHOICE:
            return self.code.let(self.dtype, "{}[{}]", self._in_memory, position)
        known = tuple(slice(None) if isinstance(i, Scalar) else i for i in place)
        cells = [self.cells[i] for i in np.arange(self.size).reshape(self.shape)[known].flat]
        choice = self.code.let(INDEX, "{}", flat_index(*zip(*unknown, strict=True)))
        return operate(self.code, "select_n", self.dtype, choice, *cells)

    @functools.cached_property
    def _in_memory(self) -> Scalar:
        """The elements as a C array, which is filled where they were made."""
        code = self.code
        if self.is_shared:
            code.tables[name := code.name("t")] = self.cells
            return Scalar(f"table.{name}", self.dtype, Level.OWN)
        with code.inside(self._home):
            return Scalar(stored(self).name, self.dtype, Level.OWN)


@final
@dataclasses.dataclass(eq=False)
class Operand(AbstractValue):
    """An input of the kernel, which never changes."""

    pointer: Scalar

    @property
    def is_shared(self) -> bool:
        return self.pointer.level < Level.OWN

    def _read(self, place: Place) -> Scalar:
        position = flat_index(place, self.shape)
        early = self.unrolled and not isinstance(position, Scalar)
        return self.code.let(self.dtype, "{}[{}]", self.pointer, position, early=early)


@final
@dataclasses.dataclass(eq=False)
class Buffer(AbstractValue):
    """An array in the thread's memory."""

    name: str

    @classmethod
    def new(cls, code: Code, shape: Shape, dtype: np.dtype, lasting: bool = False) -> "Buffer":
        """Room for an array, which if `lasting` survives a pause."""
        size = math.prod(shape)
        if lasting or size > _MOST_LOCAL:
            return cls(code, shape, dtype, False, code.reserve(dtype, size))
        code.line(f"{c_type(dtype)} {(name := code.name('m'))}[{max(size, 1)}];")
        return cls(code, shape, dtype, False, name)

    def _read(self, place: Place) -> Scalar:
        return self.code.variable(self.dtype, f"{self.name}[{flat_index(place, self.shape)}]")

    def write(self, place: Sequence[Index], value: Scalar, only_if: Scalar | bool = True) -> None:
        if only_if is not False:
            guard = "" if only_if is True else f"if ({only_if}) "
            self.code.line(f"{guard}{self.name}[{flat_index(place, self.shape)}] = {value};")

    def fill(self, value: AbstractValue, row: Place = (), counted: bool = True) -> None:
        """Copy `value` into the whole array, or into one `row` of it."""
        listed = value.unrolled and not (isinstance(value, Registers) and value.is_uniform)
        for place in self.code.indices(value.shape, listed or value.size <= FEW, counted):
            self.write((*row, *place), value[place])


@final
@dataclasses.dataclass(eq=False)
class Formula(AbstractValue):
    """A large array whose elements are computed where they are read."""

    element: Element
    depth: int = 1

    def _read(self, place: Place) -> Scalar:
        return self.element(place)


def compute(
    code: Code,
    shape: Shape,
    dtype: np.dtype,
    element: Element,
    operands: Sequence[AbstractValue],
    terms: int = 1,
) -> AbstractValue:
    """The array of each `element`, which combines as many `terms` from `operands`."""
    size = math.prod(shape)
    shared = size > _MOST_OWN and all(x.is_shared for x in operands)
    unrolled = (
        is_small(shape, shared)
        and size * terms <= _MOST_TERMS
        and all(x.unrolled for x in operands)
    )
    if size <= FEW or unrolled:
        return Registers(code, shape, dtype, [element(x) for x in code.indices(shape, True)])
    formula = Formula(code, shape, dtype, False, element, terms + sum(x.depth for x in operands))
    return formula if formula.depth <= _DEEPEST_FORMULA else stored(formula)


def stored(value: AbstractValue) -> Buffer:
    """A copy of `value` in memory."""
    copy = Buffer.new(value.code, value.shape, value.dtype)
    copy.fill(value)
    return copy


def written_out(value: AbstractValue) -> Registers:
    """`value`, with each element read now."""
    cells = [value[place] for place in value.code.indices(value.shape, True)]
    return Registers(value.code, value.shape, value.dtype, cells)


def within(code: Code, index: Index, size: int) -> Scalar | bool:
    """Whether `index`, which is of any integer type, lies in `range(size)`."""
    if not isinstance(index, Scalar):
        return bool(0 <= index < size)
    return code.let(BOOL, "within({}, {})", index, size)


def clipped(code: Code, index: Index, size: int) -> Index:
    """The nearest index in `range(size)`."""
    if not isinstance(index, Scalar):
        return max(min(index, size - 1), 0)
    return code.let(INDEX, "clipped({}, {})", index, size) if size > 1 else 0


def all_of(code: Code, conditions: Sequence[Scalar | bool]) -> Scalar | bool:
    """Whether all `conditions` hold."""
    unknown = [x for x in conditions if isinstance(x, Scalar)]
    if False in conditions or not unknown:
        return False not in conditions
    return code.let(BOOL, " & ".join(["{}"] * len(unknown)), *unknown)


def either(
    code: Code, condition: Scalar | bool, chosen: Callable[[], Scalar], other: Callable[[], Scalar]
) -> Scalar:
    """`chosen()` if `condition` holds, else `other()`. Both must be safe to compute."""
    if not isinstance(condition, Scalar):
        return chosen() if condition else other()
    first, second = chosen(), other()
    return code.let(first.dtype, "{} ? {} : {}", condition, first, second)
