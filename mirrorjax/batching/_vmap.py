"""The reference back end: `jax.vmap`, with no trick."""

import dataclasses
from typing import final

import jax
import jax.numpy as jnp
from jax.extend.core import jaxpr_as_fun
from jaxtyping import Array, Int

from mirrorjax.batching._jaxprs import all_equations
from mirrorjax.batching._job import AbstractPlan
from mirrorjax.batching._progress import TICKS, progress_p, report_tile


@final
@dataclasses.dataclass(frozen=True, eq=False)
class VmapPlan(AbstractPlan):
    """Maps the program over a whole share at once, which shows its progress only at the end."""

    backend = "vmap"

    def run_share(self, share: Int[Array, ""], *operands: Array) -> list[Array]:
        job, count = self.job, self.job.share_size(self.shares)
        rows = share * count + jnp.arange(count, dtype=share.dtype)
        inputs = job.take(operands, jnp.minimum(rows, job.members - 1))
        axes = tuple(0 if varies else None for varies in job.varying)
        outputs = jax.vmap(jaxpr_as_fun(job.program), axes, axis_size=count)(*inputs)
        reports = job.program.effects and not job.quiet
        if reports and any(x.primitive is progress_p for x in all_equations(job.program.jaxpr)):
            report_tile(jnp.int32(TICKS), counted=rows < job.members, members=job.members)
        return list(outputs)
