"""The kernel as a back end."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, final

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jaxtyping import Array, Int

from mirrorjax.batching._jaxprs import all_equations, shaped
from mirrorjax.batching._job import AbstractPlan, Job
from mirrorjax.batching._kernel._code import NoKernelError
from mirrorjax.batching._kernel._cuda import Cuda
from mirrorjax.batching._kernel._host import Host
from mirrorjax.batching._kernel._launches import Launcher, interruptible
from mirrorjax.batching._kernel._source import Source, write_source

_HAS_PASSED_ON_A_GPU = False
_RUNTIMES = {"gpu": Cuda, "cpu": Host}
_MOST_STATEMENTS = 200_000
# Past these, a thread's numbers leave its registers, and compiling takes long.
_SUITED_STATEMENTS = 16_000
_SUITED_BREADTH = 256
_PAGE = 2**16  # the scratch has rows, since an axis counts in 32 bits


@final
@dataclasses.dataclass(frozen=True, eq=False)
class KernelPlan(AbstractPlan):
    """Launches the kernel from a callback, on buffers that XLA owns."""

    backend = "kernel"

    source: Source
    launcher: Launcher

    @classmethod
    def of(cls, job: Job, shares: int, platform: str, only_if_suited: bool) -> "KernelPlan":
        """Write and compile the kernel, or raise `NoKernelError`."""
        if platform not in _RUNTIMES or (only_if_suited and platform == "cpu"):
            raise NoKernelError("the device is not an NVIDIA GPU")
        if only_if_suited and not _HAS_PASSED_ON_A_GPU:
            raise NoKernelError("the kernel has yet to pass on a real GPU, so it must be asked for")
        source = _suited_source(job) if only_if_suited else write_source(job, _MOST_STATEMENTS)
        launcher = Launcher(_RUNTIMES[platform](source), job.members, job.share_size(shares))
        return cls(job, shares, source, launcher)

    def run_share(self, share: Int[Array, ""], *operands: Array) -> list[Array]:
        rows, avals = self.job.share_size(self.shares), shaped(self.job.program.out_avals)
        results = [jax.ShapeDtypeStruct((rows, *x.shape), x.dtype) for x in avals]
        table = jax.ShapeDtypeStruct((self.source.table_bytes,), np.uint8)
        pages = math.ceil(self.launcher.scratch_bytes / _PAGE)
        scratch = jax.ShapeDtypeStruct((pages, _PAGE), np.uint8)
        words = [jax.eval_shape(_as_words, x) for x in results]
        launch = buffer_callback(self.launcher, [*words, table, scratch])
        inputs = map(_as_words, self.job.flatten(operands))
        *outputs, _, _ = launch(share.astype(np.int32), *inputs, *self.source.constants)
        return [
            jax.random.wrap_key_data(x, impl="threefry2x32") if _is_key(result) else x
            for x, result in zip(outputs, results, strict=True)
        ]

    def run_now(self, operands: Sequence[Array], devices: tuple[Any, ...]) -> list[Array]:
        with interruptible():
            return jax.block_until_ready(super().run_now(operands, devices))


def _suited_source(job: Job) -> Source:
    """The kernel of a job on which it is likely to beat the lanes, or else `NoKernelError`."""
    if not any(x.primitive.name in ("scan", "while") for x in all_equations(job.program.jaxpr)):
        raise NoKernelError("the program has no loop, so XLA fuses it as well")
    try:
        source = write_source(job, _SUITED_STATEMENTS)
    except (TypeError, ValueError, LookupError) as error:  # such as a form that a rule never met
        raise NoKernelError(f"the program could not be translated ({error!r:.200})") from None
    if source.breadth > _SUITED_BREADTH:
        raise NoKernelError(
            f"a step works through {source.breadth:,} numbers, too many for one thread"
        )
    return source


def _is_key(x: Any) -> bool:
    return jnp.issubdtype(x.dtype, jax.dtypes.prng_key)


def _as_words(x: Array) -> Array:
    return jax.random.key_data(x) if _is_key(x) else x
