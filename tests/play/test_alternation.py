"""Players who move in turn, and rules under a step that adapts."""

import jax
import numpy as np
import pytest
from scipy.special import softmax

import mirrorjax as mj
from tests.checks import close

ENTROPY, OPTIMISTIC = mj.Entropy(), mj.rules.Optimistic()
PENNIES, START = mj.games.matching_pennies(), [0.8, 0.2, 0.5, 0.5]


def test_alternating_optimism_converges_in_matching_pennies():
    options = {"step_size": 0.2, "rule": OPTIMISTIC, "alternate": True}
    run = mj.play(PENNIES, ENTROPY, START, [3, 100, 1000], **options, record=["strategies", "gap"])
    close(run.strategies[0], [0.75478619, 0.24521381, 0.34950695, 0.65049305], 1e-8)
    close(run["gap"][1:], [0.0182755093, 0], 1e-10)
    assert run["gap"][2] < 1e-12


def test_each_player_meets_the_leading_points_of_the_others():
    payoffs, step = np.random.default_rng(0).normal(size=(3, 2, 3, 2)), 0.3
    letters = ["abc,b,c->a", "abc,a,c->b", "abc,a,b->c"]

    def signal(i, profile):
        return -np.einsum(letters[i], payoffs[i], *profile[:i], *profile[i + 1 :])

    scores = [np.zeros(n) for n in payoffs.shape[1:]]
    standing = [softmax(-step * signal(i, list(map(softmax, scores)))) for i in range(3)]
    total, gains, earned = [0] * 3, [0] * 3, [0] * 3
    for i in list(range(3)) * 20:
        seen = signal(i, standing)
        total[i], gains[i] = total[i] + standing[i], gains[i] - seen
        earned[i] -= seen @ standing[i]
        scores[i] = scores[i] - step * seen
        standing[i] = softmax(scores[i] - step * seen)

    game, record = mj.games.normal_form(*payoffs), ["strategies", "average", "regret"]
    options = {"step_size": step, "rule": OPTIMISTIC, "alternate": True, "record": record}
    run = mj.play(game, ENTROPY, None, 20, **options)
    close(run.strategies, np.concatenate(list(map(softmax, scores))))
    close(run["average"], np.concatenate(total) / 20)
    close(run["regret"], [gain.max() - got for gain, got in zip(gains, earned, strict=True)])


@pytest.mark.parametrize("rule", [mj.rules.Extragradient(), mj.rules.Clairvoyant()])
def test_rules_that_foresee_a_joint_move_cannot_alternate(rule):
    with pytest.raises(ValueError, match="cannot `alternate`"):
        mj.play(PENNIES, ENTROPY, START, 3, step_size=0.2, rule=rule, alternate=True)
    with pytest.raises(ValueError, match="cannot `alternate`"):
        mj.learner(PENNIES, ENTROPY, step_size=0.2, rule=rule, alternate=True)


class Mixed(mj.rules.AbstractRule):
    """A `share` of the plain step, and a `drift` that ignores the step size."""

    share: object = mj.rules.option()
    drift: object = mj.rules.option()

    def move(self, turn):
        signal, feedback = turn.ask(turn.score, 0)
        change = self.drift.at(turn.time) - self.share.at(turn.time) * turn.step_size * signal
        return mj.rules.Move(change, signal, signal, (feedback,))


def test_an_adaptive_step_never_replaces_the_change_of_a_rule():
    line, rule = mj.games.affine([[1]], [0], mj.Reals(1)), Mixed([0, 0, 0.5], [0, 0.25, 0])
    run = mj.play(line, mj.Euclidean(), [1], 4, step_size=mj.AdaptiveStep(), rule=rule)
    y, squares = 1.0, 1.0
    for _ in range(4):
        squares += y**2
        y -= 0.5 * y / np.sqrt(squares)
    close(jax.device_get(run.strategies)[:, 0], [1, 2, y])
