import jax
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.games import congestion

pytestmark = pytest.mark.optimized  # millions of rounds take longer to run than to compile


def test_bandit_play_converges_with_a_step_exponent_above_one_half():
    game = congestion([[0, 1, 2]] * 4, polynomial=[[0, 0.2], [0, 0.3], [0.15, 0.3]])
    run = mj.play(
        game,
        mj.Entropy(),
        game.sample(jax.random.key(0), 64),
        [100, 3000, 300_000],
        step_size=mj.PowerLaw(0.5, 0.6),
        oracle=mj.oracles.Bandit(exploration=mj.PowerLaw(0.5, 0.15)),
        key=jax.random.key(1),
        record=["strategies", "gap"],
    )
    gaps = np.asarray(run["gap"]).mean(0)
    assert gaps[2] < gaps[1] / 10 < gaps[0] / 10
    # The pure equilibria are those with loads (2, 1, 1), and all are strict.
    ends = np.asarray(run.strategies)[:, -1]
    np.testing.assert_allclose(ends, np.round(ends), atol=0.01)
    np.testing.assert_array_equal(game.loads(np.round(ends)), [[2, 1, 1]] * 64)
