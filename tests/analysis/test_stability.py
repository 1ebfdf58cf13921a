import jax
import numpy as np
import pytest
import scipy.special

import mirrorjax as mj
from mirrorjax.analysis import stability
from tests.checks import RPS, central_difference, close

UNIFORM, HALVES = np.full(3, 1 / 3), np.full(4, 0.5)


def test_one_population_rock_paper_scissors_is_a_centre():
    found = stability(mj.games.symmetric(RPS), mj.Entropy(), UNIFORM)
    assert (found.attracting, found.neutral, found.unstable) == (False, True, False)
    close(found.eigenvalues, [1j / 3**0.5, -1j / 3**0.5])
    assert repr(found) == "Stability(neutral, eigenvalues=[0.5774j, -0.5774j])"


def test_a_centre_is_told_from_slow_spirals_in_float32(float32):
    payoffs = [
        RPS - 100,
        1e-9 * RPS,
        0 * RPS,
        0 * RPS + 0.7,
        RPS + 1e6,
        0.3 * RPS + [7.7, 31.9, 15.9],
        RPS - np.eye(3) / 100,
        RPS + np.eye(3) / 100,
        RPS - np.eye(3) / 1e4,
        RPS + np.eye(3) / 1e4,
    ]
    found = stability(
        mj.games.symmetric(np.array(payoffs)), mj.Entropy(), [0.33334, 0.33333, 1 / 3]
    )
    assert found.verdict.tolist() == ["neutral"] * 6 + ["attracting", "unstable"] * 2


def rotated(*values):
    turn = np.array([[0.8, -0.6], [0.6, 0.8]])
    return turn @ np.diag(values) @ turn.T


def test_each_mode_is_judged_on_its_own_scale(float32):
    cases = [
        (np.diag([3000, -1]), "unstable"),
        (np.diag([1e4, 1]), "attracting"),
        (np.diag([1e12, -1e-6]), "unstable"),
        (rotated(1e4, -1), "unstable"),
        (rotated(1e5, 1), "attracting"),
        ([[1e-5, 1], [-1, 1e-5]], "attracting"),
        ([[1, 1], [0, 1]], "attracting"),
        ([[0, 1e8], [-1, 0]], "neutral"),
        ([[1, 2], [-3, -1]], "neutral"),
        (np.diag([0.3, 0]), "neutral"),
        (np.ones((2, 2)), "neutral"),
        (rotated(1e9, -1), "undetermined"),  # storing the matrix loses the second mode
        ([[0, 1], [0, 0]], "undetermined"),  # a shear grows, though no eigenvalue does
    ]
    matrices, verdicts = zip(*cases, strict=True)
    games = mj.games.affine(np.array(matrices), [0, 0], mj.Reals(2))
    assert stability(games, mj.Euclidean(), [0, 0]).verdict.tolist() == list(verdicts)


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({}, "unstable"),
        ({"alternate": True}, "neutral"),
        ({"rule": mj.rules.Optimistic()}, "attracting"),
    ],
)
def test_small_steps_keep_their_verdict_until_rounding_hides_it(options, verdict, float32):
    game, steps = mj.games.matching_pennies(), [1e-2, 1e-3, 1e-4, 1e-8]
    found = stability(game, mj.Entropy(), HALVES, step_size=steps, **options)
    assert found.verdict.tolist() == [verdict] * 3 + ["undetermined"]


def test_a_game_of_zeros_is_neutral_and_a_large_payoff_hides_no_gain(float32):
    rows = [np.zeros((2, 2)), [[3, -1e5], [5, 1]], [[5, -1e5], [3, 1]]]
    games = mj.games.normal_form(np.array(rows), np.array([0, 1, 1])[:, None, None] * np.eye(2))
    found = stability(games, mj.Entropy(), [[0.3, 0.7, 0.5, 0.5], [1, 0, 1, 0], [1, 0, 1, 0]])
    assert found.verdict.tolist() == ["neutral", "unstable", "attracting"]


def test_no_verdict_away_from_rest():
    found = stability(mj.games.symmetric(RPS), mj.Entropy(), [0.334, 0.333, 0.333])
    assert not (found.at_rest | found.attracting | found.neutral | found.unstable)
    assert np.isnan(found.eigenvalues).all()
    assert repr(found) == "Stability(not at rest)"


def test_eigenvalues_are_those_of_the_replicator_equation_on_every_face():
    payoffs = np.array([[0.0, 3, 1], [1, 2, -1], [0, 1, 2]])
    rests = np.array([[0.5, 0.5, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0.75, 0.25]])
    found = stability(mj.games.symmetric(payoffs), mj.Entropy(), rests, rate=3, temperature=2)

    def replicator(head):
        y = jax.numpy.append(head, 1 - head.sum())
        return 1.5 * (y * (payoffs @ y - y @ payoffs @ y))[:2]

    expected = np.linalg.eigvals(jax.jit(jax.vmap(jax.jacfwd(replicator)))(rests[:, :2]))
    close(found.eigenvalues, np.sort(expected)[:, ::-1])
    assert found.attracting.tolist() == [True, False, False, True, False]
    assert np.array_equal(found.unstable, ~found.attracting)


def test_pure_profiles_under_steep_and_flat_maps():
    maps = mj.Tsallis([0, 0.5, 1, 1.5, 2])[:, None]
    found = stability(mj.games.coordination([2, 0]), maps, [[1, 0, 1, 0], [1, 0, 0, 1], [0, 1] * 2])
    assert found.verdict.T.tolist() == [
        ["attracting"] * 5,
        ["unstable"] * 3 + ["not at rest"] * 2,
        ["neutral"] * 3 + ["undetermined"] * 2,
    ]
    close(found.eigenvalues[:, 0, 0].real, [0, 0, -2, -np.inf, -np.inf])


def test_a_priced_out_firm_a_box_and_a_ball():
    game = mj.games.cournot([10], [[0], [8]], nonnegative=True)
    close(stability(game, mj.Entropy(), [5, 0]).eigenvalues, [-3, -10])
    close(stability(game, mj.Euclidean(), [5, 0]).eigenvalues.real, [-2, -np.inf])
    box = mj.games.affine(np.eye(2), [-5, -1], mj.Box([0, 0], [2, 4]))
    close(stability(box, mj.Entropy(), [2, 1]).eigenvalues, [-0.75, -3], 1e-5)
    ball = mj.games.affine(np.eye(2), [[-2, 0], [0, 0]], mj.Ball(2))
    verdicts = stability(ball, mj.Euclidean(), [[1, 0], [0, 0]]).verdict
    assert verdicts.tolist() == ["undetermined", "attracting"]


@pytest.mark.parametrize(
    ("options", "squared", "verdict"),
    [
        ({}, 1 + 0.25**2, "unstable"),
        ({"alternate": True}, 1, "neutral"),
        ({"rule": mj.rules.Extragradient()}, 1 - 0.25**2 + 0.25**4, "attracting"),
        ({"rule": mj.rules.Clairvoyant()}, 1 / (1 + 0.25**2), "attracting"),
        ({"rule": mj.rules.Optimistic()}, (1 + (1 - 4 * 0.25**2) ** 0.5) / 2, "attracting"),
    ],
)
def test_multipliers_of_each_rule(options, squared, verdict):
    found = stability(mj.games.matching_pennies(), mj.Entropy(), HALVES, step_size=0.25, **options)
    close(np.abs(found.eigenvalues[:2]) ** 2, squared)
    assert found.verdict == verdict


def test_alternating_optimism_linearises_its_recursion():
    step, mixed = 0.2, np.array([0.6, 0.4, 0.4, 0.6])
    row, column = np.diag([3.0, 2]), np.diag([2.0, 3])

    def play_round(state):
        """On each player's first score and last signal, measured from those of the second."""
        scores, signals = state[:2].copy(), state[2:].copy()
        for player, payoffs in enumerate([row, column.T]):
            other = scipy.special.expit(scores - step * signals)[1 - player]
            signals[player] = np.diff(payoffs @ [other, 1 - other])[0]
            scores[player] -= step * signals[player]
        return np.append(scores, signals)

    rest = np.append(scipy.special.logit(mixed[::2]), [0, 0])
    jacobian = np.array([central_difference(play_round, rest, axis) for axis in np.eye(4)])
    options = {"step_size": step, "rule": mj.rules.Optimistic(), "alternate": True}
    found = stability(mj.games.normal_form(row, column), mj.Entropy(), mixed, **options)
    close(np.poly(np.asarray(found.eigenvalues)), np.poly(jacobian), 1e-8)


def test_a_large_step_loses_an_interior_attractor_but_no_strict_one():
    game, steps = mj.games.symmetric([[0, 3, 1], [1, 2, -1], [0, 1, 2]]), np.array([[3.9], [4.1]])
    found = stability(game, mj.Entropy(), [[0.5, 0.5, 0], [0, 0, 1]], step_size=steps)
    assert found.verdict.tolist() == [["attracting"] * 2, ["unstable", "attracting"]]
    close(found.eigenvalues[1], [[1 - 4.1 / 2, np.exp(-4.1)], np.exp([-4.1, -3 * 4.1])])


def test_discounting_moves_and_steadies_rest_points():
    game, high = mj.games.coordination(), 0.9787520120386344  # = sigmoid(4 (2 high - 1))
    profiles = [HALVES, HALVES, [high, 1 - high] * 2, [0.9, 0.1] * 2, [1, 0, 1, 0]]
    temperature = [1, 0.25, 0.25, 0.25, 0.25]
    found = stability(game, mj.Entropy(), profiles, discount=1, temperature=temperature)
    verdicts = ["attracting", "unstable", "attracting", "not at rest", "unstable"]
    assert found.verdict.tolist() == verdicts
    close(found.eigenvalues[:2], [[-0.5, -1.5], [1, -3]])


def test_eigenvalues_have_derivatives():
    def leading(payoff):
        game = mj.games.hawk_dove(2, payoff)
        mixed = jax.numpy.tile(jax.numpy.stack([2 / payoff, 1 - 2 / payoff]), 2)
        return stability(game, mj.Entropy(), mixed).eigenvalues[0].real

    # The eigenvalue is (payoff - 2) / payoff.
    close(jax.jit(jax.value_and_grad(leading))(5.0), [0.6, 2 / 25])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": mj.rules.Optimistic()}, "needs a `step_size`"),
        ({"rate": 1, "step_size": 1}, "not both"),
        ({"step_size": mj.PowerLaw(1, 0.5)}, "`step_size` must be constant"),
        ({"temperature": 0}, "`temperature` must be finite and positive"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        stability(mj.games.matching_pennies(), mj.Entropy(), HALVES, **options)
