"""The gradient that tuning follows."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.tuning._chart import Chart
from mirrorjax.tuning._family import Batch
from mirrorjax.tuning._job import Job
from mirrorjax.tuning._objective import Objective
from tests.checks import central_difference, close
from tests.reference import case, cournot

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
FINITE = mj.games.zero_sum(RNG.normal(size=(4, 3, 3)))
MARKETS = mj.games.cournot(RNG.uniform(1, 2, (4, 3)), RNG.uniform(0, 1, (4, 2, 3)))


def objective_of(job, loss, batch):
    chart = Chart(job.given, job.learn, batch.games.space, float)
    return chart, Objective(job.run, loss, chart, batch)


@pytest.mark.parametrize(
    ("games", "mirror"),
    [
        (MARKETS, mj.PerPlayer(mj.Quadratic(np.eye(3) + 0.2), mj.ConvexNetwork(3, 2))),
        (FINITE, mj.PerPlayer(mj.DiagonalQuadratic([1, 2, 3]), mj.WeightedEntropy([1, 2, 3]))),
        (FINITE, mj.PerPlayer(mj.Tsallis(0.7), mj.ConvexNetwork(3, 2))),
    ],
    ids=["quadratic and network", "diagonal and weighted", "tsallis and network"],
)
def test_every_family_matches_finite_differences(games, mirror):
    options = {"discount": 0.1, "oracle": mj.oracles.Noisy(0.1), "record": ["residual"]}
    step_size = mj.PerPlayer(mj.PowerLaw(0.2, 0.3), mj.PowerLaw(0.1, 0.0))
    job = Job(mirror, 5, step_size, None, ["mirror", "step_size", "discount"], options)
    batch = Batch(games, games.sample(KEY), KEY)
    chart, objective = objective_of(job, "residual", batch)
    point = 0.2 * np.random.default_rng(1).normal(size=chart.origin.shape) * chart.free
    _, gradient, alive = jax.jit(lambda x: objective.slope(x, batch, "path"))(point)
    learned = np.flatnonzero(chart.free)
    expected = [
        central_difference(lambda x: objective.score(x, [batch]).loss, point, direction)
        for direction in np.eye(len(point))[learned]
    ]
    assert alive
    assert np.abs(expected).min() > 1e-6
    close(gradient[learned], expected, 1e-8)


def test_the_gradient_in_rates_matches_reference():
    given, expected = case("tuning_gradient")
    game, maps = cournot(given)
    rest = game.split(case("cournot_equilibrium")[1].ybar)

    def loss(run):
        parts = zip(maps, rest, game.split(run.scores), strict=True)
        return sum(mirror.coupling(p, x, mj.Reals(2)) for mirror, p, x in parts)

    job = Job(maps, None, None, given.T, "rate", {"rate": mj.PerPlayer(*given.eta), "dt": 0.01})
    batch = Batch(game, mj.Scores(given.x0), KEY)
    chart, objective = objective_of(job, loss, batch)
    _, gradient, _ = jax.jit(lambda x: objective.slope(x, batch, "path"))(chart.origin)
    close(np.exp(objective.score(chart.origin, [batch]).loss), expected.loss, 1e-8)
    # Both the loss and the rates are in logarithms.
    close(gradient[chart.free == 1], expected.grad_eta * given.eta / expected.loss, 1e-8)


# The first player comes to play heads with mean lead 0.8 tanh(step); it costs the second 2 * 0.5.
EXPECTED_SLOPE = -0.8 * 0.5 / np.cosh(0.5) ** 2


def sampled_pennies(members, loss, derivative=None, **options):
    starts = np.tile([0.5, 0.5, 0.9, 0.1], (members, 1))
    options["oracle"] = mj.oracles.PureActions()
    job = Job(mj.Entropy(), 2, mj.PerPlayer(0.5, 0.5), None, "step_size.0", options, derivative)
    batch = Batch(mj.games.matching_pennies(), starts, KEY)
    return *objective_of(job, loss, batch), job, batch


def lead(run):
    return run.scores[:, 2] - run.scores[:, 3]


@pytest.mark.parametrize(
    ("options", "share", "tolerance"),
    [
        ({"derivative": "expected"}, 1, 0.015),
        ({"derivative": "path"}, 0, 1e-12),
        ({}, 1, 0.04),
    ],
    ids=["unbiased", "along the path", "by default"],
)
def test_sampled_actions_get_the_gradient_of_the_expected_loss(options, share, tolerance):
    """Along one path of pure actions, the first player's step cannot change the second's play."""
    members = 40_000 if share else 2
    chart, objective, job, batch = sampled_pennies(members, lambda r: jnp.exp(lead(r)), **options)
    _, gradient, _ = jax.jit(lambda: objective.slope(chart.origin, batch, job.estimator))()
    close(gradient[chart.free == 1], share * EXPECTED_SLOPE, tolerance)


def test_a_first_time_has_no_derivative_to_follow():
    record = {"near": mj.FirstTime(lambda state: state.strategy[0] > 0.9)}
    assert Job(mj.Entropy(), 2, 0.5, None, None, {"record": [record]}).estimator == "smoothed"


def test_a_loss_that_takes_its_own_mean_counts_the_draws_once():
    chart, objective, job, batch = sampled_pennies(
        2, lambda run: jnp.exp(run.mean(lead(run))), derivative="expected"
    )

    def gradient(key):
        return objective.slope(chart.origin, batch._replace(key=key), job.estimator).gradient

    gradients = jax.jit(jax.vmap(gradient))(jax.random.split(KEY, 20_000))
    close(gradients.mean(0)[chart.free == 1], EXPECTED_SLOPE, 0.015)
