"""A run gives the same numbers however it is cut into launches, and can be stopped between them."""

import _thread
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import mirrorjax as mj
from mirrorjax.batching import _progress, repeat
from mirrorjax.batching._kernel import _cuda, _host, _launches, _translator
from tests.checks import RPS_START
from tests.kernel.comparing import assert_same, check_against_vmap, on_the_kernel

pytestmark = [pytest.mark.default_backend, pytest.mark.jax_version]

GAME, KEY = mj.games.rock_paper_scissors(), jax.random.key(0)
STARTS = np.asarray(GAME.sample(KEY, 70))


@pytest.fixture
def launches(monkeypatch):
    """Every scan may pause, each launch takes one step, and a wave is one warp. Counts launches."""
    monkeypatch.setattr(_translator, "_LONG_SCAN", 0)
    monkeypatch.setattr(_launches, "MOST_FUEL", 1)
    monkeypatch.setattr(_launches, "_MOST_SCRATCH", 1)
    counted = []
    for queue in (_host.Host, _cuda._Stream):
        monkeypatch.setattr(queue, "run", lambda *x, run=queue.run: counted.append(1) or run(*x))
    jax.clear_caches()
    return counted


def for_long(step, state, count):
    """A loop over steps, as in a run."""
    counted = (jnp.int32(0), state)
    return repeat(lambda s: s[0] < count, lambda s: (s[0] + 1, step(s[1])), counted, bound=None)[1]


def nested(x, count):
    def outer(carry, row):
        a, b, kept, seed, wide = carry
        a = for_long(lambda a: jnp.sin(a + row), a, count)
        # `seed` only starts a loop that lies two deep.
        b = for_long(lambda b: b + for_long(jnp.cos, seed, 2), b, 2)
        b = lax.cond(a[0] > 0, lambda: for_long(lambda b: b * a[1], b, count), lambda: b)
        wide = for_long(lambda w: jnp.roll(w, 1) + b, wide, 2)
        return (a, b, kept, seed + b, wide), (a, wide)

    wide = jnp.linspace(0, x[2], 600)
    first, rows = lax.scan(outer, (x, x[0], x[1], x[2], wide), jnp.arange(3.0), reverse=True)
    swapped = for_long(lambda pair: (pair[1], pair[0] + 1), (first[0], x), count)
    return first, rows, swapped, for_long(lambda pair: pair[::-1], (wide, first[4]), count)


def test_loops_within_loops_and_branches_resume(launches):
    x = np.random.default_rng(0).normal(size=(70, 3))
    check_against_vmap(nested, x, np.arange(70, dtype=np.int32) % 4, atol=1e-12)
    assert len(launches) > 100


def test_a_scan_may_carry_its_own_index():
    def last_rows(x):
        rows = jnp.arange(200, dtype=jnp.int32)
        ways = [(rows[1:], False), (rows, True)]
        return [lax.scan(lambda _, i: (i, None), x, xs, reverse=back)[0] for xs, back in ways]

    assert_same(on_the_kernel(last_rows, np.int32([7])), list(np.int32([[199], [0]])))


def test_a_branch_may_pass_an_operand_through():
    def either(x, y):
        return [lax.switch(jnp.int32(x[0] * 3), [lambda: 2 * x, lambda: y, lambda: x])]

    check_against_vmap(either, STARTS, STARTS[::-1])


def test_the_work_of_inner_loops_and_branches_ends_a_launch(launches, monkeypatch):
    monkeypatch.setattr(_launches, "MOST_FUEL", 10_000)

    def run(x, passes):
        def inner(x):
            return lax.while_loop(lambda s: s[0] < passes, lambda s: (s[0] + 1, s[1] / 2), (0, x))[
                1
            ]

        def costly(x):
            return jnp.cos(jnp.tile(x, 1000)).reshape(-1, 6).mean(0)

        return for_long(lambda x: lax.cond(passes < 0, costly, inner, x), x, 20)

    counts = []
    for passes in (1, 5000, -1):
        launches.clear()
        on_the_kernel(run, STARTS[:1], np.array([passes]))
        counts.append(len(launches))
    assert counts[0] == 1
    assert min(counts[1:]) >= 20


RUNS = {
    "adaptive": lambda y: mj.flow(GAME, mj.Entropy(), y, [0, 1, 3], record=["regret"]).records,
    "bandit": lambda y: (
        mj.play(
            GAME, mj.Entropy(), y, [2, 9], step_size=0.1, oracle=mj.oracles.Bandit(0.1), key=KEY
        ).records
    ),
    "gradient": jax.jit(
        jax.grad(lambda y: mj.play(GAME, mj.Entropy(), y, [4, 17], step_size=0.3).scores.var())
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes(name, launches):
    with mj.backend("vmap"):
        expected = RUNS[name](STARTS)
    with mj.backend("kernel"):
        assert_same(RUNS[name](STARTS), expected, atol=1e-9)
    assert len(launches) > 20


def test_progress_rises_from_launch_to_launch(launches, monkeypatch):
    shown = []
    monkeypatch.setattr(_progress.bar, "advance", lambda ticks, members: shown.append(ticks))
    with mj.backend("kernel"):
        mj.play(GAME, mj.Entropy(), STARTS, [3, 10], step_size=0.1, progress=True)
    assert len(shown) >= 30
    assert sum(shown) == len(STARTS) * _progress.TICKS


def test_ctrl_c_stops_a_run_of_hours(monkeypatch):
    began = threading.Event()
    monkeypatch.setattr(_progress.bar, "advance", lambda *_: began.set())
    threading.Thread(target=lambda: began.wait() and _thread.interrupt_main(), daemon=True).start()
    rounds = np.where(np.arange(4096)[:, None], 2 * 10**9, 1)  # the first member reports at once

    def run(rounds):
        return mj.play(GAME, mj.Entropy(), RPS_START, rounds, step_size=0.1, progress=True)

    with mj.backend("kernel"):
        with pytest.raises(KeyboardInterrupt):
            run(rounds)
        assert run(np.ones_like(rounds)).status.counts() == {"ok": 4096}
