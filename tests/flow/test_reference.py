"""Deterministic flows against independent answers and closed forms."""

import diffrax
import jax
import numpy as np
import optax
import pytest
from jax.scipy.special import xlogy

import mirrorjax as mj
from tests.checks import RPS, RPS_START, centred, close, decay
from tests.reference import bimatrix, case, cournot


def test_cournot():
    given, expected = case("cournot_flow")
    run = mj.flow(
        *cournot(given), mj.Scores(given.x0), given.t, record=["strategies", "scores", "average"]
    )
    close(run.scores, expected.x, 1e-8)
    close(run.strategies, expected.y, 1e-8)
    close(run["average"][np.array([0, 3])], [expected.y[0], expected.time_average_y_at_3], 1e-8)


@pytest.mark.parametrize(
    ("name", "mirror"),
    [
        ("replicator_rps", mj.Entropy()),
        ("replicator_shapley", mj.Entropy()),
        ("replicator_rps", mj.Regularizer(lambda y: xlogy(y, y).sum())),
        ("tsallis_half_rps", mj.Tsallis(0.5)),
        ("tsallis_1p5_rps", mj.Tsallis(1.5)),
        ("log_barrier_rps", mj.Tsallis(0.0)),
        ("log_barrier_rps", mj.LogBarrier()),
    ],
)
def test_finite_games(name, mirror):
    given, expected = case(name)
    run = mj.flow(bimatrix(given), mirror, given.y0, given.T)
    close(run.strategies, expected.yT, 1e-8)
    close(centred(run.scores, (3, 3)), centred(expected.xT, (3, 3)), 2e-8)
    coupling = mirror.coupling(given.ybar[:3], run.scores.reshape(2, 3), mj.Simplex(3)).sum()
    close(coupling, expected.VT, 1e-8)


def test_projection_dynamics_across_the_boundary():
    given, expected = case("projection_rps_with_boundary")
    run = mj.flow(bimatrix(given), mj.Euclidean(), mj.Scores(given.x0), given.T)
    close(run.strategies, expected.yT, 1e-6)
    close(centred(run.scores, (3, 3)), centred(expected.xT, (3, 3)), 1e-6)
    assert run.strategies[1] == 0


def test_discounted_play_reaches_the_quantal_response():
    given, expected = case("logit_qre_discounted")
    options = {"rate": given.eta, "temperature": given.tau, "discount": 1}
    run = mj.flow(bimatrix(given), mj.Entropy(), mj.Scores(given.x0), [given.T, 50], **options)
    close(run.strategies, [expected.yT, expected.qre], 1e-8)
    close(centred(run.scores, (2, 2)), centred([expected.xT, expected.rest_score], (2, 2)), 1e-8)


def test_gan_rotates():
    given, expected = case("gan_bilinear")
    close(
        mj.flow(mj.games.gaussian_gan(given.m), mj.Euclidean(), given.y0, given.T).strategies,
        expected.yT,
        1e-8,
    )


def test_five_firm_market():
    def cost(own, total, firm):
        unit, beta = firm
        making = unit * own + beta / (beta + 1) * 5 ** (-1 / beta) * own ** (1 + 1 / beta)
        return making - own * (5000 / total) ** (1 / 1.1)

    game = mj.games.aggregative(cost, mj.Orthant(1), ([10, 8, 6, 4, 2], [1.2, 1.1, 1.0, 0.9, 0.8]))
    # Murphy, Sherali and Soyster (1982).
    solution = [
        36.93251081573574,
        41.818141660437625,
        43.706578522274214,
        42.65923974330511,
        39.178952516625024,
    ]
    close(mj.flow(game, mj.Entropy(), np.full(5, 10.0), 10).strategies, solution, 1e-6)


@pytest.mark.parametrize(
    ("solver", "order", "dt"),
    [
        (None, 5, 0.05),
        (diffrax.Euler(), 1, 0.002),
        (diffrax.Heun(), 2, 0.02),
        (diffrax.Bosh3(), 3, 0.02),
        (diffrax.Kvaerno3(), 3, 0.02),
        (diffrax.LeapfrogMidpoint(), 2, 0.01),
    ],
    ids=lambda x: type(x).__name__,
)
def test_order_of_convergence(solver, order, dt):
    # A rotation, where no term of the error happens to be small.
    given, expected = case("gan_bilinear")
    game, steps = mj.games.gaussian_gan(given.m), np.array([dt, dt / 2])
    run = mj.flow(
        game, mj.Euclidean(), given.y0, given.T, dt=steps, solver=solver, rtol=1e-13, atol=1e-13
    )
    coarse, fine = np.linalg.norm(run.strategies - expected.yT, axis=1)
    close(np.log2(coarse / fine), order, 0.2)


def test_a_stiff_solver_takes_few_steps_where_the_default_fails():
    game = mj.games.affine(np.diag([1.0, 1e7]), [0, -1e7], mj.Reals(2))
    options = {"rtol": 1e-7, "atol": 1e-7, "max_steps": 500}
    stiff = mj.flow(game, mj.Euclidean(), [[1, 0], [2, 3]], 2, solver=diffrax.Kvaerno5(), **options)
    close(stiff.strategies, [[np.exp(-2), 1], [2 * np.exp(-2), 1]], 1e-6)
    with pytest.warns(RuntimeWarning, match="max_steps_reached"):
        mj.flow(game, mj.Euclidean(), [1, 0], 2, **options)


def test_schedules():
    def end(**options):
        return mj.flow(decay(), mj.Euclidean(), [1.0], 3, **options).strategies[..., 0]

    close(end(rate=mj.PowerLaw(2, [0, 1])), [np.exp(-6), 4.0**-2], 1e-8)
    close(end(rate=optax.linear_schedule(2.0, 0.0, 2)), np.exp(-2), 1e-7)
    pulse = mj.flow(decay(), mj.Euclidean(), [1.0], 100, rate=lambda t: 1.0 * (abs(t - 22) < 0.5))
    close(pulse.strategies, np.exp(-1), 1e-6)
    # x' = -x / T with T = 1 / (t + 1), and y = x / T.
    close(end(temperature=mj.PowerLaw(1, 1)), 4 * np.exp(-7.5), 1e-8)
    close(end(discount=lambda t: t), np.exp(-7.5), 1e-8)


def test_each_player_has_its_own_map_and_options():
    domains = [mj.Reals(1), mj.Orthant(2), mj.Reals(1), mj.Box(0, 1), mj.Reals(1)]
    game = mj.games.affine(np.zeros((6, 6)), np.ones(6), domains)
    maps = mj.PerPlayer(
        mj.Quadratic([[2]]), mj.Entropy(), mj.Euclidean(), mj.Entropy(), mj.Quadratic([[4]])
    )
    rate = mj.PerPlayer(1, 2, [3, 30], 4, mj.PowerLaw(5, 1))
    run = mj.flow(
        game, maps, [0, 1, 2, 0, 0.5, 0], 1, rate=rate, temperature=mj.PerPlayer(1, 1, 1, 2, 1)
    )
    expected = [-0.5, np.exp(-2), 2 * np.exp(-2), -30, jax.nn.sigmoid(-2.0), -5 * np.log(2) / 4]
    close(run.strategies[1], expected, 1e-8)


def test_a_magnet_attracts_at_any_temperature():
    game, magnet = mj.games.zero_sum(np.zeros((3, 3))), np.roll(RPS_START, 3)
    run = mj.flow(
        game, mj.Entropy(), RPS_START, [0, 30], temperature=[0.3, 1], discount=1, magnet=magnet
    )
    close(run.strategies, [[RPS_START, magnet]] * 2, 1e-8)


def test_late_float32_steps_may_be_shorter_than_the_clock_resolves(float32):
    assert mj.flow(mj.games.zero_sum(RPS), mj.Euclidean(), [1, 0, 0, 0, 0.9, 0.1], 20_000).ok


def test_tolerances_follow_the_scale_of_the_map(float32):
    run = mj.flow(decay(), mj.Quadratic([[1e-7]]), [1.0], 3e-7)
    close(run.strategies, np.exp(-3), 1e-5)
