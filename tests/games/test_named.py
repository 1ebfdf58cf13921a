import jax
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import check_derivatives, close


@pytest.mark.parametrize(
    ("build", "equilibria", "payoffs", "other"),
    [
        (mj.games.prisoners_dilemma, [[0, 1, 0, 1]], [[1, 1]], [1, 0, 1, 0]),
        (
            lambda: mj.games.coordination([2, 1]),
            [[1, 0, 1, 0], [1 / 3, 2 / 3, 1 / 3, 2 / 3]],
            [[2, 2], [2 / 3, 2 / 3]],
            [1, 0, 0, 1],
        ),
        (
            mj.games.battle_of_the_sexes,
            [[1, 0, 1, 0], [0.6, 0.4, 0.4, 0.6]],
            [[3, 2], [1.2, 1.2]],
            [0.5] * 4,
        ),
        (
            lambda: mj.games.hawk_dove(2, 8),
            [[1, 0, 0, 1], [0.25, 0.75, 0.25, 0.75]],
            [[2, 0], [0.75, 0.75]],
            [0, 1, 0, 1],
        ),
        (mj.games.shapley, [[1 / 3] * 6], [[1 / 3] * 2], [1, 0, 0, 0, 1, 0]),
        (mj.games.jordan, [[0.5] * 6], [[0, 0, 0]], [1, 0] * 3),
    ],
)
def test_classics_have_their_known_equilibria(build, equilibria, payoffs, other):
    game = build()
    close(game.gap(equilibria), 0)
    close(game.payoffs(equilibria), payoffs)
    assert game.gap(other) > 0.1


@pytest.mark.parametrize(
    ("game", "efforts"),
    [
        (lambda: mj.games.tullock([10] * 4), [1.875] * 4),
        (lambda: mj.games.tullock([10] * 4, 0.5), [0.9375] * 4),
        (
            lambda: mj.games.tullock([10, 8, 6, 2]),
            [2.4988682661837935, 1.8469895880488911, 0.7605251244907187, 0.0],
        ),
        (
            lambda: mj.games.kelly([1] + [0.55] * 9),
            [0.24966420876620704] + [0.02985115539595952] * 9,
        ),
        (lambda: mj.games.kelly([9], reserve=1), [2]),
    ],
)
def test_contests_have_their_known_equilibria(game, efforts):
    close(game().residual(efforts), 0)
    assert game().residual(1.1 * np.array(efforts)) > 1e-3


def test_a_contest_is_its_formula():
    values, y = np.array([10.0, 8, 6, 2]), np.array([1.0, 2, 0.5, 3])
    game = mj.games.tullock(values, 0.7, reserve=0.4)
    close(game.payoffs(y), values * y**0.7 / (0.4**0.7 + np.sum(y**0.7)) - y)
    close(game.pseudogradient(y), np.diag(jax.jacfwd(game.costs)(y)))
    check_derivatives(lambda r: mj.games.tullock(values, r).pseudogradient(y)[0], 1.0)


def test_a_contest_at_zero_effort():
    game, idle = mj.games.tullock([10, 8, 6, 2]), np.array([1.0, 2, 1, 0])
    close(game.payoffs(np.zeros(4)), [2.5, 2, 1.5, 0.5])
    assert np.all(game.pseudogradient(np.zeros(4)) == -np.inf)
    close(game.pseudogradient([1e-200] * 4)[0], -10 * 3 / 16 * 1e200, rtol=1e-12)
    for derivative in (jax.jacfwd, jax.jacrev):
        # F_0 = 1 - 10 (S - y_0) / S^2 and F_3 = 1 - 2 (S - y_3) / S^2, at S = 4.
        slopes = derivative(game.pseudogradient)(idle)
        close([slopes[0, 3], slopes[3, 3]], [10 * 2 / 64, 2 * 2 / 16])


def test_river_basin_has_its_known_solution():
    game = mj.games.river_basin()
    outputs = np.array([21.144796015409653, 16.02785344702527, 2.7259627008817064])
    price = (2.9 - 0.03 * outputs[0] - 0.01 * outputs.sum()) / 3.25
    solution = np.array([*outputs, price, 0])
    close(game.residual(solution), 0, 1e-11)
    earned = (3 - 0.01 * outputs.sum() - [0.1, 0.12, 0.15] - [0.01, 0.05, 0.01] * outputs) * outputs
    close(game.payoffs(solution), [*earned, 0], 1e-10)
    assert game.residual([*outputs, 0, 0]) > 1


def test_shared_constraints_as_a_matrix_or_a_function():
    firms, usage = mj.games.cournot([10, 8], [[1, 2], [2, 1]]), np.arange(8.0).reshape(2, 4)
    linear, general = (
        mj.games.shared_constraints(firms, given, [3, 4]) for given in (usage, lambda y: usage @ y)
    )
    y, owner = linear.sample(jax.random.key(0)), np.array([0, 0, 1, 1, 2, 2])
    close(general.costs(y), linear.costs(y))
    for game in (linear, general):
        close(game.pseudogradient(y), jax.jacfwd(game.costs)(y)[owner, np.arange(6)])
        close(jax.grad(lambda own, g=game: g.unilateral_costs(own, y).sum())(y), game.operator(y))


def test_a_shared_capacity_is_priced_by_learning():
    games = mj.games.shared_constraints(mj.games.cournot([10], [[1], [1]]), [[1, 1]], [[4], [9]])
    ends = mj.flow(games, mj.Euclidean(), [1, 1, 1], 100).strategies
    close(ends, [[2, 2, 3], [3, 3, 0]], 1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mj.games.tullock([1, 0]), "`values` must be positive"),
        (lambda: mj.games.tullock([1, 1], 0), "`exponent` must be positive"),
        (lambda: mj.games.kelly([1, 1], -1), "`reserve` must be finite and not negative"),
        (lambda: mj.games.coordination(3), "`values` has shape"),
        (lambda: mj.games.shared_constraints(mj.games.kelly([1, 1]), [[1]], [1]), "`usage` has"),
        (lambda: mj.games.shared_constraints(mj.games.kelly([1, 1]), [[1, 1]], 1), "`limits` has"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
