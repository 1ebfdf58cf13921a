"""Float32 play whose steps are far smaller than its scores, or are zero."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import close, decay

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
