"""A kernel on an NVIDIA GPU: compiled by NVRTC, and launched on XLA's stream."""

import contextlib
import dataclasses
import functools
import math
import threading
from collections.abc import Iterator
from typing import Any, final

import jax
import numpy as np

from mirrorjax.batching._kernel._code import NoKernelError
from mirrorjax.batching._kernel._runtime import AbstractQueue, AbstractRuntime, cached
from mirrorjax.batching._kernel._source import BLOCK, COUNTER_BYTES, Source

# Division and square roots in float32 are XLA's own, right to 2 units in the last place. Never fast
# math: compensated sums and the tests for NaN need its absence.
_OPTIONS = ["--std=c++17", "--prec-div=false", "--prec-sqrt=false", "--disable-warnings"]
_MOST_STACK = 2**14  # bytes, which the driver reserves for every thread that the card can hold


@functools.cache
def _bindings() -> tuple[Any, Any]:
    """NVIDIA's bindings of the driver and of NVRTC."""
    try:
        from cuda.bindings import driver, nvrtc  # pyright: ignore[reportAttributeAccessIssue]

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        raise NoKernelError(f"NVRTC is missing; install the `cuda` extra ({error})") from None
    return driver, nvrtc


def _checked(answer: tuple) -> Any:
    """The results of a call of the bindings, which come after its status."""
    status, *results = answer
    if status:
        raise RuntimeError(f"CUDA reports {status.name}")
    return results[0] if len(results) == 1 else results


def compile_for(architecture: int, text: str, *more_options: str) -> tuple[bytes, str]:
    """Code for a card such as 90, and the compiler's log. This needs neither a GPU nor a driver.

    For a card that NVRTC does not know it is PTX, which the driver compiles.
    """
    _, nvrtc = _bindings()
    known = [x for x in _checked(nvrtc.nvrtcGetSupportedArchs()) if x <= architecture]
    if not known:
        raise NoKernelError(f"this NVRTC has dropped cards of compute capability {architecture}")
    kind, target = ("CUBIN", "sm") if architecture in known else ("PTX", "compute")
    options = [f"--gpu-architecture={target}_{max(known)}", *_OPTIONS, *more_options]
    program = _checked(nvrtc.nvrtcCreateProgram(text.encode(), b"member.cu", 0, [], []))

    def fetch(what: str) -> bytes:
        content = bytes(_checked(getattr(nvrtc, f"nvrtcGet{what}Size")(program)))
        _checked(getattr(nvrtc, f"nvrtcGet{what}")(program, content))
        return content

    try:
        [failed] = nvrtc.nvrtcCompileProgram(program, len(options), [x.encode() for x in options])
        log = fetch("ProgramLog").decode().rstrip("\0")
        if failed:
            raise NoKernelError(f"its text did not compile: {log:.2000}")
        return fetch(kind), log
    finally:
        nvrtc.nvrtcDestroyProgram(program)


@dataclasses.dataclass(frozen=True)
class _Module:
    """A kernel, loaded on one device."""

    prepare: Any
    run: Any
    shared: Any  # its constant memory, which one batch at a time may use
    lock: threading.Lock


@final
class Cuda(AbstractRuntime):
    """Loads the kernel on the first GPU at once, and on the others when they need it."""

    threads_at_once, most_threads, first_work = 2**16, 2**20, 2e11

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._modules: dict[int, _Module] = {}
        self._driver = driver = _bindings()[0]
        try:
            ordinal = jax.local_devices(backend="cuda")[0].local_hardware_id
            _checked(driver.cuInit(0))
            device = _checked(driver.cuDeviceGet(ordinal))
            with self._in(_checked(driver.cuDevicePrimaryCtxRetain(device))):
                pass
        except RuntimeError as error:
            raise NoKernelError(f"it could not be loaded on an NVIDIA GPU ({error})") from None

    @staticmethod
    def address(buffer: Any) -> int:
        return buffer.__cuda_array_interface__["data"][0]

    @contextlib.contextmanager
    def queue(self, context: Any) -> Iterator[AbstractQueue]:
        stream = self._driver.CUstream(context.stream)
        with self._in(_checked(self._driver.cuStreamGetCtx(stream))) as module, module.lock:
            yield _Stream(self._driver, module, stream, self.source.shared_bytes)

    @contextlib.contextmanager
    def _in(self, context: Any) -> Iterator[_Module]:
        """The kernel in a CUDA `context`, which is current meanwhile."""
        _checked(self._driver.cuCtxPushCurrent(context))
        try:
            key = int(context)
            yield self._modules.get(key) or self._modules.setdefault(key, self._load())
        finally:
            self._driver.cuCtxPopCurrent()

    def _load(self) -> _Module:
        (driver, nvrtc), text = _bindings(), self.source.text
        device, names = _checked(driver.cuCtxGetDevice()), driver.CUdevice_attribute
        major, minor = (
            _checked(driver.cuDeviceGetAttribute(name, device))
            for name in (
                names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        key = f"{major}.{minor} {_checked(nvrtc.nvrtcVersion())} {_OPTIONS}\n{text}"
        binary = cached(key, lambda: compile_for(10 * major + minor, text)[0])
        module = _checked(driver.cuModuleLoadData(binary))
        prepare, run = (
            _checked(driver.cuModuleGetFunction(module, x)) for x in (b"prepare", b"run")
        )
        local = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
        if max(_checked(driver.cuFuncGetAttribute(local, x)) for x in (prepare, run)) > _MOST_STACK:
            raise NoKernelError("a member needs too large a stack for one thread")
        shared, _ = _checked(driver.cuModuleGetGlobal(module, b"shared"))
        return _Module(prepare, run, shared, threading.Lock())


@final
@dataclasses.dataclass(frozen=True)
class _Stream(AbstractQueue):
    driver: Any
    module: _Module
    stream: Any
    shared_bytes: int

    def prepare(self, arguments: np.ndarray, table: int) -> None:
        self._launch(self.module.prepare, arguments, 1, 1)
        copy = self.module.shared, table + COUNTER_BYTES, self.shared_bytes
        _checked(self.driver.cuMemcpyDtoDAsync(*copy, self.stream))

    def run(self, arguments: np.ndarray, threads: int, table: int) -> tuple[int, int]:
        self._launch(self.module.run, arguments, math.ceil(threads / BLOCK), BLOCK)
        counters = np.empty(2, np.int64)
        copy = counters.ctypes.data, table, COUNTER_BYTES
        _checked(self.driver.cuMemcpyDtoHAsync(*copy, self.stream))
        _checked(self.driver.cuStreamSynchronize(self.stream))
        last_pause, ticks = counters.tolist()
        return last_pause, ticks

    def _launch(self, kernel: Any, arguments: np.ndarray, blocks: int, threads: int) -> None:
        parameters = np.array([arguments.ctypes.data], np.uint64)
        sizes = blocks, 1, 1, threads, 1, 1, 0
        _checked(self.driver.cuLaunchKernel(kernel, *sizes, self.stream, parameters.ctypes.data, 0))
