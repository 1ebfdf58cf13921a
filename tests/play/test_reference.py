"""Rules and options against independent answers and hand-written recursions."""

import jax
import numpy as np
import optax
import pytest
from scipy.special import softmax

import mirrorjax as mj
from tests.checks import PENNIES, RPS, RPS_START, centred, close, decay
from tests.reference import bimatrix, case

RULES = {
    "plain": mj.rules.Plain(),
    "optimistic": mj.rules.Optimistic(),
    "extragradient": mj.rules.Extragradient(),
    "clairvoyant": mj.rules.Clairvoyant(),
}
MAPS = {"entropy": mj.Entropy(), "euclidean": mj.Euclidean(), "tsallis_half": mj.Tsallis(0.5)}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("mirror", MAPS)
def test_first_rounds(mirror, rule):
    given, expected = case(f"discrete_{mirror}")
    steps, expected = mj.PowerLaw(0.3, 0.5), getattr(expected, rule)
    run = mj.play(
        bimatrix(given),
        MAPS[mirror],
        mj.Scores(given.x1),
        range(5),
        step_size=steps,
        rule=RULES[rule],
    )
    close(run.strategies, expected.y)
    close(centred(run.scores, (2, 3)), centred(expected.x, (2, 3)))


@pytest.mark.parametrize("rule", ["plain", "extragradient", "clairvoyant"])
def test_energy_in_the_gan(rule):
    given, expected = case("gan_bilinear")
    run = mj.play(
        mj.games.gaussian_gan(given.m),
        mj.Euclidean(),
        given.y0,
        [0, 1, 10],
        step_size=given.gamma,
        rule=RULES[rule],
    )
    energy = np.sum((run.strategies - np.append(given.m, [0, 0])) ** 2, 1) / 2
    close(energy, expected.V * getattr(expected.V_ratio_per_step, rule) ** np.array([0, 1, 10]))


def test_optimism_in_the_gan_converges_up_to_its_threshold():
    steps = np.array([0.99, 1.01]) / np.sqrt(3)
    run = mj.play(
        mj.games.gaussian_gan([0]),
        mj.Euclidean(),
        [1, 0],
        1000,
        step_size=steps,
        rule=RULES["optimistic"],
    )
    below, above = np.linalg.norm(run.strategies, axis=1)
    assert below < 1e-3 < 1e3 < above


def test_rates_at_a_strict_equilibrium():
    given, expected = case("strict_equilibrium_rate")

    def losing(mirror, rounds):
        return mj.play(
            bimatrix(given), mirror, mj.Scores(given.x1), rounds, step_size=given.gamma
        ).strategies

    entropy = losing(mj.Entropy(), [50, 400, 401])
    close(entropy[0], expected.entropy_y_at_n_51)
    close(entropy[2, 0] / entropy[1, 0], expected.entropy_limit_ratio)
    q = np.array([0.25, 0.5, 0.75])
    early, late = losing(mj.Tsallis(q), [50_000, 100_000])[..., 0].T
    close(np.log2(early / late), 1 / (1 - q), 0.01)
    arrived = np.all(losing(mj.Euclidean(), range(20)) == given.ybar, axis=1)
    assert arrived.tolist() == [
        k + 1 >= expected.euclidean_first_n_at_equilibrium for k in range(20)
    ]


@pytest.mark.parametrize("mirror", [mj.Entropy(), mj.Euclidean()])
def test_clairvoyant_play_solves_large_steps_in_monotone_games(mirror):
    games = mj.games.zero_sum(np.random.default_rng(0).normal(size=(50, 3, 4)))
    steps = np.array([3, 100, 10_000])[:, None]
    run = mj.play(games, mirror, None, range(4), step_size=steps, rule=RULES["clairvoyant"])
    moved = np.diff(run.scores, axis=2) / steps[..., None, None] + games[:, None].pseudogradient(
        run.strategies[:, :, 1:]
    )
    close(centred(moved, (3, 4)), 0, 1e-9)


def test_clairvoyant_play_fails_where_the_step_has_no_solution():
    game = mj.games.variational(lambda y: -(y**2), mj.Reals(1))
    with pytest.warns(RuntimeWarning, match="1 solver_failed"):
        run = mj.play(game, mj.Euclidean(), [[1], [-1]], 1, step_size=1, rule=RULES["clairvoyant"])
    assert np.isnan(run.strategies[0]).all()
    close(run.strategies[1], (1 - 5**0.5) / 2)


def test_greedy_play_forgets_what_lazy_play_remembers():
    def push(game, strategy, key):
        return game.pseudogradient(strategy)

    def turned(mirror, lazy):
        options = {"step_size": 1, "lazy": lazy, "oracle": push, "temperature": 2}
        there = mj.play(mj.games.affine([[0]], [-1], mj.Box(0, 1)), mirror, [0.5], 9, **options)
        return mj.play(
            mj.games.affine([[0]], [1], mj.Box(0, 1)), mirror, there, 10, **options
        ).strategies[..., 0]

    close([turned(mj.Euclidean(), lazy) for lazy in (True, False)], [1, 0.5])
    # On an interval, Tsallis 2 is the projection at half speed.
    close(turned(mj.Tsallis([1, 2]), False), [jax.nn.sigmoid(4.0), 0.75])


def test_magnetic_mirror_descent():
    # Its step eta and regularization alpha give y' ~ (y magnet^(eta alpha) e^(-eta F))^(1 / (1 +
    # eta alpha)).
    eta, alpha, magnet, y = 0.4, 0.5, np.roll(RPS_START, 3), RPS_START
    game = mj.games.zero_sum(RPS)
    for _ in range(3):
        logits = np.log(y) + eta * alpha * np.log(magnet) - eta * game.pseudogradient(y)
        y = softmax(logits.reshape(2, 3) / (1 + eta * alpha), 1).ravel()
    run = mj.play(
        game,
        mj.Entropy(),
        RPS_START,
        3,
        step_size=eta / (1 + eta * alpha),
        discount=alpha,
        magnet=magnet,
    )
    close(run.strategies, y)


@pytest.mark.parametrize("rule", ["plain", "optimistic"])
def test_alternating_play_with_a_step_size_each(rule):
    game, steps = mj.games.cournot([10], [[1], [2], [4]]), np.array([0.1, 0.2, 0.3])
    y, played = np.array([1.0, 2, 3]), []
    last = np.array(game.pseudogradient(y))
    for i in [0, 1, 2] * 3:
        standing = y - (rule == "optimistic") * steps * last
        played.append(standing[i])
        last[i] = game.pseudogradient(standing)[i]
        y[i] -= steps[i] * last[i]
    options = {
        "step_size": mj.PerPlayer(*steps),
        "rule": RULES[rule],
        "record": ["strategies", "average"],
    }
    run = mj.play(game, mj.Euclidean(), [1, 2, 3], 3, alternate=True, **options)
    close(run.strategies, y)
    close(run["average"], np.reshape(played, (3, 3)).mean(0))


def test_optax_schedules():
    run = mj.play(
        decay(),
        mj.Euclidean(),
        [1.0],
        5,
        step_size=optax.piecewise_constant_schedule(0.5, {2: 0.5}),
    )
    close(run.strategies, 0.5**2 * 0.75**3)


@pytest.mark.parametrize("rule", ["optimistic", "extragradient"])
def test_an_adaptive_step_needs_no_lipschitz_constant(rule):
    games = mj.games.zero_sum((PENNIES + 3) * np.array([1e-4, 1, 1e4])[:, None, None])[:, None]
    starts = [[0.9, 0.1, 0.2, 0.8], [0.5001, 0.4999, 0.5, 0.5]]
    run = mj.play(
        games, mj.Entropy(), starts, [10, 2000], step_size=mj.AdaptiveStep(), rule=RULES[rule]
    )
    close(run.strategies[:, :, 1], 0.5, 1e-8)
    close(run.strategies[0, :, 0], run.strategies[2, :, 0], 1e-8)


def test_an_adaptive_step_in_plain_play_is_adagrad():
    y, squares = 1.0, 1.0
    for _ in range(4):
        squares += y**2
        y -= 0.5 * y / np.sqrt(squares)
    run = mj.play(decay(), mj.Euclidean(), [[1.0], [0.0]], 4, step_size=mj.AdaptiveStep(0.5))
    close(run.strategies[:, 0], [y, 0])
