"""What a back end is asked to run, and what it answers with."""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as Spec
from jaxtyping import Array, Int

from mirrorjax.batching._jaxprs import ClosedJaxpr, expanded, shaped

_FEW_TO_KEEP = 64


class Job(NamedTuple):
    """One member's `program`, for every member of `batch`.

    Each operand is one member's input, behind leading axes that broadcast to the batch.
    """

    program: ClosedJaxpr
    batch: tuple[int, ...]
    operand_batches: tuple[tuple[int, ...], ...]
    quiet: bool  # shows no progress

    @classmethod
    def of(
        cls, program: ClosedJaxpr, batch: tuple[int, ...], quiet: bool, operands: Sequence[Any]
    ) -> "Job":
        shapes = zip(map(np.shape, operands), shaped(program.in_avals), strict=True)
        batches = tuple(shape[: len(shape) - aval.ndim] for shape, aval in shapes)
        return cls(expanded(program), batch, batches, quiet)

    @property
    def members(self) -> int:
        return math.prod(self.batch)

    @property
    def varying(self) -> list[bool]:
        """Which operands differ between members."""
        return [math.prod(own) != 1 for own in self.operand_batches]

    def share_size(self, shares: int) -> int:
        """The rows in each of so many equal `shares`."""
        return max(math.ceil(self.members / shares), 1)

    def flatten(self, operands: Sequence[Array]) -> list[Array]:
        """`operands` in the program's types, with one batch axis, or none where they are shared."""
        flat = []
        for x, aval, own in zip(
            operands, shaped(self.program.in_avals), self.operand_batches, strict=True
        ):
            if x.dtype != aval.dtype:  # built under float64, and used under float32
                x = lax.convert_element_type(x, aval.dtype)
            rows = math.prod(own)
            flat.append(x.reshape(aval.shape if rows == 1 else (rows, *aval.shape)))
        return flat

    def take(self, operands: Sequence[Array], members: Int[Array, " members"]) -> list[Array]:
        """The rows of `members` from each operand that varies, and the others whole."""

        def rows(x: Array, own: tuple[int, ...]) -> Array:
            index = members
            if own != self.batch:
                position = jnp.unravel_index(members, self.batch)[len(self.batch) - len(own) :]
                index = jnp.ravel_multi_index(position, own, mode="clip")
            return x.at[index].get(mode="promise_in_bounds")

        flat = zip(self.flatten(operands), self.operand_batches, self.varying, strict=True)
        return [rows(x, own) if varies else x for x, own, varies in flat]

    def as_batch(self, outputs: Sequence[Array]) -> list[Array]:
        """Outputs with a row for each member and perhaps some spare, in the shape of the batch."""
        return [x[: self.members].reshape(*self.batch, *x.shape[1:]) for x in outputs]


@dataclasses.dataclass(frozen=True, eq=False)
class AbstractPlan(abc.ABC):
    """A back end's way to run `job` in equal `shares`, one for each device."""

    backend: ClassVar[str]

    job: Job
    shares: int

    @abc.abstractmethod
    def run_share(self, share: Int[Array, ""], *operands: Array) -> list[Array]:
        """The outputs of one share, with a row for each member. The last may end in spare rows."""

    def run(self, *operands: Array) -> list[Array]:
        """The outputs of a plan with one share, as part of a traced program."""
        if not self.job.members:
            avals = shaped(self.job.program.out_avals)
            return [jnp.zeros((*self.job.batch, *x.shape), x.dtype) for x in avals]
        return self.job.as_batch(self.run_share(jnp.int32(0), *operands))

    def run_now(self, operands: Sequence[Array], devices: tuple[Any, ...]) -> list[Array]:
        """The outputs, computed eagerly. Each of several `devices` keeps those of its share."""
        if devices[0].platform != "cpu":
            operands = [_sent_once(x) for x in operands]
        if self.shares == 1:
            return self._compiled(*operands)
        mesh = Mesh(np.array(devices), ("members",))
        return _sharded(self, mesh)(*jax.device_put(list(operands), NamedSharding(mesh, Spec())))

    @functools.cached_property
    def _compiled(self) -> Callable[..., list[Array]]:
        return jax.jit(self.run)


def _sent_once(x: Any) -> Any:
    """Calls repeat their small NumPy operands, and sending one costs as much as a short run."""
    if isinstance(x, np.ndarray | np.generic) and x.size <= _FEW_TO_KEEP:
        return _sent(x.tobytes(), x.dtype, x.shape, jax.enable_x64.value, jax.default_device.value)
    return x


@functools.lru_cache(maxsize=256)
def _sent(content: bytes, dtype: np.dtype, shape: tuple[int, ...], *_settings: Any) -> Array:
    return jax.device_put(np.frombuffer(content, dtype).reshape(shape))


@functools.lru_cache(maxsize=256)
def _sharded(plan: AbstractPlan, mesh: Mesh) -> Callable[..., list[Array]]:
    def run_share(*operands: Array) -> list[Array]:
        return plan.run_share(lax.axis_index("members"), *operands)

    run = jax.shard_map(
        run_share, mesh=mesh, in_specs=Spec(), out_specs=Spec("members"), check_vma=False
    )
    return jax.jit(lambda *operands: plan.job.as_batch(run(*operands)))
