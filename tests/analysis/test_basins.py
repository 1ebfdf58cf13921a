import jax
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.analysis import basins
from tests.checks import RPS, close

CHANCES = np.arange(0.05, 1, 0.1)
STARTS = np.stack([CHANCES, 1 - CHANCES], 1)


def test_the_mixed_equilibrium_divides_the_basins_of_each_game():
    games = mj.games.symmetric([np.diag([4, 1]), np.diag([2, 3])])
    found = basins(games[:, None], mj.Entropy(), STARTS)
    close(found.limits, [[1, 0], [0, 1]])
    assert np.array_equal(found.labels, np.array([[0.2], [0.6]]) > CHANCES)
    close(found.shares, [[0.8, 0.2], [0.4, 0.6]])
    assert repr(found) == "Basins of runs with shape (2, 10):\n  60.0% to [1, 0]\n  40.0% to [0, 1]"


def test_slow_runs_are_unsettled_wherever_they_start(float32):
    firsts = np.array([*CHANCES, 2 / 3 + 1e-4, 1e-4])
    games = mj.games.symmetric(np.array([1, 1e-6, 1e-12, 1e-6])[:, None, None] * [[4, 0], [3, 2]])
    options = {"rate": np.array([[1], [1], [1], [1e6]])}
    found = basins(games[:, None], mj.Entropy(), np.stack([firsts, 1 - firsts], 1), **options)
    close(found.limits, [[0, 1], [1, 0]])
    assert np.array_equal(found.labels[::3], [firsts > 2 / 3] * 2)
    close(found.unsettled, [0, 1, 1, 0])


def test_limits_at_a_small_scale_stay_apart():
    def wells(y, scale):
        return y * ((y / scale) ** 2 - 1)

    starts = 1e-5 * np.array([[-2], [-0.5], [0.3], [0.7], [3]])
    found = basins(mj.games.variational(wells, mj.Reals(1), 1e-5), mj.Euclidean(), starts, 50)
    close(found.limits, [[1e-5], [-1e-5]], rtol=1e-3)
    assert found.labels.tolist() == [1, 1, 0, 0, 0]


def test_cycles_never_settle_even_where_they_linger():
    games, starts = mj.games.symmetric([RPS, RPS + 0.6 * np.eye(3)])[:, None], np.eye(3) / 2 + 1 / 6
    starts = np.array([*starts, [0.5, 0.5, 0]])
    late = mj.flow(games, mj.Entropy(), starts, [750, 1000]).strategies[1, 0]
    assert np.abs(late[1] - late[0]).max() < 1e-6, "this run should linger at a vertex"
    found = basins(games, mj.Entropy(), starts)
    assert found.labels.tolist() == [[-1, -1, -1, 0]] * 2
    close(found.limits, [[0, 1, 0]])
    close(found.unsettled, 0.75)


def test_discounted_limits_and_a_cycle_of_two_rounds():
    game = mj.games.symmetric([np.eye(2), -np.eye(2)])[:, None]
    options = {"temperature": 0.25, "discount": [[1], [0]], "step_size": [[0.5], [1.5]]}
    found = basins(game, mj.Entropy(), STARTS, **options)
    close(np.sort(found.limits[:, 0]), [0.02125, 0.97875], 1e-5)
    close(found.shares, [[0.5, 0.5], [0, 0]])
    cycling = basins(
        game, mj.Entropy(), STARTS, **options | {"step_size": [[2.5], [1.5]], "horizon": 100}
    )
    assert repr(cycling).endswith("100.0% unsettled")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda *given: basins(*given, 0), "`horizon` must be positive"),
        (lambda *given: basins(*given, 2.5, step_size=1), "whole number of rounds"),
        (lambda *given: basins(*given, rule=mj.rules.Plain()), "needs a `step_size`"),
        (lambda *given: basins(*given, record=["gap"]), "its own `record`"),
        (lambda *given: jax.jit(basins)(*given), "cannot be traced"),
    ],
)
def test_bad_options_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(mj.games.symmetric(np.eye(2)), mj.Entropy(), STARTS)
