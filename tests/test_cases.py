"""Kinds of small input that break other tools, under default settings and in both precisions."""

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import PENNIES, RPS, RPS_START, close
from tests.plot.reading import drawn, shares

ENTROPY, EUCLIDEAN = mj.Entropy, mj.Euclidean
PENNIES_START = [0.8, 0.2, 0.5, 0.5]


@pytest.fixture(autouse=True, scope="module", params=[32, 64], ids="float{}".format)
def within(request):
    """Sets the precision, and picks the tolerance for it: `within(float32's, float64's)`."""
    with jax.enable_x64(request.param == 64):
        yield lambda single, double: single if request.param == 32 else double


def divergence(strategies):
    """From the equilibrium of matching pennies."""
    return np.sum(0.5 * np.log(0.5 / strategies), axis=-1)


def test_a_constant_added_to_payoffs(within):
    # Whatever a player cannot influence is as good as a constant.
    shifts = np.array([0, -10, 1000, 0.0])[:, None, None] + np.zeros((3, 3))
    shifts[3] = [7, -30, 2]
    games = mj.games.normal_form(RPS + shifts, shifts.mT - RPS)
    run = mj.flow(games, ENTROPY(), RPS_START, 20)
    close(run.strategies[1:], [run.strategies[0]] * 3, within(2e-4, 1e-8))
    close(run.strategies.reshape(4, 2, 3).sum(-1), 1, within(1e-6, 1e-14))


def test_large_payoffs(within):
    games = mj.games.zero_sum(RPS * np.array([150, 1e4])[:, None, None])
    scores = -games.pseudogradient(RPS_START)[:, :3] / 0.1
    close(ENTROPY().choice(scores, mj.Simplex(3)), [[0, 0, 1]] * 2)
    found = mj.quantal_response(games, 0.1)
    assert found.converged.all()
    close(found.strategy, 1 / 3, within(1e-6, 1e-10))


@pytest.mark.parametrize("mirror", [EUCLIDEAN, ENTROPY, lambda: mj.Tsallis([1.5, 2])])
def test_large_scores(mirror):
    scores = np.array([[1.4e8, 1.6e8], [-1.6e8, -1.4e8], [-3e37, 3e37], [3e37, 3e37]])[:, None]
    chosen = mirror().choice(scores, mj.Simplex(2))
    close(chosen[:3] - np.array([0, 1]), 0)
    close(chosen[3], 0.5, 1e-6)


def test_long_runs_with_large_payoffs():
    game = mj.games.normal_form(PENNIES + 100, 100 - PENNIES)
    record = ["strategies", "average"]
    rounds, times = np.arange(999_900, 1_000_001, 5), np.linspace(49_990, 50_000, 21)
    for run in (
        mj.play(
            game, ENTROPY(), PENNIES_START, rounds, step_size=0.1, alternate=True, record=record
        ),
        mj.flow(game, ENTROPY(), PENNIES_START, times, dt=0.05, record=record),
    ):
        close(run.strategies.sum(1), 2, 1e-6)
        assert np.ptp(run.strategies[:, 0]) > 0.5
        close(run["average"], 0.5, 1e-4)


def test_clipping_is_not_projection(within):
    close(EUCLIDEAN().choice([0.8, 0.6, -0.2], mj.Simplex(3)), [0.6, 0.4, 0], within(1e-7, 1e-15))
    close(EUCLIDEAN().choice([3, -4], mj.Ball(2)), [0.6, -0.8], within(1e-7, 1e-15))


def test_a_start_on_the_boundary(within):
    dilemma = np.array([[3.0, 0, 0], [5, 1, 2], [0, 0, 0]])
    starts = np.array([[0, 0.5, 0.5] * 2, [1, 0, 0] * 2, [0, 1, 0] * 2])

    def ends(payoffs, starts):
        game = mj.games.normal_form(payoffs, payoffs.T)
        run = mj.flow(game, ENTROPY(), starts, 1, record=["strategies", "gap"])
        return run.strategies[:, 1].sum(), run

    slopes, run = jax.grad(ends, (0, 1), has_aux=True)(dilemma, starts)
    assert np.all((run.strategies == 0) == (starts == 0))
    assert all(np.isfinite(slope).all() and slope.any() for slope in slopes)
    close(run["gap"][1:], [4, 0], within(1e-6, 1e-14))  # only the second pure profile is Nash


def test_rectangular_games(within):
    game = mj.games.normal_form([[3, 3], [2, 5], [0, 6]], [[3, 2], [2, 6], [3, 1]])
    gains = np.array([3, 3.5, 3, 8 / 3, 3])
    close(game.pseudogradient([1 / 3] * 3 + [1 / 2] * 2), -gains, within(1e-6, 1e-14))
    scores = mj.play(game, ENTROPY(), None, 1, step_size=1).scores
    close(scores, gains - [3.5, 3.5, 3.5, 3, 3], within(1e-6, 1e-14))


def test_one_population(within):
    payoffs = np.array([[0, 3], [1, 2]])
    one = mj.flow(mj.games.symmetric(payoffs), ENTROPY(), [0.2, 0.8], 200)
    close(one.strategies, 0.5, within(1e-5, 1e-8))
    two = mj.flow(mj.games.normal_form(payoffs, payoffs.T), ENTROPY(), [0.2, 0.8, 0.21, 0.79], 200)
    close(two.strategies, [0, 1, 1, 0], 1e-6)  # for two, the same point is a saddle


def test_a_long_oscillation(within):
    run = mj.flow(mj.games.zero_sum(PENNIES), ENTROPY(), PENNIES_START, 10_000)
    assert run.ok
    close(divergence(run.strategies), np.log(1.25), within(1e-2, 1e-3))


def test_a_hard_member_beside_an_easy_one(within):
    games = mj.games.zero_sum(PENNIES * np.array([1, 1000])[:, None, None])
    run, solo = (mj.flow(game, ENTROPY(), PENNIES_START, 10) for game in (games, games[0]))
    assert list(np.asarray(run.status)) == ["ok", "ok"]
    close(run.strategies[0], solo.strategies, within(1e-5, 1e-9))
    close(divergence(run.strategies[1]), np.log(1.25), within(1e-2, 1e-3))


def test_overflow_in_a_trial_step(within):
    def ends(targets):
        games = mj.games.affine([[1.0]], -targets[:, None], mj.Orthant(1))
        return mj.flow(games, ENTROPY(), [0.001], 1).strategies[:, 0]

    targets = jnp.array([1000.0, 100.0])
    values, pull_back = jax.vjp(ends, targets)
    close(values, targets, rtol=within(2e-5, 1e-7))
    close(pull_back(jnp.ones(2))[0], 1, within(1e-3, 1e-4))


@mj.backend("lanes")
def test_many_players(within):
    def market(firms):
        game = mj.games.cournot([firms + 1], np.zeros((firms, 1)))
        maps = mj.PerPlayer(*[EUCLIDEAN()] * firms)
        return mj.flow(game, maps, jnp.zeros(firms), 30).strategies

    close(market(60), 1, within(1e-5, 1e-8))
    # Both are beyond the sizes at which sums are unrolled, which gives another program.
    few, many = (
        jax.jit(market, static_argnums=0).lower(n).as_text().count("\n") for n in (60, 600)
    )
    assert many <= few


@pytest.mark.parametrize(
    "run",
    [
        lambda *game, key: mj.flow(*game, 1, noise=mj.noise.Additive(1), dt=0.1, key=key),
        lambda *game, key: mj.play(*game, 10, step_size=0.1, oracle=mj.oracles.Bandit(), key=key),
    ],
    ids=["flow", "play"],
)
def test_seed_zero(run):
    game = mj.games.zero_sum(RPS)
    first, again, other = (
        run(game, ENTROPY(), RPS_START, key=jax.random.key(seed)).strategies for seed in (0, 0, 1)
    )
    close(first, again, 0)
    assert np.abs(first - other).max() > 0.01


def test_a_wrong_payoff_count(tmp_path):
    def read(count):
        numbers = " ".join(str(number + 1) for number in range(count))
        (tmp_path / "t.nfg").write_text('NFG 1 R "t" { "1" "2" } { 2 2 } ' + numbers)
        return mj.io.read_game(tmp_path / "t.nfg")

    pure = [[[*row, *column] for column in np.eye(2)] for row in np.eye(2)]
    close(np.moveaxis(read(8).payoffs(pure), -1, 0), [[[1, 5], [3, 7]], [[2, 6], [4, 8]]])
    for count in (7, 9):
        with pytest.raises(ValueError, match=rf"(?=.*\b8\b)(?=.*\b{count}\b).*payoffs"):
            read(count)


def test_a_table_from_a_spreadsheet(tmp_path):
    text = (
        "\ufeffThe duel;;;\r\n;;;\r\n;parry;esquivé;block\r\nthrust;-1;2,5;1\r\nslash;2;-1;-0,5\r\n"
    )
    (tmp_path / "duel.csv").write_bytes(text.encode())
    game = mj.io.read_game(tmp_path / "duel.csv")
    pure = [[[*row, *column] for column in np.eye(3)] for row in np.eye(2)]
    close(game.payoffs(pure)[..., 0], [[-1, 2.5, 1], [2, -1, -0.5]])
    assert game.action_names == (("thrust", "slash"), ("parry", "esquivé", "block"))


@pytest.mark.parametrize(
    "payoffs",
    [RPS[[0, 1, 2, 2]], np.zeros((4, 3)), np.array([[2.0, -1, 3]]), np.ones((1, 1))],
    ids=["repeated", "zeros", "one action", "one outcome"],
)
def test_degenerate_games(payoffs, within):
    found = mj.equilibrium(mj.games.zero_sum(payoffs))
    row, column = np.split(np.asarray(found.strategy), [len(payoffs)])
    assert found.converged
    close([row.sum(), column.sum()], 1, within(1e-6, 1e-12))
    close((payoffs @ column).max(), (row @ payoffs).min(), within(1e-5, 1e-10))


def test_a_solver_that_stalls(within):
    temperatures = np.array([0.25, 0.5, 0.499, 0.01])  # the branches part at 1/2
    game = mj.games.normal_form(np.eye(2), np.eye(2))
    found = mj.quantal_response(game, temperatures)
    first, second = np.asarray(found.strategy)[..., ::2].T
    assert found.converged.all()
    assert np.abs(first[0] - np.array([0.5, 0.97875, 0.02125])).min() < 1e-5
    close(first, 1 / (1 + np.exp((1 - 2 * second) / temperatures)), within(1e-5, 1e-10))


def test_slow_last_iterates(within):
    # The last row is dominated. It gives the shape, and so the program, of the degenerate games.
    game = mj.games.zero_sum([[3, 0, -3], [0, 3, -4], [0, 0, 1], [-1, -1, -5]])
    found = mj.equilibrium(game)
    assert found.converged
    close(found.strategy[:3], [1 / 12, 1 / 12, 5 / 6], within(1e-5, 1e-10))
    close(game.payoffs(found.strategy)[0], 1 / 4, within(1e-5, 1e-10))


def test_a_centre_is_not_called_an_attractor(within):
    scales, shifts = np.array([[1, 1e-3, 1e3, 1], [0, 0, 0, 10]])[..., None, None]
    found = mj.analysis.stability(mj.games.symmetric(scales * RPS + shifts), ENTROPY(), [1 / 3] * 3)
    assert found.neutral.all()
    close(found.eigenvalues / scales[..., 0], [[1j / 3**0.5, -1j / 3**0.5]] * 4, within(1e-5, 1e-9))


def test_a_portrait_is_not_empty(within):
    # The tests of portraits search in float64.
    ax = mj.plot.portrait(mj.games.symmetric(RPS), ENTROPY(), equilibria=within(None, [1 / 3] * 3))
    plt.close()
    [field] = drawn(ax, "field")
    tails, heads = shares(ax, field.XY), shares(ax, field.XY + np.stack([field.U, field.V], -1))
    at = np.abs(tails - [1 / 2, 1 / 4, 1 / 4]).max(1) < 1e-6
    close((heads - tails)[at], [[0, 1 / 16, -1 / 16]], within(1e-6, 1e-12))
    assert len(drawn(ax, "orbit")) >= 4
