import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import RPS, RPS_START, close
from tests.reference import case, cournot

RNG = np.random.default_rng(0)


def test_rectangular_game():
    game = mj.games.normal_form([[3, 3], [2, 5], [0, 6]], [[3, 2], [2, 6], [3, 1]])
    uniform = game.join(np.full(3, 1 / 3), np.full(2, 1 / 2))
    close(game.pseudogradient(uniform), [-3, -3.5, -3, -8 / 3, -3])
    close(game.payoffs(uniform), [19 / 6, 17 / 6])
    close(game.gap(uniform), (3.5 - 19 / 6) + (3 - 17 / 6))


def test_many_players_of_different_sizes_against_enumeration():
    sizes = (2, 3, 2, 1)
    payoffs = RNG.normal(size=(4, *sizes))
    game = mj.games.normal_form(*payoffs)
    profile = game.sample(jax.random.key(0))
    strategies = [np.asarray(part) for part in game.split(profile)]
    expected = [np.zeros(size) for size in sizes]
    for actions in itertools.product(*map(range, sizes)):
        chances = [strategy[a] for strategy, a in zip(strategies, actions, strict=True)]
        for i, a in enumerate(actions):
            expected[i][a] += payoffs[i][actions] * np.prod(chances) / chances[i]
    close(game.pseudogradient(profile), -np.concatenate(expected))
    earned = [values @ strategy for values, strategy in zip(expected, strategies, strict=True)]
    close(game.payoffs(profile), earned)
    close(game.gap(profile), sum(values.max() for values in expected) - sum(earned))


def test_zero_sum_and_symmetric_are_normal_forms():
    payoffs = RNG.normal(size=(3, 3))
    expected = mj.games.normal_form(payoffs, -payoffs).pseudogradient(RPS_START)
    close(mj.games.zero_sum(payoffs).pseudogradient(RPS_START), expected)
    close(mj.games.symmetric(payoffs).pseudogradient(RPS_START[3:]), expected[:3])
    close(mj.games.rock_paper_scissors().pseudogradient(RPS_START)[:3], -RPS @ RPS_START[3:])
    close(mj.games.matching_pennies().payoffs([1, 0, 1, 0]), [1, -1])


def test_every_way_to_write_cournot_agrees_with_reference():
    given, expected = case("cournot_equilibrium")
    margins = given.M - np.stack([given.p1, given.p2])
    costs = [lambda a, b, m: (a + b - m[0]) @ a, lambda a, b, m: (a + b - m[1]) @ b]
    games = [
        cournot(given)[0],
        mj.games.continuous(costs, mj.Reals(2), margins),
        mj.games.aggregative(lambda own, total, m: (total - m) @ own, mj.Reals(2), margins),
        mj.games.affine(expected.G, expected.g, [mj.Reals(2)] * 2),
    ]
    y = RNG.normal(size=(5, 4))
    for game in games:
        close(game.pseudogradient(y), y @ expected.G.T + expected.g)
        close(game.costs(y)[:, 0], np.sum((y[:, :2] + y[:, 2:] - margins[0]) * y[:, :2], 1))
        close(game.residual(expected.ybar), 0)
    close(given.M - expected.ybar.reshape(2, 2).sum(0), expected.price)


def test_cournot_with_a_slope_and_a_firm_priced_out():
    slope, y = np.array([[2.0, 1], [0, 3]]), np.array([1.0, 2, 3, 4])
    game = mj.games.cournot([10, 20], [[1, 2], [3, 4]], slope)
    close(game.pseudogradient(y)[:2], slope @ [4, 6] + slope.T @ y[:2] + [1 - 10, 2 - 20])
    corner = mj.games.cournot([10], [[0], [8]], nonnegative=True)
    close(corner.residual([[5, 0], [5, 1]]), [0, np.sqrt(2)])


def test_gan():
    game = mj.games.gaussian_gan([1.0, -2.0])
    close(game.pseudogradient([0, 0, 0.5, 1]), [-0.5, -1, -1, 2])
    close(game.costs([0, 0, 0.5, 1]), [-1.5, 1.5])


def test_gap_on_a_box_and_a_ball():
    game = mj.games.affine(np.zeros((4, 4)), [1, -2, 3, 4], [mj.Box([0, 0], [1, 2]), mj.Ball(2, 2)])
    close(game.gap([0.5, 0.5, 0, 0]), 0.5 + 3 + 10)


def test_games_batch_by_leading_axes_or_by_vmap():
    payoffs = RNG.normal(size=(4, 3, 3))
    starts = mj.games.rock_paper_scissors().sample(jax.random.key(0), 5)
    for games in (mj.games.zero_sum(payoffs), jax.vmap(mj.games.zero_sum)(payoffs)):
        assert games.batch_shape == (4,)
        assert games.domains[0].batch_shape == (4,)
        close(games[:, None].gap(starts)[2], mj.games.zero_sum(payoffs[2]).gap(starts))
        assert games[:, None].sample(jax.random.key(0), (5,)).shape == (4, 5, 6)


def test_params_batch_under_vmap():
    games = jax.vmap(lambda c: mj.games.variational(lambda y, c: c * y, mj.Reals(2), c))(
        jnp.arange(3.0)
    )
    close(games.pseudogradient([1, 2]), [[0, 0], [1, 2], [2, 4]])


def test_a_method_can_be_jitted_directly():
    for scale in (1, 2):
        close(
            jax.jit(mj.games.zero_sum(scale * RPS).gap)(np.array([1.0, 0, 0, 1, 0, 0])), 2 * scale
        )


def test_a_gradient_step_on_a_game_leaves_it_whole():
    game = mj.games.zero_sum(RPS)
    stepped = jax.tree.map(
        lambda x, g: x - 0.1 * g, game, jax.grad(lambda g: g.costs(RPS_START)[0])(game)
    )
    close(
        stepped.gap(RPS_START),
        mj.games.zero_sum(RPS + 0.1 * np.outer(RPS_START[:3], RPS_START[3:])).gap(RPS_START),
    )


def test_split_and_join_undo_each_other():
    game = mj.games.variational(lambda y: y, [mj.Reals(1), mj.Simplex(3), mj.Reals(1)])
    y = game.sample(jax.random.key(0), (2, 3))
    assert [part.shape for part in game.split(y)] == [(2, 3, 1), (2, 3, 3), (2, 3, 1)]
    close(game.split(y)[1].sum(-1), 1)
    close(game.join(*game.split(y)), y, 0)
    assert [type(domain) for domain in game.domains] == [mj.Reals, mj.Simplex, mj.Reals]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: mj.games.normal_form(np.ones((2, 3)), np.ones((3, 2))),
            r"`payoffs\[1\]` has shape \(3, 2\)",
        ),
        (lambda: mj.games.zero_sum([[1, 2], [3]]), "rectangular array"),
        (lambda: mj.games.zero_sum([[1, np.nan]]), "`payoffs` must be finite"),
        (lambda: mj.games.zero_sum([[1, 2]], actions=[["a"], ["b"]]), "must list 2 names"),
        (lambda: mj.games.symmetric(np.ones((2, 3))), "square"),
        (lambda: mj.games.cournot([10, 8], [1, 2]), "`unit_costs` has shape"),
        (lambda: mj.games.affine(np.eye(2), [0, 0], mj.Reals(3)), "`matrix` has shape"),
        (lambda: mj.games.continuous([sum, sum], [mj.Reals(1)]), "1 domains, but there are 2"),
        (
            lambda: mj.games.aggregative(sum, mj.Reals(1), (np.ones(2), np.ones(3))),
            "one row for each",
        ),
        (lambda: mj.games.continuous([lambda y: y], mj.Reals(2)).costs([1, 2]), "one number"),
        (lambda: mj.games.variational(lambda y: y, mj.Reals(2)).costs([1, 2]), "no costs"),
        (lambda: mj.games.gaussian_gan([0]).gap([0, 0]), "bounded domains"),
        (lambda: mj.games.matching_pennies().gap([1, 0]), r"`y` has shape \(2,\)"),
    ],
)
def test_bad_games_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
