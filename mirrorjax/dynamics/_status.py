"""Why a member failed."""

import enum
import warnings
from typing import Any, final

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from mirrorjax._arrays import is_traced


class Cause(enum.IntEnum):
    """The values are stored in results, so a new cause takes the next number."""

    ok = 0
    invalid_game = 1
    invalid_mirror = 2
    invalid_option = 3
    start_outside_domain = 4
    start_without_score = 5
    invalid_magnet = 6
    not_finite = 7
    max_steps_reached = 8
    step_too_small = 9
    solver_failed = 10
    noise_does_not_commute = 11


def fail(
    status: Int[Array, ""], failed: Bool[Array, ""], cause: Cause | Int[Array, ""]
) -> Int[Array, ""]:
    """One member's status after a check. The first cause stays."""
    return jnp.where((status == Cause.ok.value) & failed, jnp.asarray(cause, status.dtype), status)


@final
class Status(eqx.Module):
    """How each member ended.

    It acts like an array of names, `status == "ok"`, and can leave `jit`.
    """

    code: Int[Array, "*batch"]

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch shape."""
        return self.code.shape

    def counts(self) -> dict[str, int]:
        """How many members ended in each way."""
        found = np.bincount(np.ravel(self.code))
        return {Cause(code).name: int(count) for code, count in enumerate(found) if count}

    def warn(self, caller: str, stacklevel: int) -> None:
        """Warn if members have failed, unless that is hidden behind a transformation."""
        if is_traced(self.code):
            return
        if failures := {cause: count for cause, count in self.counts().items() if cause != "ok"}:
            causes = ", ".join(f"{count:,} {cause}" for cause, count in failures.items())
            warnings.warn(
                f"{caller}: {sum(failures.values()):,} of {self.code.size:,} members failed "
                f"({causes}), and hold NaN from then on. See `ok` and `status`.",
                RuntimeWarning,
                stacklevel=stacklevel,
            )

    def __getitem__(self, index: Any) -> "Status":
        return Status(self.code[index])

    def __len__(self) -> int:
        return len(self.code)

    def __iter__(self) -> Any:
        return map(Status, self.code)

    def __eq__(self, other: object) -> Any:
        if isinstance(other, Status):
            return self.code == other.code
        if isinstance(other, str) and other not in Cause.__members__:
            raise ValueError(
                f"No status is called {other!r}. They are: {', '.join(Cause.__members__)}."
            )
        return self.code == (Cause[other].value if isinstance(other, str) else other)

    def __ne__(self, other: object) -> Any:
        return jnp.logical_not(self == other)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(np.array(list(Cause.__members__))[np.asarray(self.code)], dtype)

    def __repr__(self) -> str:
        return f"Status({self.code})" if is_traced(self.code) else str(np.asarray(self))
