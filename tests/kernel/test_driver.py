"""The calls of the CUDA driver, against a mock that runs the kernel on the host."""

import ctypes
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.batching._kernel import _cuda, _host, _plan
from tests.checks import close

driver = pytest.importorskip("cuda.bindings.driver", reason="NVIDIA has none for this system")
pytestmark = pytest.mark.default_backend

OK, GAME = driver.CUresult.CUDA_SUCCESS, mj.games.rock_paper_scissors()


def mock_driver(source, contexts, threads, stack=0):
    library, constants = _host.Host(source)._library, np.zeros(source.shared_bytes, np.uint8)

    def launch(kernel, blocks, _y, _z, block, _by, _bz, _bytes, _stream, parameters, _extra):
        assert contexts, "no context is current"
        threads.append(blocks * block)
        kernel(ctypes.c_void_p.from_address(parameters))
        return (OK,)

    def copy(to, origin, size, _stream):
        ctypes.memmove(to, origin, size)
        return (OK,)

    return SimpleNamespace(
        CUstream=int,
        CUdevice_attribute=driver.CUdevice_attribute,
        CUfunction_attribute=driver.CUfunction_attribute,
        cuInit=lambda _: (OK,),
        cuDeviceGet=lambda ordinal: (OK, ordinal),
        cuDevicePrimaryCtxRetain=lambda _: (OK, 7),
        cuStreamGetCtx=lambda _: (OK, 7),
        cuCtxPushCurrent=lambda context: (OK, contexts.append(context)),
        cuCtxPopCurrent=lambda: (OK, contexts.pop()),
        cuCtxGetDevice=lambda: (OK, 0),
        cuDeviceGetAttribute=lambda name, _: (OK, 9 * name.name.endswith("MAJOR")),
        cuModuleLoadData=lambda binary: (OK, binary),
        cuModuleGetFunction=lambda _, name: (OK, library[name.decode()]),
        cuModuleGetGlobal=lambda *_: (OK, constants.ctypes.data, constants.size),
        cuFuncGetAttribute=lambda *_: (OK, stack),
        cuLaunchKernel=launch,
        cuMemcpyDtoDAsync=copy,
        cuMemcpyDtoHAsync=copy,
        cuStreamSynchronize=lambda _: (OK,),
    )


@pytest.fixture
def play_on_the_mock(monkeypatch):
    (_, nvrtc), cpu = _cuda._bindings(), jax.devices("cpu")
    monkeypatch.setattr(_cuda, "jax", SimpleNamespace(local_devices=lambda backend: cpu))
    monkeypatch.setattr(_cuda.Cuda, "address", staticmethod(_host.Host.address))
    queue = _cuda.Cuda.queue
    monkeypatch.setattr(_cuda.Cuda, "queue", lambda x, _: queue(x, SimpleNamespace(stream=1)))

    def play(members, *mock_arguments):
        def runtime(source):
            mock = mock_driver(source, *mock_arguments)
            monkeypatch.setattr(_cuda, "_bindings", lambda: (mock, nvrtc))
            return _cuda.Cuda(source)

        monkeypatch.setitem(_plan._RUNTIMES, "cpu", runtime)
        with mj.backend("kernel"), jax.default_device(cpu[0]):
            steps = np.linspace(0, 1, members)
            return mj.play(GAME, mj.Entropy(), [0.5, 0.25, 0.25] * 2, 1, step_size=steps).strategies

    return play


def test_a_batch_is_launched_in_whole_blocks_and_gives_its_context_back(play_on_the_mock):
    contexts, threads = [], []
    found = play_on_the_mock(130, contexts, threads)
    weights = [2, 1, 1] * np.exp(np.linspace(0, 1, 130)[:, None] * [0, 0.25, -0.25])
    close(found[:, :3], weights / weights.sum(1, keepdims=True))
    assert (contexts, threads) == ([], [1, 256])


def test_a_large_stack_is_refused_before_any_launch(play_on_the_mock):
    contexts, threads = [], []
    with pytest.raises(ValueError, match="too large a stack"):
        play_on_the_mock(3, contexts, threads, 2**20)
    assert (contexts, threads) == ([], [])
