import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize

import mirrorjax as mj
from tests.checks import PENNIES, RPS, central_difference, close
from tests.reference import bimatrix, case, cournot

BATCH = 401
DATA = Path(__file__).parents[2].parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="other people's games are not shipped")


def kojima_shindo(x):
    a, b, c, d = x
    return jnp.array(
        [
            3 * a**2 + 2 * a * b + 2 * b**2 + c + 3 * d - 6,
            2 * a**2 + a + b**2 + 10 * c + 2 * d - 2,
            3 * a**2 + a * b + 2 * b**2 + 2 * c + 9 * d - 9,
            a**2 + 3 * b**2 + 2 * c + 3 * d - 3,
        ]
    )


def five_firms(unit_costs=(10.0, 8, 6, 4, 2)):
    """Murphy, Sherali and Soyster, Mathematical Programming 24 (1982)."""
    firms = jnp.stack([jnp.asarray(unit_costs), jnp.array([1.2, 1.1, 1.0, 0.9, 0.8])], 1)
    return mj.games.aggregative(_firms_cost, mj.Orthant(1), firms)


def _firms_cost(own, total, firm):
    unit_cost, beta = firm
    making = unit_cost * own + beta / (beta + 1) * 5 ** (-1 / beta) * own ** (1 + 1 / beta)
    return (making - own * (5000 / total) ** (1 / 1.1)).sum()


def nash_conv(tensors, profile):
    """By NumPy alone, for one game."""
    parts, total = np.split(np.asarray(profile), np.cumsum(tensors[0].shape)[:-1]), 0
    for player, tensor in enumerate(tensors):
        for other in reversed(range(len(parts))):
            tensor = tensor if other == player else np.tensordot(tensor, parts[other], (other, 0))
        assert parts[player].min() >= 0
        close(parts[player].sum(), 1)
        total += tensor.max() - tensor @ parts[player]
    return total


def solve_tables(tables):
    """The equilibria of `(games, players, ...)`, padded to one size so that it compiles once."""
    padded = np.resize(tables, (BATCH, *tables.shape[1:]))
    found = mj.equilibrium(mj.games.normal_form(*np.moveaxis(padded, 1, 0)))
    assert np.all(found.converged)
    return np.asarray(found.strategy)[: len(tables)]


def gaps(tables, profiles):
    """NashConv of 5x5 games, by NumPy alone."""
    first, second = np.split(profiles.astype(float), 2, axis=1)
    rows, columns = np.matvec(tables[:, 0], second), np.vecmat(first, tables[:, 1])
    return sum(
        np.vecdot(payoffs.max(1, keepdims=True) - payoffs, strategies)
        for payoffs, strategies in [(rows, first), (columns, second)]
    )


def check_derivatives(solve, point):
    """Both modes against a finite difference, in one program, since each solve compiles slowly."""

    @jax.jit
    def derivatives(at):
        value, linear = jax.linearize(solve, at)
        return value, linear(direction), jax.linear_transpose(linear, at)(1.0)[0] @ direction

    point, direction = np.array(point, float), np.random.default_rng(0).normal(size=len(point))
    expected = central_difference(lambda at: derivatives(at)[0], point, direction)
    assert abs(expected) > 1e-4, "the check could not tell a derivative from zero"
    close(derivatives(point)[1:], expected, 1e-6)


OUTSIDERS = [1.0] * 6  # who never enter, and give every contest the same size
PROBLEMS = {
    "five firms": (
        five_firms,
        [36.932510815736, 41.818141660438, 43.706578522274, 42.659239743305, 39.178952516625],
    ),
    "river basin": (mj.games.river_basin, [21.144796015410, 16.027853447025, 2.725962700882]),
    "Tullock": (lambda: mj.games.tullock([10.0] * 4 + OUTSIDERS), [1.875] * 4 + [0] * 6),
    "Tullock, one out": (
        lambda: mj.games.tullock([10.0, 8, 6, 2, *OUTSIDERS]),
        [2.4988682661837935, 1.8469895880488911, 0.7605251244907187, 0],
    ),
    "Kelly": (
        lambda: mj.games.kelly([1.0] + [0.55] * 9),
        [0.24966420876620704] + [0.02985115539595952] * 9,
    ),
    "GAN": (lambda: mj.games.gaussian_gan([1, -2]), [1, -2, 0, 0]),
    "ball and box": (
        lambda: mj.games.affine(np.eye(4), [-6, -8, 5, -0.5], [mj.Ball(2), mj.Box([0, 0], 1)]),
        [0.6, 0.8, 0, 0.5],
    ),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_known_equilibria(name):
    build, solution = PROBLEMS[name]
    found = mj.equilibrium(build())
    assert found.converged
    assert found.residual < 1e-12
    close(found.strategy[: len(solution)], solution, 1e-11)


def test_a_game_that_is_not_monotone():
    found = mj.equilibrium(mj.games.variational(kojima_shindo, mj.Orthant(4))).strategy
    solutions = np.array([[1, 0, 3, 0], [6**0.5 / 2, 0, 0, 0.5]])
    assert np.abs(found - solutions).max(1).min() < 1e-9


def test_a_stationary_point_is_an_equilibrium_only_if_nobody_deviates(float32):
    # Above exponent 2, each rival would rather quit than make the stationary effort.
    with pytest.warns(RuntimeWarning, match="2 of 4 members failed"):
        found = mj.equilibrium(mj.games.tullock(np.ones((4, 2)), np.array([1.5, 2, 2.1, 3])))
    assert found.converged.tolist() == [True, True, False, False]
    np.testing.assert_allclose(found.strategy[:, 0], [0.375, 0.5, np.nan, np.nan], 1e-5)


def test_the_search_goes_on_from_a_local_minimum():
    game = mj.games.continuous([lambda y: ((y**2 - 1) ** 2 + 0.3 * y).sum()], mj.Box(-2, 2))
    close(mj.equilibrium(game, [1], tol=1e-9).strategy, np.roots([4, 0, -4, 0.3]).min())


def test_cournot_reference():
    given, expected = case("cournot_equilibrium")
    close(mj.analysis.find_equilibrium(cournot(given)[0]), expected.ybar)


def test_beyond_the_dense_limit():
    firms = 3000
    unit_costs = np.where(np.arange(firms) < 2000, 0.0, 5.0)[:, None]
    found = mj.equilibrium(mj.games.cournot([2001.0], unit_costs, nonnegative=True))
    close(found.strategy, np.arange(firms) < 2000, 1e-9)


@pytest.mark.parametrize("shape", [(5, 5), (3, 2, 3)])
def test_random_degenerate_and_badly_scaled_games(shape):
    random, count = np.random.default_rng(0), 100
    size = (count, len(shape), *shape)
    scales = 10.0 ** random.integers(-8, 9, (count, len(shape), *[1] * len(shape)))
    indifferent = random.integers(0, 3, size).astype(float)
    indifferent[:, 0] = 7.3
    tables = np.concatenate(
        [
            indifferent,
            random.normal(size=size),
            random.integers(0, 2, size),
            random.normal(size=size) * scales,
            np.zeros((1, *size[1:])),
        ]
    )
    for table, profile in zip(tables, solve_tables(tables), strict=True):
        own_units = [x / (np.ptp(x) or 1) for x in table]
        assert nash_conv(own_units, profile) < 1e-9


def test_float32_with_a_constant_in_the_payoffs(float32):
    tables = np.random.default_rng(0).normal(size=(2, 300, 5, 5)).swapaxes(0, 1)
    found = solve_tables(tables + 100)
    assert found.dtype == np.float32
    assert gaps(tables, found).max() < 1e-4


def test_one_large_payoff_among_tiny_ones_does_not_loosen_the_tolerance(float32):
    tables = 1e-6 * np.random.default_rng(0).normal(size=(200, 2, 5, 5))
    tables[:100, 0, 0, 0] = tables[100:, 0, 4] = -1
    assert gaps(tables, solve_tables(tables)).max() < 1e-8


@pytest.mark.parametrize("x64", [False, True])
def test_strategies_of_any_scale(x64):
    prizes = np.array([1e-9, 1e-4, 1, 1e9])[:, None]
    matrices = [[[1e-6, 0], [0, 1]], [[1, 0], [0, 1e-4]], [[1, 1], [1, 1]]]
    with jax.enable_x64(x64):
        efforts = mj.equilibrium(mj.games.tullock(prizes * np.ones(2), np.ones(4))).strategy
        games = mj.games.affine(matrices, [[-3, -0.3], [0, 0], [1, 2]], mj.Reals(2))
        with pytest.warns(RuntimeWarning, match="1 of 3 members failed"):
            found = np.asarray(mj.equilibrium(games).strategy)
    close(np.asarray(efforts) / prizes, 1 / 4, 1e-6)
    np.testing.assert_allclose(found, [[3e6, 0.3], [0, 0], [np.nan, np.nan]], 1e-5, 1e-12)


@pytest.mark.parametrize(("x64", "ruin"), [(False, 1e6), (True, 1e9)])
def test_a_ruinous_action_does_not_hide_the_others(x64, ruin):
    with jax.enable_x64(x64):
        found = mj.equilibrium(mj.games.zero_sum([[3, -1], [-1, 0], [-ruin, -ruin]]))
    close(found.strategy, [0.2, 0.8, 0, 0.2, 0.8], 1e-12 if x64 else 1e-5)


@pytest.mark.parametrize(("x64", "ruin"), [(False, 1e3), (True, 1e9)])
def test_equilibria_that_rest_on_tiny_chances(x64, ruin):
    random = np.random.default_rng(0)
    tables = random.normal(size=(2, 300, 5, 5))
    tables[0, :100, 0, 0] += ruin
    tables[0, 100:200, 0, 0] -= ruin
    tables[:, 200:] -= ruin * (random.random((2, 100, 5, 5)) < 0.1)
    with jax.enable_x64(x64):
        found = solve_tables(tables := tables.swapaxes(0, 1))
    assert np.any((found > 0) & (found < 10 / ruin))
    assert gaps(tables, found).max() < (1e-6 if x64 else 1e-3)


def test_pure_players_beside_mixing_ones():
    random = np.random.default_rng(0)
    edges = [(i, j) for i in range(5) for j in range(5) if i != j]
    actions = [[[0, 1], [2, 3], [0, 4, 3], [2, 4, 1]], [[0], [2, 4], [1, 3]], [[1], [3], [4]]]
    costs, masses = random.random((40, 5, 5)), 10 ** random.uniform(-3, 1, (40, 3))
    for games in (
        mj.games.polymatrix(edges, 1000 + random.normal(size=(40, 20, 3, 3))),
        mj.games.congestion(actions, polynomial=costs, masses=masses),
    ):
        assert mj.equilibrium(games).residual.max() < 1e-11


def test_zero_sum_values_match_linear_programming():
    random = np.random.default_rng(0)
    tables = np.concatenate([random.normal(size=(30, 7, 9)), random.integers(0, 2, (30, 7, 9))])
    games = mj.games.zero_sum(tables)
    found = mj.equilibrium(games)
    assert found.gap.max() < 1e-13
    for table, value in zip(tables, games.payoffs(found.strategy)[:, 0], strict=True):
        solved = scipy.optimize.linprog(-np.ones(9), table + 10, np.ones(7))
        close(value, -1 / solved.fun - 10, 1e-8)


def test_starts_find_each_equilibrium_and_bad_members_fail_alone():
    game = mj.games.normal_form([[2, 0], [0, 1]], [[2, 0], [0, 1]])
    starts = [[0.9, 0.1, 0.9, 0.1], [0.1, 0.9, 0.05, 0.95], [0.3, 0.7, 0.35, 0.65], [2, 0, 0, 1]]
    found = jax.jit(mj.equilibrium)(game, jnp.array(starts))
    close(found.strategy[:3, 0], [1, 0, 1 / 3])
    assert found.converged.tolist() == [True, True, True, False]
    with pytest.raises(ValueError, match=r"`start`\[3\] is outside"):
        mj.equilibrium(game, starts)


def test_without_an_equilibrium_or_below_rounding_nothing_is_claimed():
    games = mj.games.affine([[[0.0]], [[49.0]], [[49.0]]], [1.0], mj.Reals(1))
    with pytest.warns(RuntimeWarning, match="1 of 3 members failed"):
        found = mj.equilibrium(games, tol=[1e-10, 1e-10, 1.0])
    np.testing.assert_allclose(found.strategy[:, 0], [np.nan, -1 / 49, -1 / 49])
    assert (found.converged == (found.residual <= 1e-10)).all()
    with pytest.raises(ValueError, match="No equilibrium was found"):
        mj.MirrorDifferentialGame(games[0], mj.Euclidean(), 1)
    with pytest.raises(ValueError, match="`tol` must be positive"):
        mj.equilibrium(games, tol=0)


def test_an_equilibrium_at_the_origin():
    games = mj.games.affine([[[1.0]], [[3.0]], [[1e-4]]], [0.0], mj.Reals(1))
    close(mj.equilibrium(games, tol=[1e-30] * 3).strategy, 0, 0)


def test_derivatives_follow_the_active_set():
    def quantities(unit_costs):
        market = mj.games.cournot([10], unit_costs[:, None], nonnegative=True)
        return mj.equilibrium(market).strategy

    # In the second market the dearer firm stays out; in the third it is about to enter.
    slopes = jax.jit(jax.vmap(jax.jacrev(quantities)))(jnp.array([[1.0, 2], [1, 8], [2, 6]]))
    close(slopes[0], np.array([[-2, 1], [1, -2]]) / 3)
    close(slopes[1], [[-0.5, 0], [0, 0]])
    assert np.isnan(slopes[2]).all()


def test_derivatives_with_a_firm_priced_out_of_a_curved_market():
    def total(unit_costs):
        return mj.equilibrium(five_firms(unit_costs)).strategy.sum()

    assert mj.equilibrium(five_firms([40.0, 8, 6, 4, 2])).strategy[0] == 0
    check_derivatives(total, [40.0, 8, 6, 4, 2])


def test_second_derivatives_and_a_continuum_of_equilibria():
    def heads(prize, scale):
        return mj.equilibrium(mj.games.zero_sum(scale * jnp.array(PENNIES).at[0, 0].set(prize)))

    curvature = jax.vmap(jax.hessian(lambda *args: heads(*args).strategy[0]), (None, 0))
    np.testing.assert_allclose(curvature(2.0, jnp.array([1.0, 0.0])), [4 / 125, np.nan])


def test_many_route_flows_with_the_same_link_flows(float32):
    random, nodes = np.random.default_rng(0), np.arange(16).reshape(4, 4)
    links = [(x, x + 1) for x in nodes[:, :-1].flat] + [(x, x + 4) for x in nodes[:-1].flat]
    trips = [(0, 15), (1, 15), (4, 15), (0, 11), (0, 14), (5, 15), (0, 10), (1, 11)]
    demand, times = 10 ** random.uniform(-1, 1, (8, 8)), random.uniform(1, 2, len(links))
    network = mj.games.RoadNetwork(links, trips, demand, times, capacity=random.uniform(1, 8, 24))
    game = mj.games.routing(network)
    flows = game.link_flows(mj.equilibrium(game).strategy)
    close(flows, mj.wardrop(network, tol=1e-12).link_flows, 5e-3)


@needs_data
def test_gambit_files():
    """Games are padded to a few shapes, each of which compiles once."""
    games = {path.name: mj.io.read_game(path) for path in sorted(DATA.glob("nfg/*.nfg"))}
    assert len(games) == len(json.loads((DATA / "nfg/expected.json").read_text())["games"])
    for players in {len(game.sizes) for game in games.values()}:
        tables = [np.array(game.tensors) for game in games.values() if len(game.sizes) == players]
        shape = np.max([table.shape for table in tables], 0)
        # Repeating the last action keeps the equilibria, and makes every game degenerate too.
        padded = np.array([np.pad(x, [(0, n) for n in shape - x.shape], "edge") for x in tables])
        found = mj.equilibrium(mj.games.normal_form(*np.moveaxis(padded, 1, 0)))
        for table, profile in zip(padded, found.strategy, strict=True):
            assert nash_conv(table, profile) <= 1e-8 * np.ptp(table)


@needs_data
@pytest.mark.parametrize(("name", "value"), [("soccer", 0.5), ("rrps_43_bots", 0.33425157878742)])
def test_tables_reach_their_values(name, value):
    game = mj.io.read_game(DATA / "tables" / f"{name}.csv")
    close(game.payoffs(mj.equilibrium(game).strategy)[0], value, 1e-10)


def test_quantal_response_reference():
    given, expected = case("logit_qre_discounted")
    games = mj.games.normal_form(*(np.array([table] * 3) for table in bimatrix(given).tensors))
    found = mj.quantal_response(games, [given.tau, 1e-6, 1e9])
    close(found.strategy[0], expected.qre, 1e-14)
    close(found.strategy[1], expected.nash, 1e-6)
    close(found.strategy[2], 0.5, 1e-8)


def test_quantal_response_keeps_to_the_principal_branch():
    # It leads to the risk-dominant action, here the second, and through a pitchfork.
    stag_hunt = np.array([[4.0, 0], [3, 2]])
    tables = np.stack([stag_hunt, np.eye(2), np.eye(2)])
    games = mj.games.normal_form(tables, tables.mT)
    found = mj.quantal_response(games, [0.01, 0.25, 0.5])
    close(found.strategy[:, 0], [0, 0.5, 0.5], 1e-9)


def respond(row, column, first, second):
    """Quantal responses of 3x3 games at each player's temperature, in a batch of one size."""
    count = len(row)
    row, column = (np.resize(x, (200, 3, 3)) for x in (row, column))
    heat = mj.PerPlayer(np.resize(first, 200), np.resize(second, 200))
    return np.asarray(mj.quantal_response(mj.games.normal_form(row, column), heat).strategy)[:count]


def test_nearly_alike_actions_do_not_change_the_branch():
    # Along the branch a better-paid action is always the likelier, and in the end takes all.
    bonuses = 10.0 ** -np.arange(2, 8)[:, None] * [0.3, -1, 1]
    tables = np.eye(3) * (1 + bonuses[:, None])
    close(respond(tables, tables, 0.01, 0.01), [[0, 0, 1] * 2] * 6, 1e-9)


def test_ruinous_payoffs_do_not_change_the_branch():
    random = np.random.default_rng(2)
    row, column = random.normal(size=(2, 200, 3, 3)) - 1e4 * (random.random((2, 200, 3, 3)) < 0.15)
    row[0] = [[-0.9, -0.39, 1.63], [-1.18, 0.16, -2.14], [-0.0, -9999.1, -0.24]]
    column[0] = [[-2.37, 0.41, -1.52], [-0.73, -0.08, 1.61], [-0.92, -10001.45, 0.97]]
    found = respond(row, column, 0.77, 0.77)
    # The branch does not depend on the order of the actions, as a nudge off it would.
    turned = respond(row[:, ::-1, ::-1], column[:, ::-1, ::-1], 0.77, 0.77)
    close(turned[:, [2, 1, 0, 5, 4, 3]], found, 1e-7)


def test_quantal_responses_of_random_games():
    random = np.random.default_rng(1)
    row, column = np.concatenate(
        [random.normal(size=(2, 100, 3, 3)), random.integers(0, 2, (2, 100, 3, 3))], 1
    )
    row[0], column[0] = 150 * RPS, -150 * RPS
    heat = 10 ** random.uniform(-3, 1, 200)
    found = respond(row, column, heat, 0.1)
    first, second = found[:, :3], found[:, 3:]
    close(first, jax.nn.softmax(np.matvec(row, second) / heat[:, None]), 1e-10)
    close(second, jax.nn.softmax(np.vecmat(first, column) / 0.1), 1e-10)


def test_toll_gradients_where_path_flows_are_not_unique():
    links, times = [(0, 1), (0, 1), (1, 2), (1, 2)], [1, 1.2, 1, 1.1]
    game = mj.games.routing(mj.games.RoadNetwork(links, [(0, 2)], [1], times, slope=[1, 1, 1, 2]))

    def first_link(toll):
        tolled = game.replace(toll=toll * jnp.eye(4)[0])
        return tolled.link_flows(mj.quantal_response(tolled, 1e-4).strategy)[0]

    close(jax.value_and_grad(first_link)(0.0), [0.6, -0.5], 1e-3)


def test_quantal_response_derivatives():
    def first(numbers):
        game = mj.games.zero_sum(numbers[:4].reshape(2, 2))
        return mj.quantal_response(game, numbers[4]).strategy[0]

    check_derivatives(first, [3, -1, -2, 1, 0.5])
    with pytest.raises(ValueError, match="`temperature` must be positive"):
        mj.quantal_response(mj.games.matching_pennies(), 0)
