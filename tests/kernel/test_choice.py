"""Which back end a call takes, what it says about that, and that each takes whole runs."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optimistix
import pytest

import mirrorjax as mj
from mirrorjax.batching import _backends, leading, map_members
from mirrorjax.batching._kernel import _cuda, _host, _plan, _runtime
from tests.checks import close
from tests.kernel.comparing import assert_same

pytestmark = [pytest.mark.default_backend, pytest.mark.jax_version]

GAME, KEY = mj.games.rock_paper_scissors(), jax.random.key(0)
STARTS = np.asarray(GAME.sample(KEY, 5))


def hedge(starts=STARTS, game=GAME):
    return mj.play(game, mj.Entropy(), starts, 7, step_size=0.1).strategies


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """`auto` chooses as it does for a GPU, on whatever there is."""
    monkeypatch.setattr(_plan, "_HAS_PASSED_ON_A_GPU", True)
    if jax.default_backend() == "cpu":
        choose = _backends._choose.__wrapped__
        monkeypatch.setitem(_plan._RUNTIMES, "gpu", _host.Host)
        monkeypatch.setattr(
            _backends, "_choose", lambda job, name, _, *x: choose(job, name, "gpu", *x)
        )


def test_each_call_reports_its_back_end_even_under_one_jit():
    jitted, results = jax.jit(hedge), []
    for name in ("vmap", "lanes", "kernel"):
        with mj.backend() as outer, mj.backend(name) as choices:
            results += [hedge(), jitted(STARTS)]
        assert outer == choices == [(name, 5, "it was asked for")] * 2
    close(results, [results[0]] * 6)


def test_the_variable_names_the_back_end(monkeypatch):
    monkeypatch.setenv("MIRRORJAX_BACKEND", " Vmap")
    assert _backends.asked_backend() == "vmap"
    with mj.backend("lanes"):
        assert _backends.asked_backend() == "lanes"
    monkeypatch.setenv("MIRRORJAX_BACKEND", "cuda")
    with pytest.raises(ValueError, match=r"MIRRORJAX_BACKEND must be .* not 'cuda'"):
        hedge()
    with pytest.raises(ValueError, match="`name` must be"), mj.backend("gpu"):
        pass


def test_auto_takes_the_kernel_for_a_small_game_on_a_gpu_alone(request):
    with mj.backend() as choices:
        hedge(jax.device_put(STARTS, jax.devices("cpu")[0]))
        request.getfixturevalue("as_on_a_gpu")
        hedge()
    assert choices == [
        ("lanes", 5, "the device is not an NVIDIA GPU"),
        ("kernel", 5, "each member fits a thread"),
    ]


def halving(x, first):
    return jax.lax.while_loop(lambda x: x.sum() > 1e-3, lambda x: x / 2, first(x))


def checked_root(x):
    return optimistix.root_find(lambda y, _: y**3 + y - x, optimistix.Newton(1e-9, 1e-9), x).value


@pytest.mark.parametrize(
    ("first", "reason"),
    [
        (lambda x: jnp.linalg.eigvalsh(jnp.diag(x)), "no rule for `eigh`"),
        (lambda x: jnp.abs(x + 1j), "no numbers of type complex128"),
        (lambda x: x.astype(jnp.bfloat16).astype(x.dtype), "no numbers of type bfloat16"),
        (checked_root, "no rule for `pure_callback`"),
    ],
)
def test_auto_falls_back_where_the_kernel_refuses(first, reason, as_on_a_gpu):
    def run():
        return map_members(halving, x=leading(STARTS, 1), first=first)

    with mj.backend() as choices:
        close(run(), jax.jit(jax.vmap(lambda x: halving(x, first)))(STARTS))
    assert choices[0].backend == "lanes"
    assert reason in choices[0].reason
    with mj.backend("kernel"), pytest.raises(ValueError, match=reason):
        run()


@pytest.mark.parametrize(
    ("actions", "reason"), [(60, "statements, too many"), (300, "works through 90,000 numbers")]
)
def test_auto_leaves_large_games_to_the_lanes(actions, reason, as_on_a_gpu):
    game = mj.games.zero_sum(np.eye(actions))
    with mj.backend() as choices:
        close(hedge(None, game), np.full(2 * actions, 1 / actions))
    assert reason in choices[0].reason


def test_auto_does_without_nvrtc(as_on_a_gpu, monkeypatch):
    monkeypatch.setitem(_plan._RUNTIMES, "gpu", _cuda.Cuda)
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    monkeypatch.setattr(_cuda, "_bindings", _cuda._bindings.__wrapped__)
    with mj.backend() as choices:
        assert np.isfinite(hedge(STARTS[:3])).all()
    assert "NVRTC is missing" in choices[0].reason


def test_other_accelerators_and_exported_programs_get_the_lanes():
    with mj.backend() as choices:
        jax.jit(hedge).trace(STARTS).lower(lowering_platforms=("tpu",))
        jax.export.export(jax.jit(hedge), platforms=["cuda"])(STARTS)
    assert [choice.backend for choice in choices] == ["lanes", "lanes"]
    assert "exported" in choices[1].reason


@pytest.mark.filterwarnings("error")
def test_an_object_built_in_float64_runs_in_float32():
    game = mj.games.zero_sum([[0.1, -1, 1], [1, 0, -1], [-1, 1, 0]])
    with jax.enable_x64(False), mj.backend("kernel"):
        found = hedge(STARTS, game)
    assert found.dtype == np.float32
    close(found, hedge(STARTS, game), 1e-6)


@pytest.mark.parametrize("impl", ["rbg", "threefry2x32"])
def test_keys_draw_alike(impl):
    def run():
        key, noisy = jax.random.key(0, impl=impl), mj.oracles.Noisy(1.0)
        return mj.play(GAME, mj.Entropy(), STARTS, 7, step_size=0.1, oracle=noisy, key=key).scores

    with mj.backend("vmap"):
        expected = run()
    with mj.backend("kernel"):
        assert_same(run(), expected, atol=1e-5)


def test_compiled_kernels_are_kept_whole_and_few(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(_runtime, "_MOST_KEPT", 2)
    assert _runtime.cached("a", lambda: b"first") == b"first"
    assert _runtime.cached("a", lambda: b"second") == b"first"
    [path] = (tmp_path / "mirrorjax" / "kernels").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert _runtime.cached("a", lambda: b"third") == b"third"
    for key in "bcd":
        _runtime.cached(key, lambda: b"")
    assert len(list(path.parent.iterdir())) == 2
    monkeypatch.setenv("XDG_CACHE_HOME", str(path.parent / "file"))
    (path.parent / "file").touch()
    assert _runtime.cached("a", lambda: b"fourth") == b"fourth"
