"""What running a kernel asks of a GPU or of the host, and the cache of compiled kernels."""

import abc
import contextlib
import hashlib
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from mirrorjax._files import cache_folder, write_bytes
from mirrorjax.batching._kernel._source import Source

_MOST_KEPT = 2000  # kernels on disk, of about 100 kB each
_DIGEST = 32  # bytes


class AbstractQueue(abc.ABC):
    """Where the launches of a kernel go, in order. `arguments` are those of `frame.cu`."""

    @abc.abstractmethod
    def prepare(self, arguments: np.ndarray, table: int) -> None:
        """Compute what members share into the `table` at this address."""

    @abc.abstractmethod
    def run(self, arguments: np.ndarray, threads: int, table: int) -> tuple[int, int]:
        """Launch, and wait. Returns the last launch in which a thread paused, and all ticks."""


class AbstractRuntime(abc.ABC):
    """Compiles a kernel when it is made, or raises `NoKernelError`."""

    threads_at_once: ClassVar[int]  # fewer take as long
    most_threads: ClassVar[int]  # in a launch
    first_work: ClassVar[float]  # statements of all threads that make a brief launch on any model

    def __init__(self, source: Source) -> None:
        self.source = source

    @staticmethod
    @abc.abstractmethod
    def address(buffer: Any) -> int:
        """Where one of XLA's buffers begins."""

    @abc.abstractmethod
    def queue(self, context: Any) -> contextlib.AbstractContextManager[AbstractQueue]:
        """The sole use of the kernel, on the device that XLA's `context` names."""


def cached(key: str, compile_now: Callable[[], bytes]) -> bytes:
    """The binary that `key` determines, from the disk if it is there and whole."""
    path = None
    with contextlib.suppress(OSError, RuntimeError):  # without a home to write in, go without
        path = cache_folder("kernels") / hashlib.sha256(key.encode()).hexdigest()
        content = path.read_bytes()
        if hashlib.sha256(content[_DIGEST:]).digest() == content[:_DIGEST]:
            path.touch()
            return content[_DIGEST:]
    binary = compile_now()
    if path is not None:
        with contextlib.suppress(OSError):
            write_bytes(path, hashlib.sha256(binary).digest() + binary)
            for old in sorted(path.parent.iterdir(), key=lambda x: -x.stat().st_mtime)[_MOST_KEPT:]:
                old.unlink()
    return binary
