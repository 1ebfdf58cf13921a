"""Cutting a batch into tiles that stay in cache."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.core import ShapedArray
from jaxtyping import Array, Int

from mirrorjax.batching._array_rules import OWN_MATRIX_LIMIT
from mirrorjax.batching._jaxprs import ClosedJaxpr, all_equations, expanded, shaped
from mirrorjax.batching._kernels import may_be_one_kernel
from mirrorjax.batching._lanes import Tile
from mirrorjax.batching._platforms import Platform
from mirrorjax.batching._progress import report_tile
from mirrorjax.batching._reuse import Reuse

_VECTOR = 16  # lanes in the widest CPU register
# The bytes in a typical array of a CPU tile, and the fewest and most lanes. A loop in one kernel
# keeps a few dozen arrays in the first cache; one that calls libraries must spread their overhead.
_IN_ONE_KERNEL = (2**13, 48, 1024)
_IN_MANY_KERNELS = (2**16, 64, 1024)
_FEWEST_SHARED = 32  # lanes for each worker
_WORTH_PADDING = 6  # members

Shapes = tuple[tuple[int, ...], ...]


@dataclasses.dataclass(frozen=True)
class Tiling:
    """`count` tiles of `width` members cover `batch`; spare lanes repeat the last member."""

    batch: tuple[int, ...]
    width: int
    count: int
    platform: Platform

    @property
    def members(self) -> int:
        return math.prod(self.batch)


@functools.lru_cache(maxsize=256)
def choose_tiling(
    program: ClosedJaxpr,
    batch: tuple[int, ...],
    shapes: Shapes,
    platform: Platform,
    workers: int = 1,
) -> Tiling:
    """Tiles of equal width, as many for each of `workers`, for operands of these `shapes`."""
    members = math.prod(batch)
    equations = list(all_equations(program.jaxpr))
    arrays = [var.aval for eqn in equations for var in eqn.outvars]
    sizes = [x.size * x.dtype.itemsize for x in arrays if isinstance(x, ShapedArray)] or [1]
    widest = max(platform.most_bytes // max(*sizes, 1), 1)
    loops = [eqn for eqn in equations if eqn.primitive.name == "while"]
    loops = loops or [eqn for eqn in equations if eqn.primitive.name == "scan"]
    in_one_kernel = platform.is_cpu and all(map(may_be_one_kernel, loops))
    if platform.is_cpu:
        room, fewest, most = _IN_ONE_KERNEL if in_one_kernel else _IN_MANY_KERNELS
        widest = min(widest, int(np.clip(room // max(np.percentile(sizes, 80), 1), fewest, most)))
        # Alone, a member keeps its matrix in the cache and in the layout of a fast kernel.
        widest = 1 if _has_large_matrices(program, shapes) else widest
    count = math.ceil(members / widest)
    if members >= workers * _FEWEST_SHARED:
        count = workers * math.ceil(count / workers)
    width = math.ceil(members / count)
    if in_one_kernel and loops and width >= _WORTH_PADDING and widest > _VECTOR:
        width = max(width, 3 * _VECTOR)  # LLVM unrolls a shorter loop, and leaves it scalar
    if width > _VECTOR:
        # An odd number of vectors: at a power of two, LLVM rewrites indices and then fails to
        # vectorise. Where matrix products count, few lanes must not be padded.
        odd = in_one_kernel or width > 8 * _VECTOR
        width = _VECTOR * (math.ceil(width / _VECTOR) | odd)
    return Tiling(batch, width, math.ceil(members / width), platform)


def _has_large_matrices(program: ClosedJaxpr, shapes: Shapes) -> bool:
    """Whether each member has its own matrix, too large for its products to be unrolled."""
    return any(
        aval.ndim >= 2 and min(aval.shape[-2:]) > OWN_MATRIX_LIMIT and math.prod(shape) > aval.size
        for aval, shape in zip(shaped(program.in_avals), shapes, strict=True)
    )


def shapes_of(operands: Sequence[Array]) -> Shapes:
    """The shapes of `operands`, batch axes included."""
    return tuple(np.shape(x) for x in operands)


def run_tiles(
    program: ClosedJaxpr,
    tiling: Tiling,
    quiet: bool,
    indices: Int[Array, " tiles"],
    *operands: Array,
) -> list[Array]:
    """Run the tiles `indices`, one after another. Outputs have one leading axis of members."""

    def run_tile(index: Array) -> list[Array]:
        lanes = index * tiling.width + jnp.arange(tiling.width, dtype=index.dtype)
        members = jnp.minimum(lanes, tiling.members - 1)
        inputs = [
            _load(operand, aval, tiling.batch, members)
            for operand, aval in zip(operands, shaped(program.in_avals), strict=True)
        ]
        report = functools.partial(report_tile, counted=lanes == members, members=tiling.members)
        reuse = Reuse(index >= 0) if tiling.platform.is_cpu else None
        tile = Tile(tiling.width, tiling.platform, (lambda _: None) if quiet else report, reuse)
        outputs = tile.run(program, inputs, widen=[True] * len(program.out_avals))
        return [jnp.moveaxis(output, -1, 0) for output in outputs]

    return [lax.collapse(output, 0, 2) for output in lax.map(run_tile, indices)]


def _load(operand: Array, aval: ShapedArray, batch: Sequence[int], members: Array) -> Array:
    """The values of `members`, in lanes, from an operand of which each has one `aval`."""
    if operand.dtype != aval.dtype:  # built under float64, and used under float32
        operand = lax.convert_element_type(operand, aval.dtype)
    rank = operand.ndim - aval.ndim
    own_batch, shape = operand.shape[:rank], operand.shape[rank:]
    if math.prod(own_batch) == 1:
        return operand.reshape(shape)
    rows = members
    if own_batch != tuple(batch):
        position = jnp.unravel_index(members, batch)[len(batch) - rank :]
        rows = jnp.ravel_multi_index(position, own_batch, mode="clip")
    flat = operand.reshape(math.prod(own_batch), *shape)
    return jnp.moveaxis(flat.at[rows].get(mode="promise_in_bounds"), 0, -1)


def run_batch(
    *operands: Array, program: ClosedJaxpr, batch: tuple[int, ...], quiet: bool, platform: Platform
) -> list[Array]:
    """Run every member within one compiled program."""
    if math.prod(batch) == 0:
        return [jnp.zeros((*batch, *aval.shape), aval.dtype) for aval in shaped(program.out_avals)]
    program = expanded(program)
    tiling = choose_tiling(program, batch, shapes_of(operands), platform)
    outputs = run_tiles(
        program, tiling, quiet, jnp.arange(tiling.count, dtype=jnp.int32), *operands
    )
    return as_batch(tiling, outputs)


def as_batch(tiling: Tiling, outputs: Sequence[Array]) -> list[Array]:
    """The outputs of all tiles, without spare lanes and in the shape of the batch."""
    return [x[: tiling.members].reshape(*tiling.batch, *x.shape[1:]) for x in outputs]
