"""A progress bar that members advance from inside their loops."""

import threading
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jaxtyping import Array, Bool, Int

if TYPE_CHECKING:
    from rich.progress import Progress

TICKS = 100
"""Each member reports this many ticks over its run."""

progress_p = Primitive("progress")
progress_p.multiple_results = True
# It becomes a debug callback, so it has that effect and survives dead-code elimination.
progress_p.def_effectful_abstract_eval(
    lambda _: ([], jax.make_jaxpr(lambda: jax.debug.callback(print))().effects)
)
# The back ends that follow progress read it off the program. To JAX itself it does nothing.
mlir.register_lowering(progress_p, lambda *_: [])
batching.primitive_batchers[progress_p] = lambda *_: ([], [])


def report_progress(ticks: Int[Array, ""]) -> None:
    """Say that this member has done `ticks` more of its `TICKS`.

    Only for use under `map_members`.
    """
    progress_p.bind(ticks)


def report_tile(ticks: Int[Array, "..."], *, counted: Bool[Array, " lanes"], members: int) -> None:
    """Advance the bar by the ticks of the lanes that hold real members."""
    done = jnp.sum(jnp.where(counted, ticks, 0))
    jax.lax.cond(
        done > 0, lambda: jax.debug.callback(bar.advance, done, float(members)), lambda: None
    )


class _Bar:
    """Opens at the first tick and closes at the last, so that a compiled run can show it again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._display: Progress | None = None

    def advance(self, ticks: Array | int, members: Array | int) -> None:
        from rich.console import Console
        from rich.progress import Progress

        with self._lock:
            if self._display is None:
                self._display = Progress(
                    console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False
                )
                self._display.add_task(f"{int(members):,} runs", total=TICKS * int(members))
                self._display.start()
            self._display.advance(self._display.task_ids[0], int(ticks))
            if self._display.finished:
                self._display.stop()
                self._display = None

    def close(self) -> None:
        """Give the terminal back after an interruption."""
        with self._lock:
            if self._display is not None:
                self._display.stop()
                self._display = None


bar = _Bar()
