"""The whole text of a job's kernel."""

import dataclasses
import importlib.resources
import math
import re
import string
from collections.abc import Sequence

import numpy as np

from mirrorjax.batching._jaxprs import shaped
from mirrorjax.batching._job import Job
from mirrorjax.batching._kernel._code import WARP, Code, NoKernelError, c_type
from mirrorjax.batching._kernel._translator import Translator
from mirrorjax.batching._kernel._values import AbstractValue, Buffer, Operand

BLOCK = 128
"""Threads in a block."""

COUNTER_BYTES = 16
"""The last pause and the ticks, with which the table begins."""

_MOST_POINTERS = 500  # in the 4 kB of a kernel's parameters
_MOST_SHARED_BYTES = 2**16 - 2**12  # of constant memory, less some for the compiler's own
_MOST_ELEMENTS = 2**31 - 1  # indices have 32 bits
_SHARED_NAME = re.compile(r"\bs\d+\b")


@dataclasses.dataclass(frozen=True)
class Source:
    """A kernel's text, and what launching it needs to know."""

    text: str
    constants: list[np.ndarray]  # operands after the job's own
    shared_bytes: int
    table_bytes: int
    scratch_bytes: int  # for each thread
    statements: int
    breadth: int  # the most elements that a step loops over


def write_source(job: Job, most_statements: int) -> Source:
    """Translate the program of `job`. The text does not depend on the number of members."""
    code = Code(most_statements)
    translator, avals = Translator(code, job.quiet), shaped(job.program.in_avals)
    inputs = [translator.operand(*pair) for pair in zip(avals, job.varying, strict=True)]
    outputs = translator.run(job.program, inputs)
    operands = translator.operands
    results = _store_results(code, outputs, 1 + len(operands))
    scratch, scratch_bytes = _lay_out_scratch(code)
    own = _SHARED_NAME.sub(r"shared.\g<0>", body := "\n".join(code.own.lines()))
    used = set(_SHARED_NAME.findall(body))
    shared = [x for x in code.shared.names.values() if x.text in used]
    shared.sort(key=lambda x: -x.dtype.itemsize)  # so that none needs padding
    shared_bytes = _whole_words(8 + sum(x.dtype.itemsize for x in shared))
    tables = {name: (cells[0].dtype, len(cells)) for name, cells in code.tables.items()}
    arrays_bytes = sum(_whole_words(x.itemsize * n) for x, n in tables.values())
    table_bytes = COUNTER_BYTES + shared_bytes + arrays_bytes
    if len(operands) + len(outputs) > _MOST_POINTERS or shared_bytes > _MOST_SHARED_BYTES:
        raise NoKernelError("the program has more arrays or shared numbers than a kernel holds")
    if max(x.size for x in (*operands, *outputs)) > _MOST_ELEMENTS:
        raise NoKernelError("one member has an array too large for a thread to index")

    pointers = [_pointer(job, i, operand) for i, operand in enumerate(operands)]
    varying = job.varying + [False] * len(translator.constants)
    prepare = [
        *(line for line, varies in zip(pointers, varying, strict=True) if not varies),
        *code.literals.lines(),
        *code.shared.lines(),
        *(f"table.shared.{x} = {x};" for x in shared),
        *(f"table.{t}[{i}] = {x};" for t, xs in code.tables.items() for i, x in enumerate(xs)),
    ]
    frame = importlib.resources.files(__package__).joinpath("frame.cu").read_text()
    text = string.Template(frame).substitute(
        warp=WARP,
        block=BLOCK,
        arrays=len(operands) + len(outputs),
        shared_fields="\n".join(f"{c_type(x.dtype)} {x};" for x in shared),
        table_fields="\n".join(f"{c_type(x)} {name}[{n}];" for name, (x, n) in tables.items()),
        shared_bytes=shared_bytes,
        table_bytes=table_bytes,
        scratch_bytes=scratch_bytes,
        prepare="\n".join(prepare),
        run="\n".join([*pointers, *results, *scratch, *code.literals.lines(), own]),
    )
    sizes = shared_bytes, table_bytes, scratch_bytes
    return Source(text, translator.constants, *sizes, code.statements, code.breadth)


def _pointer(job: Job, i: int, operand: Operand) -> str:
    """The declaration of the member's part of an operand."""
    own = job.operand_batches[i] if i < len(job.operand_batches) else ()
    if math.prod(own) == 1:
        row = "0"
    elif own == job.batch:
        row = "member"
    else:
        batch = job.batch[len(job.batch) - len(own) :]
        row = " + ".join(
            f"member / {math.prod(batch[axis + 1 :])} % {size} * {math.prod(own[axis + 1 :])}"
            for axis, size in enumerate(own)
            if size != 1
        )
    kind = f"const {c_type(operand.dtype)}*"
    return (
        f"{kind} {operand.pointer} = ({kind})arguments.arrays[{1 + i}] + ({row}) * {operand.size};"
    )


def _store_results(code: Code, outputs: Sequence[AbstractValue], first: int) -> list[str]:
    """Write each output to its result, and return the declarations of those.

    An array that would lie in the scratch takes its result's place, so records are written once.
    """
    declarations = []
    for i, output in enumerate(outputs, first):
        if isinstance(output, Buffer) and code.scratch.pop(output.name, None):
            name = output.name
        else:
            name = f"r{i}"
            Buffer(code, output.shape, output.dtype, False, name).fill(output)
        kind = f"{c_type(output.dtype)}*"
        declarations.append(f"{kind} {name} = ({kind})arguments.arrays[{i}] + row * {output.size};")
    return declarations


def _lay_out_scratch(code: Code) -> tuple[list[str], int]:
    """The declarations of a thread's arrays in device memory, and their size in all."""
    declarations, offset = [], 4  # after where the thread stopped
    for name, (dtype, size) in code.scratch.items():
        declarations.append(f"SCRATCH({c_type(dtype)}, {name}, {offset});")
        offset += 4 * math.ceil(dtype.itemsize * size / 4)
    return declarations, offset


def _whole_words(size: int) -> int:
    return 8 * math.ceil(size / 8)
