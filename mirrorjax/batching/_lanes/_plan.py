"""The lanes as a back end."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, final

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from mirrorjax.batching._job import AbstractPlan, Job
from mirrorjax.batching._lanes._platforms import ACCELERATOR, CPU, CPU_OPTIONS, Platform
from mirrorjax.batching._lanes._threads import run_on_threads, tiling_for_threads
from mirrorjax.batching._lanes._tiles import Tiling, choose_tiling, run_tiles


@final
@dataclasses.dataclass(frozen=True, eq=False)
class LanesPlan(AbstractPlan):
    """Runs the tiles of a share one after another or, eagerly on one CPU, on all its cores."""

    backend = "lanes"

    platform: Platform

    @classmethod
    def of(cls, job: Job, shares: int, platform: str) -> "LanesPlan":
        return cls(job, shares, CPU if platform == "cpu" else ACCELERATOR)

    def run_share(self, share: Int[Array, ""], *operands: Array) -> list[Array]:
        tiling = choose_tiling(self.job, self.platform, self.shares)
        tiles = math.ceil(tiling.count / self.shares)
        return run_tiles(tiling, share * tiles + jnp.arange(tiles, dtype=share.dtype), *operands)

    def run_now(self, operands: Sequence[Array], devices: tuple[Any, ...]) -> list[Array]:
        if len(devices) == 1 and self._threaded is not None:
            return run_on_threads(self._threaded, operands, *devices)
        return super().run_now(operands, devices)

    @functools.cached_property
    def _threaded(self) -> Tiling | None:
        return tiling_for_threads(self.job) if self.platform.is_cpu else None

    @functools.cached_property
    def _compiled(self) -> Callable[..., list[Array]]:
        return jax.jit(self.run, compiler_options=CPU_OPTIONS if self.platform.is_cpu else None)
