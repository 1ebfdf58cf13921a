"""A kernel on the CPU, one member after another, which is how its text is tested without a GPU."""

import contextlib
import ctypes
import functools
import os
import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any, final

import numpy as np

from mirrorjax.batching._kernel._code import NoKernelError
from mirrorjax.batching._kernel._runtime import AbstractQueue, AbstractRuntime, cached
from mirrorjax.batching._kernel._source import Source

_OPTIONS = ["-O1", "-std=c++17", "-w", "-shared", "-fPIC", "-pipe", "-fno-math-errno"]


@final
class Host(AbstractRuntime, AbstractQueue):
    """Needs a C++ compiler: `c++`, or the one that `CXX` names."""

    threads_at_once, most_threads, first_work = 1, 2**12, 1e8

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        command = [os.environ.get("CXX", "c++"), *_OPTIONS]
        key = f"{platform.machine()} {platform.libc_ver()} {command}\n{source.text}"
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "kernel.so")
            path.write_bytes(cached(key, functools.partial(_compile, command, source.text, path)))
            self._library = ctypes.CDLL(str(path))

    @staticmethod
    def address(buffer: Any) -> int:
        return np.asarray(buffer).ctypes.data

    def queue(self, context: Any) -> contextlib.AbstractContextManager[AbstractQueue]:
        return contextlib.nullcontext(self)

    def prepare(self, arguments: np.ndarray, table: int) -> None:
        self._library.prepare(arguments.ctypes)

    def run(self, arguments: np.ndarray, threads: int, table: int) -> tuple[int, int]:
        self._library.run(arguments.ctypes)
        last_pause, ticks = (ctypes.c_int64 * 2).from_address(table)
        return last_pause, ticks


def _compile(command: list[str], text: str, path: Path) -> bytes:
    try:
        arguments = [*command, "-x", "c++", "-", "-o", path]
        subprocess.run(arguments, input=text, text=True, capture_output=True, check=True)
    except OSError as error:
        raise NoKernelError(f"without a GPU it needs a C++ compiler ({error})") from None
    except subprocess.CalledProcessError as error:
        raise NoKernelError(f"its text did not compile: {error.stderr:.2000}") from None
    return path.read_bytes()
