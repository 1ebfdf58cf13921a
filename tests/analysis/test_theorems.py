"""The classical results on regularized learning, seen in actual runs."""

import itertools

import jax
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax import analysis
from tests.checks import RPS, RPS_START, close

KEYS = jax.random.split(jax.random.key(0), 40)
UNIFORM = np.full(6, 1 / 3)


def rest_points(first, second):
    """The profiles of a 3x3 game at which each player is indifferent among the actions it uses."""
    for size in (1, 2, 3):
        for rows, columns in itertools.product(itertools.combinations(range(3), size), repeat=2):
            profile, block = np.zeros((2, 3)), np.ix_(rows, columns)
            profile[
                0,
                rows,
            ] = np.linalg.solve(second[block].T, np.ones(size))
            profile[
                1,
                columns,
            ] = np.linalg.solve(first[block], np.ones(size))
            profile /= profile.sum(1, keepdims=True)
            if profile.min() >= 0:
                yield profile.ravel()


@pytest.mark.parametrize("mirror", [mj.Entropy(), mj.Euclidean()], ids=["entropy", "projection"])
def test_folk_theorem_exactly_the_strict_equilibria_attract(mirror):
    games = mj.games.random_normal_form(KEYS, (3, 3))
    listed = [
        (i, profile)
        for i, payoffs in enumerate(zip(*map(np.asarray, games.tensors), strict=True))
        for profile in rest_points(*payoffs)
    ]
    games, rests = games[np.array([i for i, _ in listed])], np.array([y for _, y in listed])
    kind, verdict = analysis.classify(games, rests), analysis.stability(games, mirror, rests)
    assert kind.strict.sum() > 20
    assert (kind.nash & kind.mixed).sum() > 20
    assert np.array_equal(verdict.attracting, kind.strict)
    assert np.all(verdict.at_rest == (kind.nash | isinstance(mirror, mj.Entropy)))
    assert np.all(verdict.unstable[verdict.at_rest & ~kind.nash])

    nudge = 1e-4 * (games.sample(jax.random.key(1)) - rests)
    run = mj.flow(games, mirror, rests + nudge, np.linspace(0, 1000, 200), dt=0.1)
    distances = np.abs(run.strategies - rests[:, None]).max(2) / np.abs(nudge).max(1)[:, None]
    stays, returns = distances.max(1) < 2, distances[:, -50:].max(1) < 0.01
    assert np.array_equal(stays & returns, kind.strict)


def test_recurrence_time_of_a_rotation_and_of_orbits_that_never_leave_or_return():
    # At speed 1 on the unit circle, a chord of length r subtends 2 arcsin(r / 2).
    game, radii = mj.games.gaussian_gan([0]), np.array([0.3, 0.001, 1.5, 0.3])
    found = analysis.recurrence(
        game, mj.Euclidean(), [1, 0], 50, radius=radii, discount=[0, 0, 0, 0.5]
    )
    close(found[:2], 2 * np.pi - 2 * np.arcsin(radii[:2] / 2), 1e-6)
    assert np.isnan(found[2])
    assert found[3] == np.inf


def test_a_return_that_only_grazes_the_ball():
    # The spiral `exp((i - discount) t)` comes nearest to its start after about one turn.
    game, discounts = mj.games.gaussian_gan([0]), np.array([0.02, 0.03, 0.05, 0.05])
    times = np.linspace(5, 7, 200_001)
    distances = np.abs(np.exp((1j - discounts[:, None]) * times) - 1)
    radii = distances.min(1) * (1 + np.array([1e-5, 1e-5, 1e-5, -1e-5]))
    found = analysis.recurrence(game, mj.Euclidean(), [1, 0], 50, radius=radii, discount=discounts)
    close(found[:3], times[np.argmax(distances < radii[:, None], 1)][:3], 1e-4)
    assert found[3] == np.inf


def test_poincare_recurrence_in_a_zero_sum_game():
    game = mj.games.zero_sum(RPS * np.outer([1, 2, 1.5], [1.3, 1, 0.8]))
    starts = 0.3 * game.sample(KEYS[0], 16) + 0.7 * UNIFORM
    times = analysis.recurrence(game, mj.Entropy(), starts, 2000)
    assert np.all((times > 1) & (times < 2000))
    path = mj.flow(game, mj.Entropy(), starts, times[:, None] * np.linspace(0, 1, 200)).strategies
    distances = np.linalg.norm(path - starts[:, None], axis=-1)
    close(distances[:, -1], 0.02, 1e-4)
    assert np.all(distances.max(1) > 0.04)


def test_alternating_rounds_come_back():
    game, start = mj.games.matching_pennies(), np.array([0.8, 0.2, 0.5, 0.5])
    options = {"step_size": 0.2, "alternate": True}
    path = mj.play(game, mj.Entropy(), start, np.arange(100), **options).strategies
    near = np.flatnonzero(np.linalg.norm(path - start, axis=1) < 0.02)
    assert analysis.recurrence(game, mj.Entropy(), start, 3000, **options) == near[1] > 30


def test_time_averages_converge_in_zero_sum_games_while_play_does_not():
    games, times = mj.games.random_zero_sum(KEYS, (3, 3)), np.array([10, 100, 1000])
    run = mj.flow(games, mj.Entropy(), None, times, record=["gap", "average_gap"])
    assert np.all(run["average_gap"] <= 2 * np.log(3) / times + 1e-7)
    assert run["gap"][:, -1].max() > 0.3


def test_the_coupling_is_conserved_under_every_map_even_across_the_boundary():
    game, maps = mj.games.rock_paper_scissors(), mj.Tsallis([0, 0.5, 1, 2])
    options = {"rate": mj.PerPlayer(0.7, 1.3), "temperature": mj.PerPlayer(2, 0.5)}
    start = np.array([0.9, 0.05, 0.05, 0.05, 0.9, 0.05])
    run = mj.flow(game, maps, start, np.linspace(0, 10, 21), **options)
    assert np.any(run.strategies[3] == 0)
    kept = analysis.coupling(game, maps[:, None], run.scores, UNIFORM, **options)
    close(kept, np.broadcast_to(kept[:, :1], kept.shape), 1e-6)
    close(kept[2, 0], (2 / 0.7 + 0.5 / 1.3) * np.mean(np.log(1 / 3 / start[:3])))
    assert np.ptp(analysis.coupling(game, mj.Entropy(), run.scores[2])) > 0.1


def test_volume_is_kept_in_scores_and_with_its_density_in_strategies():
    game, mirror = mj.games.shapley(), mj.Entropy()
    close(analysis.volume_ratio(game, mirror, RPS_START, 3), 1, 1e-7)

    moves = 1e-5 * np.kron(np.eye(2), [[1, 0, -1], [0, 1, -1]])
    ends = mj.flow(game, mirror, RPS_START + np.array([moves, -moves]), 3, dt=0.05).strategies
    stretch = np.linalg.det((ends[0] - ends[1])[:, [0, 1, 3, 4]] / 2e-5)
    end = np.mean(ends, (0, 1))
    before, after = analysis.invariant_density(game, mirror, np.array([RPS_START, end]))
    assert abs(stretch - 1) > 0.1
    close(stretch * after / before, 1, 1e-7)
    y = RPS_START.reshape(2, 3)
    expected = np.prod(y**-1.5) * np.prod(np.sum(y**1.5, 1))
    close(analysis.invariant_density(game, mj.Tsallis(0.5), RPS_START), expected, rtol=1e-10)
