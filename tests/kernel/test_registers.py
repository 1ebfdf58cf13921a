"""NVRTC compiles the benchmark's programs without a GPU, and small games stay in registers."""

import re

import pytest

import mirrorjax as mj
from benchmarks import gpu, workloads
from benchmarks.sweep import Case
from mirrorjax.batching._kernel import _cuda, _plan

pytest.importorskip("cuda.bindings.nvrtc", reason="NVIDIA has no NVRTC for this system")
pytestmark = [pytest.mark.optimized, pytest.mark.usefixtures("float32")]

FEW_BYTES = 32  # eight registers


class Written(Exception):
    """Carries a kernel's text out of the call that would run it."""


@pytest.fixture
def text_of(monkeypatch):
    def stop(source):
        raise Written(source.text)

    def text_of(work):
        with mj.backend("kernel"), pytest.raises(Written) as caught:
            work.ours()
        return caught.value.args[0]

    monkeypatch.setattr(_plan, "_RUNTIMES", {"cpu": stop, "gpu": stop})
    monkeypatch.setattr(workloads, "_against", lambda *_: None)  # the slow reference
    return text_of


def local_bytes(text):
    """Of a thread on an H100: what it spills, and its arrays that are not in registers."""
    _, log = _cuda.compile_for(90, text, "--ptxas-options=--verbose")
    return int(re.search(r"properties for run\s+\D*(\d+) bytes stack frame", log)[1])


@pytest.mark.parametrize("name", gpu.SMALL_GAMES)
def test_a_small_game_spills_next_to_nothing(name, text_of):
    text = text_of(gpu.SMALL_GAMES[name][0](64))
    assert "PAUSE(1)" in text or name.startswith(("gradient", "HJB")), "this is not the run"
    found = local_bytes(text)
    assert found <= (2048 if "gradient" in name else FEW_BYTES)  # which has its checkpoints there


def test_a_shared_matrix_takes_no_registers(text_of):
    assert local_bytes(text_of(Case(actions=17, members=64).build())) <= FEW_BYTES
    assert local_bytes(text_of(Case(actions=17, members=64, own_games=True).build())) > FEW_BYTES


@pytest.mark.parametrize(("card", "start"), [(75, b"\x7fELF"), (120, b"\x7fELF"), (990, b"//")])
def test_old_new_and_future_cards_get_code(card, start, text_of):
    assert _cuda.compile_for(card, text_of(workloads.optimistic(64)))[0].startswith(start)
