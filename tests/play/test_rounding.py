"""Float32 play whose steps are far smaller than its scores, or are zero."""

import jax
import jax.numpy as jnp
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
        {"rule": mj.rules.Optimistic(), "alternate": True},
        {"rule": mj.rules.Extragradient(), "lazy": False, "temperature": 3},
        {"rule": mj.rules.Clairvoyant()},
    ],
    ids=["plain", "alternating", "greedy", "clairvoyant"],
)
def test_small_steps_reach_a_distant_equilibrium_and_continue_exactly(float32, options):
    def play(start, rounds):
        return mj.play(decay(target=100), EUCLIDEAN, start, rounds, step_size=3e-4, **options)

    whole = play([99], 160_000)
    close(whole.strategies, 100, 1e-5)
    assert play(play([99], 20_001), 30_000).scores == play([99], 30_000).scores


def test_small_greedy_steps_on_a_simplex_add_up(float32):
    game = mj.games.symmetric([[1, 1], [0, 0]])
    run = mj.play(game, EUCLIDEAN, [0.3, 0.7], 1_000_000, step_size=1e-8, lazy=False)
    close(run.strategies, [0.305, 0.695], 1e-6)


def test_the_average_has_no_wrong_slope_at_step_size_zero():
    def averages(start, step_size):
        run = mj.play(decay(), EUCLIDEAN, start, [0, 5], step_size=step_size, record=["average"])
        return run["average"][:, 0]

    start = jnp.ones(1)
    close(jax.jacfwd(averages)(start, 0.0), [[1], [1]])
    in_step_size = jax.jit(jax.jacfwd(averages, 1))
    np.testing.assert_array_equal(in_step_size(start, 0.0), [0, np.nan])
    close(in_step_size(start, 1e-6), [0, -2], 1e-4)


def test_greedy_play_without_bounds_is_lazy_play(float32):
    game = mj.games.affine(np.eye(3), [-0.7, -0.3, 0.5], mj.Reals(3))
    mirror = mj.Quadratic(np.eye(3) + 3)
    lazy, greedy = (
        mj.play(game, mirror, [0.2, 0.8, 0], 100_000, step_size=1e-5, lazy=lazy).strategies
        for lazy in (True, False)
    )
    close(greedy, lazy, 1e-6)


def test_schedules_tell_rounds_apart_beyond_the_whole_numbers_of_float32(float32):
    steps = mj.PerPlayer(lambda k: k % 2, mj.Piecewise([1], [0, 1], period=2))
    game = mj.games.affine(np.zeros((2, 2), np.float32), [-1, -1], [mj.Reals(1)] * 2)
    rounds = 2**24 + np.array([0, 1, 2, 3, 4, 1000])
    run = mj.play(game, EUCLIDEAN, [-(2**23)] * 2, rounds, step_size=steps)
    close(run.strategies.T, [[0, 0, 1, 1, 2, 500]] * 2)

    def moved(scale, rounds):
        return mj.play(game, EUCLIDEAN, None, rounds, step_size=lambda k: scale * (k % 2))

    slope = jax.jit(jax.grad(lambda *args: moved(*args).strategies[0]))
    close(slope(0.5, 10), 5)  # traced rounds might go as far


@pytest.mark.parametrize("oracle", [mj.oracles.Exact(), mj.oracles.PureActions()])
def test_a_large_constant_in_the_payoffs_changes_nothing(oracle, float32):
    games = mj.games.symmetric(np.float32([RPS, RPS + 1e6]))
    record = ["strategies", "gap", "residual", "regret", "average_gap"]
    options = {"step_size": 0.1, "oracle": oracle, "key": jax.random.key(0)[None]}
    run = mj.play(games, mj.Entropy(), [0.5, 0.3, 0.2], 200, **options, record=[*record, "costs"])
    for name in record:
        close(run[name][1], run[name][0], 1e-4)
    close(run["costs"][1], -1e6, 1)
    close(games.gap(run.strategies), run["gap"], 1e-6)


def test_a_schedule_that_branches_works_where_the_last_round_is_unknown(float32):
    steps = mj.PerPlayer(
        lambda k: jnp.piecewise(k, [k < 2], [0.5, 0.1]),
        lambda k: jax.lax.max(k, np.float32(1)),
        lambda k: jnp.array([0.5, 0.25])[k.astype(int) % 2],
    )
    game = mj.games.affine(np.zeros((3, 3), np.float32), [-1] * 3, [mj.Reals(1)] * 3)
    run = jax.jit(lambda rounds: mj.play(game, mj.Euclidean(), None, rounds, step_size=steps))(4)
    close(run.strategies, [1.2, 7, 1.5], 1e-6)
