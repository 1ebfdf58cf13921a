import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.oracles import (
    Bandit,
    Delayed,
    Exact,
    Minibatch,
    Noisy,
    OnePoint,
    PureActions,
    moments,
)
from tests.checks import close, decay, within_error
from tests.reference import bimatrix, case

KEY = jax.random.key(0)
SAMPLERS = {"pure": PureActions(), "bandit": Bandit(), "explore": Bandit(0.2)}


@pytest.mark.parametrize("name", SAMPLERS)
def test_moments_by_enumeration(name):
    given, answers = case("oracle_moments")
    found, expected = moments(SAMPLERS[name], bimatrix(given), given.y), getattr(answers, name)
    assert found.exact
    close(found.mean, expected.mean)
    close(found.bias, expected.mean - answers.F)
    close(found.second_moment, expected.second_moment)


@pytest.mark.parametrize("name", SAMPLERS)
def test_play_draws_what_is_enumerated(name):
    given, answers = case("oracle_moments")
    expected, starts = getattr(answers, name), np.tile(given.y, (100_000, 1))
    run = mj.play(
        bimatrix(given),
        mj.Entropy(),
        starts,
        [0, 1],
        step_size=1,
        oracle=SAMPLERS[name],
        key=KEY,
        record=["scores", "played", "actions"],
    )
    close(run["played"][0, 0], expected.sampling)
    first, second = np.asarray(run["actions"][:, 0]).T
    within_error(
        np.eye(2)[first][:, :, None] * np.eye(3)[second][:, None],
        np.outer(expected.sampling[:2], expected.sampling[2:]),
    )
    moved = np.asarray(run.scores[:, 0] - run.scores[:, 1])
    within_error(moved[:, 3] - moved[:, 2], expected.mean[3] - expected.mean[2])
    if name == "pure":
        close(moved[:, 1] - moved[:, 0], (given.C1[1] - given.C1[0])[second])


def test_a_population_meets_an_independent_opponent():
    game, y = mj.games.symmetric([[0, 3], [1, 2]]), np.array([0.2, 0.8])
    close(moments(Bandit(), game, y).bias, 0)
    run = mj.play(
        game, mj.Entropy(), np.tile(y, (50_000, 1)), 1, step_size=1, oracle=Bandit(), key=KEY
    )
    within_error(run.scores[:, 0] - run.scores[:, 1], np.log(0.25) + 2.4 - 1.8)


def test_an_action_of_chance_zero_is_never_drawn_and_shows_as_bias():
    game, y = mj.games.rock_paper_scissors(), [0, 1, 0, 0.5, 0.5, 0]
    run = mj.play(
        game,
        mj.Entropy(),
        np.tile(y, (5000, 1)),
        [0, 3],
        step_size=0.1,
        oracle=Bandit(),
        key=KEY,
        record=["actions"],
    )
    assert set(np.unique(run["actions"][..., 0])) == {1}
    assert set(np.unique(run["actions"][..., 1])) == {0, 1}
    close(moments(Bandit(), game, y).bias[0], -0.5)


def measured(oracle, game, strategy, bias, variance=None):
    found = moments(oracle, game, strategy, key=KEY)
    assert not found.exact
    assert np.all(np.abs(found.bias - np.asarray(bias)) <= 4.5 * found.standard_error + 1e-12)
    if variance is not None:
        close(found.standard_error**2 * 100_000, variance, 1e-12, 0.03)
    return found


def test_noisy_oracle():
    game = mj.games.gaussian_gan([1.0])
    measured(Noisy(mj.PerPlayer(0.5, 2), bias=-0.25), game, [1, 2], -0.25, [0.25, 4])
    close(
        moments(Noisy(0, mj.PowerLaw(1, 1)), game, [1, 2], key=KEY, samples=3, round=3).bias, 0.25
    )
    assert moments(Delayed(Exact(), 2), game, [1, 2]).exact


def test_a_minibatch_has_the_law_of_sampled_data():
    def sampled(game, strategy, key):
        real, fake = jax.random.normal(key, (2, 8, 2)).mean(1)
        shift, weights = game.split(strategy)
        return jnp.concatenate([-weights, (fake + shift) - (real + game.mean)])

    for oracle in (Minibatch(8), sampled):
        measured(oracle, mj.games.gaussian_gan([1.0, -2.0]), [0, 0, 0.5, 1], 0, [0, 0, 0.25, 0.25])


def test_one_point_feedback_is_unbiased_for_quadratic_costs():
    found = measured(OnePoint(0.5), mj.games.cournot([3, 2], [[1, 0], [0, 1]]), [1, 0, 0.5, 1], 0)
    assert np.all(10 * found.standard_error < np.abs(found.mean))


def test_one_point_queries_stay_feasible():
    domains = [mj.Simplex(3), mj.Box([0, 0], [1, 2]), mj.Orthant(2), mj.Ball(2), mj.Simplex(1)]
    game = mj.games.affine(np.eye(10), np.zeros(10), domains)
    corner = [1, 0, 0, 0, 2, 0, 0, 0.6, 0.8, 1]
    options = {"step_size": 0.1, "oracle": OnePoint(0.2), "key": KEY, "record": ["played"]}
    played = game.split(
        mj.play(game, mj.Euclidean(), np.tile(corner, (2000, 1)), 0, **options)["played"]
    )
    least = 0.2 * (2 / 3) ** 0.5
    centres = [[1 - 2 * least, least, least], [0.2, 1.8], [0.2, 0.2], [0.48, 0.64]]
    for domain, part, centre in zip(domains, played, centres, strict=False):
        assert domain.contains(jnp, part).all()
        close(np.linalg.norm(part - np.array(centre), axis=1), 0.2)
    close(played[-1], 1)


def test_one_point_play_finds_the_cournot_equilibrium():
    game = mj.games.cournot([3], [[0], [0]], nonnegative=True)
    oracle = OnePoint(mj.PowerLaw(1, 0.25))
    run = mj.play(
        game,
        mj.Euclidean(),
        np.full((200, 2), 0.5),
        20_000,
        step_size=mj.PowerLaw(0.2, 0.75),
        oracle=oracle,
        lazy=False,
        key=KEY,
    )
    within_error(run.strategies, 1)
    assert np.std(run.strategies) < 0.1


@pytest.mark.parametrize("alternate", [False, True])
def test_delays(alternate):
    run = mj.play(
        decay(),
        mj.Euclidean(),
        [1.0],
        range(9),
        step_size=0.2,
        oracle=Delayed(Exact(), [0, 1, 3]),
        alternate=alternate,
    )
    for delay, found in zip([0, 1, 3], run.strategies[..., 0], strict=True):
        path = [1.0]
        for k in range(8):
            path.append(path[k] - 0.2 * (path[k - delay] if k >= delay else 0))
        close(found, path)


def test_queries_turns_and_rounds_draw_independently():
    # With F(y) = y from 0 and step 1, one extragradient round ends at the difference of its two
    # draws.
    options = {"step_size": 1, "oracle": Noisy(1), "key": jax.random.split(KEY, 40_000)}
    within_error(
        mj.play(decay(), mj.Euclidean(), None, 1, rule=mj.rules.Extragradient(), **options).scores
        ** 2,
        2,
    )
    within_error(
        mj.play(decay(), mj.Euclidean(), None, 1, rule=mj.rules.Optimistic(), **options).scores
        ** 2,
        2,
    )
    options["oracle"] = lambda game, y, key: jnp.full(2, jax.random.normal(key))
    still = mj.games.affine(np.zeros((2, 2)), [0, 0], [mj.Reals(1)] * 2)
    scores = np.asarray(mj.play(still, mj.Euclidean(), None, 2, alternate=True, **options).scores)
    within_error(scores[:, :, None] * scores[:, None], 2 * np.eye(2))
