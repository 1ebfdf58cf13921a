"""Float32 runs whose steps are far smaller than their scores."""

import diffrax
import jax
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import RPS, close, decay

pytestmark = [pytest.mark.optimized, pytest.mark.jax_version]

EUCLIDEAN = mj.Euclidean()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": diffrax.ImplicitEuler()},
        {"noise": mj.noise.Additive(0), "key": jax.random.key(0)},
    ],
    ids=["default", "implicit", "noisy"],
)
def test_small_steps_reach_a_distant_equilibrium(float32, options):
    run = mj.flow(decay(target=100), EUCLIDEAN, [[99], [101]], [2, 15], dt=1e-4, **options)
    close(run.strategies[..., 0], 100 + np.outer([-1, 1], np.exp([-2, -15])), 3e-5)


def test_a_fast_coordinate_does_not_stall_a_slow_one(float32):
    stiff = mj.games.affine(np.diag([1.0, 1e4]), [-100, -1], mj.Reals(2))
    close(mj.flow(stiff, EUCLIDEAN, [99, 0], 15).strategies[0], 100, 1e-5)


def test_a_distant_score_on_a_simplex_still_moves(float32):
    game, start = mj.games.symmetric([[0, 0], [1, 1]]), mj.Scores([0, -10_000])
    close(mj.flow(game, mj.Entropy(), start, 2, dt=1e-4).scores, [0, -9998], 1e-3)


@pytest.mark.parametrize(
    ("mirror", "domain"),
    [
        (mj.Entropy(), mj.Simplex(2)),
        (mj.Tsallis(0.5), mj.Box([0, 0], 1)),
        (mj.LogBarrier(), mj.Orthant(2)),
    ],
)
def test_tiny_steps_with_hessian_noise_follow_the_path_of_float64(mirror, domain):
    def end(dtype):
        game = mj.games.affine(np.eye(2, dtype=dtype), np.array([-0.6, -0.4], dtype), domain)
        options = {"noise": mj.noise.Hessian([0, 1e-8, 1e-2]), "key": jax.random.key(0)}
        start = np.array([0.01, 0.99], dtype)
        return mj.flow(game, mirror, start, 0.02, dt=2e-7, temperature=0.3, **options).strategies

    with jax.enable_x64(False):
        single = end(np.float32)
    close(single, end(np.float64), 2e-6)


def test_what_rounding_dropped_is_continued_and_differentiated(float32):
    def run(target, start, time):
        return mj.flow(decay(target=target), EUCLIDEAN, start, time, dt=1e-5)

    def in_two(target):
        return run(target, run(target, [99.9], 0.500_005), 1).strategies[0]

    value, slope = jax.jit(lambda x: jax.jvp(in_two, (x,), (1.0,)))(100.0)
    close(value, 100 - 0.1 * np.exp(-1), 1e-5)
    close(slope, 1 - np.exp(-1), 1e-6)
    whole, pieces = run(100.0, [99.9], 1), run(100.0, run(100.0, [99.9], 0.500_005), 1)
    jax.tree.map(np.testing.assert_array_equal, whole.end.point, pieces.end.point)


def test_a_long_gradient_replays_its_steps(float32):
    def first(rate, time):
        run = mj.flow(mj.games.symmetric(RPS), mj.Entropy(), [0.5, 0.3, 0.2], time, rate=rate)
        return run.strategies[0], run.strategies

    slope = jax.grad(first, has_aux=True)
    for time, known in ((50.0, -0.925), (1000.0, 99.7)):
        found, y = slope(1.0, time)
        close(found, time * y[0] * (RPS @ y)[0], 0, 1e-3)  # a rate only stretches the time
        close(found, known, 0, 1e-3)


def test_a_large_constant_in_the_payoffs_leaves_the_orbit(float32):
    games = mj.games.symmetric(np.float32([RPS, RPS + 1e6]))
    run = mj.flow(games, mj.Entropy(), [0.5, 0.3, 0.2], 20, record=["strategies", "regret"])
    close(run.strategies[1], run.strategies[0], 1e-5)
    close(run["regret"][1], run["regret"][0], 1e-4)
