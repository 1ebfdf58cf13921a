"""The results on regularized learning that play must show."""

import jax
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import PENNIES, close

pytestmark = pytest.mark.optimized  # these run for longer than they compile

KEY, ENTROPY = jax.random.key(0), mj.Entropy()
MODELS = {
    "mixed": {},
    "pure": {"oracle": mj.oracles.PureActions()},
    "bandit": {"oracle": mj.oracles.Bandit()},
    "exploring": {"oracle": mj.oracles.Bandit(mj.PowerLaw(0.1, 0.25))},
    "optimistic": {"rule": mj.rules.Optimistic()},
    "clairvoyant": {"rule": mj.rules.Clairvoyant()},
}


def copies(model):
    """Of each start. Without sampling, they would all do the same."""
    return 400 if "oracle" in MODELS[model] else 2


@pytest.mark.parametrize("model", MODELS)
def test_strict_equilibria_attract_and_limits_are_nash(model):
    # The steps must shrink: without exploration, EXP3 keeps returning to chances near its step
    # size.
    stag_hunt = np.array([[0, -1], [-0.6, -0.4]])
    game = mj.games.normal_form(stag_hunt, stag_hunt.T)
    near = np.tile([[0.95, 0.05, 0.95, 0.05], [0.05, 0.95, 0.05, 0.95]], (copies(model) // 2, 1))
    starts = np.concatenate([near, game.sample(KEY, 400)])
    run = mj.play(
        game,
        ENTROPY,
        starts,
        [15_000, 20_000],
        step_size=mj.PowerLaw(0.1, 0.5),
        key=KEY,
        record=["strategies", "gap"],
        **MODELS[model],
    )
    assert np.mean(np.abs(run.strategies[: len(near), 1] - near.round()).max(1) < 0.01) > 0.97
    settled = np.abs(np.diff(run.strategies, axis=1)).max((1, 2)) < 2e-3
    assert settled.mean() > 0.9
    assert np.all(run["gap"][settled, 1] < 1e-2)


@pytest.mark.parametrize("model", MODELS)
def test_a_mixed_equilibrium_holds_only_without_sampling(model):
    run = mj.play(
        mj.games.zero_sum(PENNIES),
        ENTROPY,
        np.full((copies(model), 4), 0.5),
        20_000,
        step_size=0.05,
        key=KEY,
        **MODELS[model],
    )
    distance = np.abs(run.strategies - 0.5).max(1)
    assert np.mean(distance > 0.2) > 0.95 if "oracle" in MODELS[model] else distance.max() == 0


def test_plain_play_spirals_out_of_pennies_and_foresight_spirals_in():
    def divergence(rule):
        run = mj.play(
            mj.games.zero_sum(PENNIES),
            ENTROPY,
            [0.6, 0.4, 0.5, 0.5],
            range(401),
            step_size=0.2,
            rule=rule,
        )
        return np.sum(0.5 * np.log(0.5 / run.strategies), 1)

    plain, clairvoyant = divergence(mj.rules.Plain()), divergence(mj.rules.Clairvoyant())
    assert np.all(np.diff(plain) > 0)
    assert plain[-1] > 3
    assert np.all(np.diff(clairvoyant) < 0)
    close([clairvoyant[-1], divergence(mj.rules.Optimistic())[-1]], 0, 1e-7)


def law(power):
    return mj.PowerLaw(0.1, power)


@pytest.mark.parametrize(
    ("arguments", "failed"),
    [
        ((0.1,), []),
        ((law(1), mj.oracles.PureActions()), []),
        ((law(1.01),), ["A1"]),
        ((mj.PerPlayer(law(0.5), law([0.5, 2])),), ["A1"]),
        ((law(-1),), ["A1"]),
        ((0.1, mj.oracles.Bandit()), ["A3"]),
        ((0.1, mj.oracles.Bandit(0.1)), ["A2"]),
        ((0.1, mj.oracles.Bandit(law(0.49))), []),
        ((law(2), mj.oracles.OnePoint(law(0.5))), ["A1", "A4"]),
        ((0.1, mj.oracles.Noisy(law(-0.3), bias=law(0.1))), []),
        ((0.1, mj.oracles.Noisy(law(-0.7), bias=0.1)), ["A2", "A4"]),
        ((0.1, mj.oracles.Exact(), mj.rules.Optimistic()), ["A2"]),
        ((law(0.1), mj.oracles.Exact(), mj.rules.Clairvoyant()), []),
        ((0.1, mj.oracles.Delayed(mj.oracles.Minibatch(8), 3)), ["A2"]),
    ],
)
def test_convergence_conditions(arguments, failed):
    conditions = mj.convergence_conditions(*arguments)
    assert list(conditions.failed) == failed
    assert bool(conditions) == (not failed)


def test_conditions_for_ones_own_oracle():
    assert "A4" in str(mj.convergence_conditions(0.1, print, bias_power=1, noise_power=0.5))
    with pytest.raises(ValueError, match="Give `bias_power`"):
        mj.convergence_conditions(0.1, print)
    with pytest.raises(ValueError, match="number or a PowerLaw"):
        mj.convergence_conditions(lambda k: 0.1)
