"""Sharing out the chunks, among the jobs of an array or the hosts of a cluster."""

import contextlib
import ipaddress
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

import jax
from jax.experimental import multihost_utils

from mirrorjax.experiment._toml import quote


class Shard(NamedTuple):
    """One of `total` shares. Shards 0 and `total` are the same, so either may be the first."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """Read `I/N`."""
        found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
        if not found or not int(found[2]) >= max(int(found[1]), 1):
            raise ValueError(
                f"--shard takes I/N, with I from 0 to N-1 or from 1 to N, not {quote(text)}."
            )
        return cls(int(found[1]) % int(found[2]), int(found[2]))

    def own(self, chunks: Iterable[int]) -> list[int]:
        """Its share. Taking turns evens out sweeps whose cost grows along an axis."""
        return [index for index in chunks if index % self.total == self.number]


def join_hosts(coordinator: str | None, shard: Shard | None, patience: int) -> Shard:
    """Start `jax.distributed`, before any computation, and return this process's share.

    Args:
        coordinator: `host:port` of the first process; None to let JAX ask SLURM, MPI or the cloud.
        shard: This process's place, which goes with `coordinator`.
        patience: The seconds of silence after which a process counts as dead.
    """
    if (coordinator is None) != (shard is None):
        raise ValueError("Give --coordinator and --shard together, or --distributed alone.")
    jax.config.update("jax_enable_recoverability", True)  # others go on when a process dies
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.config.update("jax_cpu_collectives_implementation", None)  # members exchange nothing
    if coordinator is None or shard is None:
        try:
            jax.distributed.initialize(heartbeat_timeout_seconds=patience)
        except ValueError:
            raise ValueError(
                "No cluster was detected. Start it with srun or mpirun, or give each process "
                "--coordinator HOST:PORT and --shard I/N."
            ) from None
    else:
        jax.distributed.initialize(
            coordinator,
            num_processes=shard.total,
            process_id=shard.number,
            cluster_detection_method="deactivate",
            coordinator_bind_address=_bind_address(coordinator),
            heartbeat_timeout_seconds=patience,
        )
    return Shard(jax.process_index(), jax.process_count())


def _bind_address(coordinator: str) -> str | None:
    """Listen only where the others will call. A name may resolve otherwise on its own host."""
    host, _, port = coordinator.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise ValueError(f"--coordinator takes HOST:PORT, not {quote(coordinator)}.")
    if "JAX_COORDINATOR_BIND_ADDRESS" in os.environ:
        return None
    with contextlib.suppress(ValueError):
        return (
            coordinator if host == "localhost" or ipaddress.ip_address(host.strip("[]")) else None
        )
    return None


def wait_for_hosts() -> None:
    """Return once every process has called this, or died."""
    with (
        contextlib.suppress(multihost_utils.ProcessFailureError),
        multihost_utils.live_devices(jax.devices()),
    ):
        pass
