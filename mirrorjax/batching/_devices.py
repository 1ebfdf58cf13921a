"""Sharing the tiles of a batch between devices."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as Spec
from jaxtyping import Array

from mirrorjax.batching._jaxprs import ClosedJaxpr
from mirrorjax.batching._platforms import platform_of
from mirrorjax.batching._tiles import Tiling, as_batch, choose_tiling, run_tiles, shapes_of


def devices_for(operands: Sequence[Array]) -> tuple[Any, ...]:
    """The devices that the user placed the `operands` on, or else all of this process's."""
    placed = {device for x in operands if x.committed for device in x.devices()}
    if placed:
        return tuple(sorted(placed, key=lambda device: device.id))
    chosen = jax.default_device.value
    return tuple(jnp.zeros(()).devices() if chosen is not None else jax.local_devices())


def run_on_devices(
    program: ClosedJaxpr,
    batch: tuple[int, ...],
    quiet: bool,
    operands: Sequence[Array],
    devices: tuple[Any, ...],
) -> list[Array]:
    """Each device runs an equal share of the tiles, and keeps their results."""
    mesh = Mesh(np.array(devices), ("members",))
    tiling = choose_tiling(program, batch, shapes_of(operands), platform_of(devices[0]), mesh.size)
    everywhere = jax.device_put(list(operands), NamedSharding(mesh, Spec()))
    return _sharded(program, tiling, quiet, mesh)(*everywhere)


@functools.lru_cache(maxsize=256)
def _sharded(program: ClosedJaxpr, tiling: Tiling, quiet: bool, mesh: Mesh) -> Callable:
    share = math.ceil(tiling.count / mesh.size)

    def run_share(*operands: Array) -> list[Array]:
        tiles = jax.lax.axis_index("members") * share + jnp.arange(share, dtype=jnp.int32)
        return run_tiles(program, tiling, quiet, tiles, *operands)

    run = jax.shard_map(
        run_share, mesh=mesh, in_specs=Spec(), out_specs=Spec("members"), check_vma=False
    )
    return jax.jit(lambda *operands: as_batch(tiling, run(*operands)))
