"""What is made for accelerators and for several devices, run on the CPU."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import mirrorjax as mj
from benchmarks import checks
from mirrorjax.batching import _backends, leading, map_members
from mirrorjax.batching._lanes import LanesPlan
from mirrorjax.batching._lanes._platforms import ACCELERATOR
from tests.checks import close

pytestmark = [pytest.mark.optimized, pytest.mark.jax_version]

GAME, KEY = mj.games.zero_sum(np.eye(40)), jax.random.key(0)
BANDIT, NOISE = mj.oracles.Bandit(0.1), mj.noise.Hessian(0.01)
PROGRAMS = {
    "flow": lambda y: mj.flow(GAME, mj.Entropy(), y, [1, 20], dt=0.1).strategies,
    "play": lambda y: (
        mj.play(GAME, mj.Entropy(), y, 99, step_size=0.1, oracle=BANDIT, key=KEY).strategies
    ),
    "adaptive": lambda y: mj.flow(GAME, mj.Entropy(), y, [1, 2]).strategies,
    "noise": lambda y: mj.flow(GAME, mj.Entropy(), y, 1, dt=0.1, noise=NOISE, key=KEY).strategies,
    "equilibrium": lambda y: mj.equilibrium(GAME, y).strategy,
    "gradient": jax.grad(lambda y: mj.play(GAME, mj.Entropy(), y, 99, step_size=0.1).scores.sum()),
}


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_lower_without_callbacks_in_full_precision(name, platform):
    with mj.backend("lanes"):
        traced = jax.jit(PROGRAMS[name]).trace(np.ones((100, 80), np.float32))
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
    assert "callback" not in text
    assert "xla_cpu" not in text


@pytest.fixture
def as_on_an_accelerator(monkeypatch):
    """Eager calls take the accelerator's tiles and loops. Gives the programs that they compiled."""
    compiled = []

    def run_now(plan, operands, _):
        compiled.append(jax.jit(plan.run).lower(*operands).compile())
        return compiled[-1](*operands)

    monkeypatch.setattr(_backends, "_choose", lambda job, *_: (LanesPlan.of(job, 1, "gpu"), ""))
    monkeypatch.setattr(LanesPlan, "run_now", run_now)
    return compiled


@pytest.mark.parametrize("name", ["flow", "play"])
def test_fixed_steps_run_in_counted_blocks(name, request, monkeypatch):
    monkeypatch.setitem(globals(), "GAME", mj.games.matching_pennies())  # which compiles sooner
    starts = GAME.sample(KEY, 33)
    expected = PROGRAMS[name](starts)
    compiled = request.getfixturevalue("as_on_an_accelerator")
    close(PROGRAMS[name](starts), expected)
    trips = ACCELERATOR.block // ACCELERATOR.unroll
    assert f'"known_trip_count":{{"n":"{trips}"}}' in compiled[-1].as_text()


def test_members_may_stop_inside_a_block(as_on_an_accelerator):
    assert checks.members_own_rounds() < 1e-14


def count_by_twos(n):
    return lax.while_loop(lambda s: s[0] > 0, lambda s: (s[0] - 2, s[1] + 1), (n, 0))[1]


def test_other_loops_are_not_taken_for_counted(as_on_an_accelerator):
    assert map_members(count_by_twos, n=jnp.int32(40)) == 20


def doubling(x):
    return lax.while_loop(lambda x: x.sum() < 100, lambda x: 2 * x, x)


def sorting(x):
    return lax.while_loop(lambda x: x.sum() < 100, lambda x: 2 * jnp.sort(x), x)


@pytest.mark.parametrize(("loop", "whole"), [(doubling, True), (sorting, False)])
def test_a_plain_loop_becomes_one_cpu_kernel(loop, whole):
    x = np.random.default_rng(0).uniform(0.1, 1, (3000, 3))
    with jax.default_device(jax.devices("cpu")[0]), mj.backend("lanes"):
        program = jax.jit(lambda x: map_members(loop, x=leading(x, 1))).lower(x).compile()
    assert ("xla_cpu_small_call" in program.as_text()) == whole
    close(program(x), jax.vmap(loop)(x))


SEVERAL_DEVICES = """
import jax, numpy as np, mirrorjax as mj
game, key = mj.games.rock_paper_scissors(), jax.random.key(0)
starts, first = np.asarray(game.sample(key, (7, 143))), jax.devices()[0]

def run(start, rounds):
    bandit = mj.oracles.Bandit(0.1)
    given = None if isinstance(start, mj.Run) else key
    return mj.play(game, mj.Entropy(), start, rounds, step_size=0.1, oracle=bandit, key=given)

spread, alone = run(run(starts, 20), 40), run(jax.device_put(starts, first), 40)
assert len(spread.strategies.devices()) == 3 and alone.strategies.devices() == {first}
np.testing.assert_allclose(spread.strategies, alone.strategies, atol=1e-12)
"""


@pytest.mark.parametrize("backend", ["vmap", "lanes", "kernel"])
def test_a_batch_is_shared_between_devices_with_the_same_result(backend):
    settings = {"JAX_NUM_CPU_DEVICES": "3", "JAX_ENABLE_X64": "1", "JAX_PLATFORMS": "cpu"}
    settings |= {"MIRRORJAX_BACKEND": backend, "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    subprocess.run([sys.executable, "-c", SEVERAL_DEVICES], env=os.environ | settings, check=True)
