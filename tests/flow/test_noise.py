import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

import mirrorjax as mj
from tests.checks import close, decay, within_error
from tests.reference import case, cournot

KEY = jax.random.key(0)


def still(domain):
    return mj.games.affine(np.zeros((domain.size,) * 2), np.zeros(domain.size), domain)


def paths(count):
    return jax.random.split(KEY, count)


def test_draws_are_independent_standard_normals():
    run = mj.flow(
        still(mj.Reals(5)),
        mj.Euclidean(),
        None,
        [1, 2],
        dt=1,
        noise=mj.noise.Additive(1),
        key=paths(100_000),
    )
    draws = np.diff(run.scores, axis=1, prepend=0).reshape(-1, 10)
    assert scipy.stats.kstest(draws.ravel(), "norm").pvalue > 0.001
    within_error(draws.ravel() ** 4, 3)
    for moment in (draws, draws**2):
        close(np.corrcoef(moment.T), np.eye(10), 4.5 / np.sqrt(len(draws)))


def test_cournot_is_an_ornstein_uhlenbeck_process():
    given, expected = case("stochastic_cournot_ou")
    noise = mj.noise.Hessian(given.eps)
    run = mj.flow(
        *cournot(given),
        mj.Scores(given.x0),
        [*given.t, 20],
        dt=0.02,
        solver=diffrax.Heun(),
        noise=noise,
        key=paths(20_000),
    )
    apart = np.asarray(run.scores[:, :3] - expected.mean_x)
    within_error(apart, 0, bias=1e-3)
    within_error(apart[..., None] * apart[..., None, :], expected.cov_x, bias=1e-4)
    apart = np.asarray(run.strategies[:, 3] - case("cournot_equilibrium")[1].ybar)
    within_error(apart[:, None] * apart[..., None], expected.stationary_cov_y, bias=1e-4)


def test_the_gan_gains_energy_at_the_stated_rate():
    given, expected = case("gan_bilinear")
    game, noise = mj.games.gaussian_gan(given.m), mj.noise.Hessian(given.eps)
    run = mj.flow(game, mj.Euclidean(), given.y0, given.T, dt=0.002, noise=noise, key=paths(20_000))
    energy = np.sum((run.strategies - np.append(given.m, [0, 0])) ** 2, 1) / 2
    within_error(energy, expected.expected_V_with_noise, bias=given.T * 0.002 * energy.mean())


def test_entropic_noise_on_the_orthant():
    given, expected = case("entropic_noise_zero_field")
    noise = mj.noise.Hessian(given.eps)
    run = mj.flow(
        still(mj.Orthant(1)),
        mj.Entropy(),
        [given.orthant_y0],
        given.t,
        dt=0.1,
        noise=noise,
        key=paths(100_000),
    )
    y = np.asarray(run.strategies[:, 0])
    within_error(y, expected.orthant_mean)
    within_error((y - expected.orthant_mean) ** 2, expected.orthant_variance)
    within_error(np.log(y), expected.orthant_mean_log)
    within_error(y - 1 - np.log(y), expected.orthant_expected_V)
    with pytest.raises(AssertionError):
        within_error(y - 1 - np.log(y), expected.orthant_V_claimed_by_theorem_3)


def test_entropic_noise_on_the_simplex_stays_positive(float32):
    given, expected = case("entropic_noise_zero_field")
    noise = mj.noise.Hessian(given.eps)
    run = mj.flow(
        still(mj.Simplex(3)),
        mj.Entropy(),
        given.simplex_y0,
        given.t,
        dt=0.005,
        noise=noise,
        key=paths(20_000),
    )
    assert (run.strategies > 0).all()
    within_error(run.strategies, expected.simplex_mean, bias=5e-4)


@pytest.mark.parametrize(
    ("mirror", "domain", "start", "statistic", "expected"),
    [
        # y^q is a squared Bessel process, whose mean rises at the rate q eps.
        (mj.Tsallis(0.5), mj.Orthant(1), 0.01, np.sqrt, 0.1 + 0.5 * 0.25),
        (mj.Tsallis(0.9), mj.Orthant(1), 0.0, lambda y: y**0.9, 0.9 * 0.25),
        # log y is a Brownian motion with drift eps.
        (mj.LogBarrier(), mj.Orthant(1), 1.0, np.log, 0.25),
        # Wright-Fisher with two types: the mean relaxes to 1/2 at the rate 2 eps.
        (mj.Entropy(), mj.Box(0, 1), 0.0, np.asarray, 0.5 - 0.5 * np.exp(-0.5)),
    ],
)
def test_hessian_noise_under_other_steep_maps(mirror, domain, start, statistic, expected):
    run = mj.flow(
        still(domain), mirror, [start], 1, dt=0.01, noise=mj.noise.Hessian(0.25), key=paths(20_000)
    )
    within_error(statistic(np.asarray(run.strategies)), expected, bias=1e-3)


def test_hessian_noise_scales_with_temperature_and_a_users_regularizer():
    mirror, noise = mj.Regularizer(lambda y: 1.5 * y @ y), mj.noise.Hessian(0.5)
    run = mj.flow(
        still(mj.Reals(1)), mirror, None, 1, dt=0.5, temperature=2, noise=noise, key=paths(20_000)
    )
    within_error(run.scores**2, 2 * 0.5 * 3 * 2)


def test_the_positive_step_has_weak_order_one():
    # dY = (eps - Y) dt + noise. Common draws leave only the bias in differences between steps.
    game, noise = mj.games.affine([[0]], [1], mj.Orthant(1)), mj.noise.Hessian(0.5)
    run = mj.flow(game, mj.Entropy(), [0.01], 1, dt=[[0.2], [0.1]], noise=noise, key=paths(600_000))
    coarse, fine = np.abs(run.strategies.mean((1, 2)) - (0.5 - 0.49 * np.exp(-1)))
    close(np.log2(coarse / fine), 1, 0.2)


@pytest.mark.parametrize(("solver", "order"), [(None, 0.5), (diffrax.ItoMilstein(), 1)])
def test_strong_order_and_the_ito_sense(solver, order):
    # The first coordinate is geometric Brownian motion, and the second its Brownian motion.
    def sigma(state):
        return jnp.array([[state.score[0]], [1.0]]) / 2

    run = mj.flow(
        still(mj.Reals(2)),
        mj.Euclidean(),
        [1, 0],
        1,
        dt=[[1 / 16], [1 / 256]],
        noise=sigma,
        solver=solver,
        key=paths(4000),
    )
    coarse, fine = np.abs(run.scores[..., 0] - np.exp(run.scores[..., 1] - 1 / 8)).mean(1)
    close(np.log(coarse / fine) / np.log(16), order, 0.1)


@pytest.mark.parametrize(
    ("solver", "bias"), [(None, 0.04), (diffrax.ShARK(), 0.001), (diffrax.ReversibleHeun(), 0.005)]
)
def test_additive_noise_with_other_solvers(solver, bias):
    run = mj.flow(
        decay(),
        mj.Euclidean(),
        None,
        1,
        dt=0.1,
        noise=mj.noise.Additive(1),
        solver=solver,
        key=paths(50_000),
    )
    within_error(run.scores**2, (1 - np.exp(-2)) / 2, bias)


def test_noise_per_player_and_on_a_schedule():
    game = mj.games.affine(np.zeros((2, 2)), [0, 0], [mj.Reals(1)] * 2)
    noise = mj.noise.Additive(mj.PerPlayer(0, mj.PowerLaw(2, 1)))
    run = mj.flow(game, mj.Euclidean(), None, 2, dt=1, noise=noise, key=paths(20_000))
    within_error(run.scores**2, [0, 2**2 + 1**2])


def test_a_time_off_the_grid_has_the_right_variance_and_leaves_the_path_alone():
    def scores(times):
        return mj.flow(
            still(mj.Reals(1)),
            mj.Euclidean(),
            None,
            times,
            dt=1,
            noise=mj.noise.Additive(1),
            key=paths(20_000),
        ).scores

    aside = scores([0.5, 1.25, 2])
    within_error(aside[..., 0] ** 2, [0.5, 1.25, 2])
    close(aside[:, 2], scores([0, 1, 2])[:, 2], 0)


def test_keys():
    def end(start, key):
        return mj.flow(
            decay(), mj.Euclidean(), start, 1, dt=0.1, noise=mj.noise.Additive(1), key=key
        ).scores

    starts = np.ones((2, 3, 1))
    independent = end(starts, KEY)
    assert len(np.unique(independent)) == 6
    close(independent[1, 2], end([1.0], jax.random.split(KEY, (2, 3))[1, 2]), 1e-6)
    close(end(starts, KEY[None]), np.broadcast_to(end([1.0], KEY), starts.shape), 1e-6)
    close(end(starts, jax.random.PRNGKey(0)), independent, 0)
    close(end(starts, jax.random.key(0)), independent, 0)
    assert len(np.unique(end(starts, jax.random.key(0, impl="rbg")))) == 6


@pytest.mark.parametrize("mirror", [mj.Entropy(), mj.Tsallis(0.9)])
def test_only_real_hessian_noise_leaves_a_face(float32, mirror):
    game, noise = mj.games.symmetric(np.zeros((3, 3))), mj.noise.Hessian([0, 0.1])
    run = mj.flow(game, mirror, [0, 0.5, 0.5], 1, dt=0.01, noise=noise, key=jax.random.key(0))
    later = mj.flow(game, mirror, run, 2, dt=0.01)
    assert later.ok.all()
    assert (later.strategies[:, 0] > 0).tolist() == [False, True]
