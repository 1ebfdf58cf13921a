"""Cutting a batch into tiles that stay in cache."""

import dataclasses
import functools
import math

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.core import ShapedArray
from jaxtyping import Array, Int

from mirrorjax.batching._jaxprs import all_equations, shaped
from mirrorjax.batching._job import Job
from mirrorjax.batching._lanes._array_rules import OWN_MATRIX_LIMIT
from mirrorjax.batching._lanes._interpreter import Tile
from mirrorjax.batching._lanes._platforms import Platform
from mirrorjax.batching._lanes._reuse import Reuse
from mirrorjax.batching._lanes._whole_loops import may_be_one_kernel
from mirrorjax.batching._progress import report_tile

_VECTOR = 16  # lanes in the widest CPU register
# The bytes in a typical array of a CPU tile, and the fewest and most lanes. A loop in one kernel
# keeps a few dozen arrays in the first cache; one that calls libraries must spread their overhead.
_IN_ONE_KERNEL = (2**13, 48, 1024)
_IN_MANY_KERNELS = (2**16, 64, 1024)
_FEWEST_SHARED = 32  # lanes for each worker
_WORTH_PADDING = 6  # members


@dataclasses.dataclass(frozen=True)
class Tiling:
    """`count` tiles of `width` members cover `job`; spare lanes repeat the last member."""

    job: Job
    width: int
    count: int
    platform: Platform


def choose_tiling(job: Job, platform: Platform, workers: int) -> Tiling:
    """Tiles of equal width, as many for each of `workers`."""
    members = job.members
    equations = list(all_equations(job.program.jaxpr))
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
        widest = 1 if _has_large_matrices(job) else widest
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
    return Tiling(job, width, math.ceil(members / width), platform)


def _has_large_matrices(job: Job) -> bool:
    """Whether each member has its own matrix, too large for its products to be unrolled."""
    return any(
        aval.ndim >= 2 and min(aval.shape[-2:]) > OWN_MATRIX_LIMIT and varies
        for aval, varies in zip(shaped(job.program.in_avals), job.varying, strict=True)
    )


def run_tiles(tiling: Tiling, indices: Int[Array, " tiles"], *operands: Array) -> list[Array]:
    """Run the tiles `indices`, one after another. Outputs have one leading axis of members."""
    job, program = tiling.job, tiling.job.program

    def run_tile(index: Array) -> list[Array]:
        lanes = index * tiling.width + jnp.arange(tiling.width, dtype=index.dtype)
        members = jnp.minimum(lanes, job.members - 1)
        inputs = [
            jnp.moveaxis(x, 0, -1) if varies else x
            for x, varies in zip(job.take(operands, members), job.varying, strict=True)
        ]
        report = functools.partial(report_tile, counted=lanes == members, members=job.members)
        reuse = Reuse(index >= 0) if tiling.platform.is_cpu else None
        tile = Tile(tiling.width, tiling.platform, (lambda _: None) if job.quiet else report, reuse)
        outputs = tile.run(program, inputs, widen=[True] * len(program.out_avals))
        return [jnp.moveaxis(output, -1, 0) for output in outputs]

    return [lax.collapse(output, 0, 2) for output in lax.map(run_tile, indices)]
