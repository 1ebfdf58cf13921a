import jax
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import close, within_error

KEY = jax.random.key(0)
KEYS = jax.random.split(KEY, 2000)
PURE = np.array([1.0, 0, 0, 1, 1, 0])


@pytest.mark.parametrize("correlation", [-0.5, 0, 0.6, 1])
def test_payoffs_are_standard_normal_with_the_given_correlation(correlation):
    payoffs = np.asarray(mj.games.random_normal_form(KEYS, (2, 2, 2), correlation).payoffs(PURE))
    within_error(payoffs, 0)
    within_error(payoffs**2, 1)
    within_error(payoffs * np.roll(payoffs, 1, axis=1), correlation)


@pytest.mark.parametrize(
    "build",
    [
        lambda key: mj.games.random_normal_form(key, (2, 2, 2)),
        lambda key: mj.games.random_zero_sum(key, (2, 4)),
        lambda key: mj.games.random_symmetric(key, 6),
        lambda key: mj.games.random_polymatrix(key, [(0, 1)], (2, 4)),
    ],
)
def test_a_member_is_the_game_of_its_own_key(build):
    games = build(KEYS)
    assert games.batch_shape == (2000,)
    close(games[7].pseudogradient(PURE), build(KEYS[7]).pseudogradient(PURE))
    assert np.all(games[7].pseudogradient(PURE) != games[8].pseudogradient(PURE))


def test_potential_games_share_their_payoffs():
    payoffs = mj.games.random_potential(KEYS, (2, 2, 2)).payoffs(PURE)
    close(payoffs, np.roll(payoffs, 1, axis=1))


def test_an_impossible_correlation_fails_its_own_member():
    games = jax.vmap(lambda c: mj.games.random_normal_form(KEY, (2, 2, 2), c))(np.array([0, -0.9]))
    assert np.isnan(games.gap(PURE)).tolist() == [False, True]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mj.games.random_normal_form(0, (2, 2)), "`key` must be a JAX key"),
        (lambda: mj.games.random_normal_form(KEY, 3), "`sizes` must list"),
        (lambda: mj.games.random_normal_form(KEY, (2, 0)), "positive whole number"),
        (lambda: mj.games.random_normal_form(KEY, [2] * 100), "up to 100,000,000 payoffs"),
        (lambda: mj.games.random_normal_form(KEY, (2, 2, 2), -0.6), "between -0.5 and 1"),
        (lambda: mj.games.random_zero_sum(KEY, (2, 2, 2)), r"\(rows, columns\)"),
        (lambda: mj.games.random_polymatrix(KEY, [(0, 2)], (2, 2)), "lists only 2"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
