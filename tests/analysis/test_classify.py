import itertools

import jax
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.analysis import classify, pure_equilibria
from tests.checks import close

SEXES = np.array([[[3.0, 0], [0, 2]], [[2, 0], [0, 3]]])
PROFILES = [
    [1, 0, 1, 0],
    [1e-12, 1 - 1e-12, 0, 1],
    [0.6, 0.4, 0.4, 0.6],
    [1, 0, 0, 1],
    [0.6, 0.4, 0.41, 0.59],
]
VERDICTS = ["strict Nash", "strict Nash", "mixed Nash", "not Nash", "not Nash"]


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-12, 0), (1e12, 0), (1, 1e9)])
def test_verdicts_do_not_depend_on_one_players_units(scale, shift):
    found = classify(mj.games.normal_form(scale * SEXES[0] + shift, SEXES[1]), PROFILES)
    assert found.verdict.tolist() == VERDICTS
    assert found.pure.tolist() == (~found.mixed).tolist() == [True, True, False, True, False]


def test_float32_and_a_looser_tolerance(float32):
    game = mj.games.battle_of_the_sexes()
    assert classify(game, PROFILES).verdict.tolist() == VERDICTS
    assert classify(game, PROFILES[-1], tol=0.05).nash


def test_one_large_payoff_hides_no_gain(float32):
    column = [[5, 3], [0, 1], [0, 0]]
    cases = [
        ([[3, -1e5], [5, 1], [0, 0]], column, [1, 0, 0, 1, 0], "not Nash"),
        ([[3, -1e5], [5, 1], [0, 0]], column, [1, 0, 0, 1 - 1e-5, 1e-5], "not Nash"),
        ([[5, -1e5], [3, 1], [0, 0]], column, [1, 0, 0, 1, 0], "strict Nash"),
        ([[3, 3], [5, 5], [-1e5, 0]], np.zeros((3, 2)), [0.5, 0.5, 0, 0.5, 0.5], "not Nash"),
        ([[3, 3], [5, 5], [-1e5, 1e5]], np.zeros((3, 2)), [0.3, 0.3, 0.4, 0.5, 0.5], "not Nash"),
        ([[3, 5], [5, 3], [-1e5, 0]], np.zeros((3, 2)), [0.5, 0.5, 0, 0.5, 0.5], "mixed Nash"),
        (1e6 + np.array([[3, 3], [3.5, 3], [0, 0]]), column, [1, 0, 0, 1, 0], "not Nash"),
    ]
    rows, columns, profiles, verdicts = map(np.array, zip(*cases, strict=True))
    found = classify(mj.games.normal_form(rows, columns), profiles)
    assert found.verdict.tolist() == verdicts.tolist()
    edges = {(0, 1): [[3], [3.25], [-1e7]], (1, 0): [[0, 0, 0]]}
    assert pure_equilibria(mj.games.polymatrix(edges)).actions.tolist() == [[1, 0]]


def test_a_tie_is_not_strict():
    found = jax.jit(classify)(mj.games.coordination([1, 0]), np.array([0.0, 1, 0, 1]))
    assert repr(found) == "Classification(pure Nash)"


def test_continuous_domains():
    domains = [mj.Box(0, 1), mj.Orthant(1), mj.Ball(2)]
    game = mj.games.affine(np.zeros((4, 4)), [-1, 2, 3, 4], domains)
    profiles = [[1, 0, -0.6, -0.8], [0, 0, -0.6, -0.8], [1, 0, 0.6, 0.8], [1, 0, -0.8, -0.6]]
    assert classify(game, profiles).nash.tolist() == [True, False, False, False]


def test_contests_at_any_scale_and_past_convexity(float32):
    # Two rivals are stationary at `prize exponent / 4`, which above exponent 2 is worse than none.
    prizes, exponents = np.array([1e-6, 1, 1e6])[:, None, None], np.array([1, 2, 2.1, 3, 1, 1])
    efforts = prizes * (exponents * [1, 1, 1, 1, 0, 2] / 4)[:, None] * np.ones(2)
    found = classify(mj.games.tullock(prizes * np.ones(2), exponents), efforts)
    assert found.verdict.tolist() == [["pure Nash"] * 2 + ["not Nash"] * 4] * 3


def test_a_saddle_of_one_cost_is_not_nash_but_a_flat_valley_is(float32):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    matrices = np.array([turn * [3000, 100, 1, least] @ turn.T for least in (-1, 0, 1)])
    games = mj.games.affine(matrices, np.zeros(4), mj.Reals(4))
    assert classify(games, np.zeros(4)).nash.tolist() == [False, True, True]


def test_pure_equilibria_against_enumeration_and_classify():
    sizes = (2, 3, 2)
    payoffs = np.random.default_rng(0).integers(3, size=(3, 30, *sizes))
    games = mj.games.normal_form(*payoffs)
    found, pure = pure_equilibria(games), list(itertools.product(*map(range, sizes)))
    for actions in pure:
        own = payoffs[:, :, *actions, None]
        others = [payoffs[i, :, *actions[:i], :, *actions[i + 1 :]] for i in range(3)]
        ties = sum((others[i] >= own[i]).sum(1) for i in range(3))
        nash = np.all([(others[i] <= own[i]).all(1) for i in range(3)], axis=0)
        assert np.array_equal(found.nash[:, *actions], nash)
        assert np.array_equal(found.strict[:, *actions], nash & (ties == 3))
    assert 0 < found.strict.sum() < found.nash.sum() == found.count.sum()
    profiles = [np.concatenate([np.eye(n)[a] for n, a in zip(sizes, x, strict=True)]) for x in pure]
    judged = classify(games[:, None], np.array(profiles))
    assert np.array_equal(judged.nash, found.nash.reshape(30, -1))
    assert np.array_equal(judged.strict, found.strict.reshape(30, -1))
    close(games[3].gap(np.asarray(found[3])), 0)


def test_pure_equilibria_of_other_finite_games():
    assert pure_equilibria(mj.games.zero_sum([[3, 1], [4, 2], [0, 1]])).actions.tolist() == [[1, 1]]
    assert pure_equilibria(mj.games.matching_pennies()).profiles.shape == (0, 4)
    close(pure_equilibria(mj.games.symmetric([[1, 0, 5], [0, 1, 0], [0, 0, 1]])), np.eye(3)[:2])
    # Each player copies the next, but the last is paid only for a third action against action 0.
    chain = {(i, i + 1): np.eye(2, 2 + (i == 9)) for i in range(10)} | {(10, 0): np.eye(3, 2, -2)}
    found = pure_equilibria(mj.games.polymatrix(chain))
    assert found.actions.tolist() == [[0] * 10 + [2], [1] * 11, [1] * 10 + [2]]
    assert not found.strict.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: classify(mj.games.matching_pennies(), [1, 1, 1, 0]), "outside the domain"),
        (lambda: classify(mj.games.matching_pennies(), [1, 0, 1, 0], tol=-1), "`tol` must be"),
        (lambda: pure_equilibria(mj.games.kelly([1, 1])), "needs a finite game"),
        (
            lambda: pure_equilibria(mj.games.polymatrix({(i, 99): np.eye(2) for i in range(99)})),
            "up to 16,777,216",
        ),
        (lambda: pure_equilibria(mj.games.coordination(np.ones((3, 2)))).profiles, "index the"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
