import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.analysis import lyapunov_exponents, volume_ratio
from tests.checks import close


def test_exponents_of_a_linear_flow_at_any_speed_and_from_rest():
    duopoly, rates = mj.games.cournot([10], [[1], [1]]), np.array([1, 100])
    starts = [[1, 2], [3, 3]]
    found = lyapunov_exponents(duopoly, mj.Euclidean(), starts, 20, transient=10, rate=rates)
    close(found, rates[:, None] * [-1, -3], rtol=1e-6)
    ratios = volume_ratio(duopoly, mj.Euclidean(), starts, 0.5, rate=rates)
    close(np.log(ratios), -2 * rates, rtol=1e-6)


def test_large_steps_are_chaotic_on_two_links():
    # Exponential weights on costs (1 - b) x and b (1 - x): the logit u moves by -step (x - b).
    b, steps, rounds = 0.7, np.array([4.0, 12, 40]), 4000
    game = mj.games.symmetric([[b - 1, 0], [0, -b]])
    found = lyapunov_exponents(game, mj.Entropy(), [0.4, 0.6], rounds, step_size=steps)[:, 0]
    u, slopes = np.full(3, np.log(0.4 / 0.6)), []
    for _ in range(rounds):
        x = 1 / (1 + np.exp(-u))
        slopes.append(np.log(np.abs(1 - steps * x * (1 - x))))
        u = u - steps * (x - b)
    expected = np.mean(slopes[rounds // 10 :], 0)
    close(found[0], np.log(1 - 4 * b * (1 - b)), 1e-9)
    close(found[1], expected[1], 1e-9)
    close(found[2], expected[2], 0.05)
    assert found[1] < 0 < 0.1 < found[2]


def test_a_rule_with_memory_contracts_at_its_multiplier():
    options = {"step_size": 0.25, "rule": mj.rules.Optimistic()}
    found = lyapunov_exponents(mj.games.matching_pennies(), mj.Entropy(), None, 2000, **options)
    close(found, np.log((1 + 0.75**0.5) / 2) / 2, 1e-3)


def test_directions_that_are_ruled_out_or_collapse():
    game = mj.games.symmetric(-np.eye(3))
    found = lyapunov_exponents(game, mj.Entropy(), [0.5, 0.5, 0], 100, step_size=[1, 2])
    close(found[:, 0], [np.log(0.5), -np.inf])
    assert np.isnan(found[:, 1]).all()


def test_a_failed_member_is_nan_and_alone():
    game = mj.games.affine([[[1.0]], [[-1e3]]], [0], mj.Reals(1))
    with pytest.warns(RuntimeWarning, match="lyapunov_exponents: 1 of 2 members failed"):
        found = lyapunov_exponents(game, mj.Euclidean(), [1], 500, step_size=0.5)
    close(found[0], np.log(0.5))
    assert np.isnan(found[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"count": 3}, "from 1 to 2"), ({"transient": 10}, "less than `horizon`")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        lyapunov_exponents(mj.games.matching_pennies(), mj.Entropy(), None, 10, **options)
