"""Drawing actions, and derivatives of what play with them gives on average."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax

import mirrorjax as mj
from mirrorjax.dynamics._random import CELLS
from mirrorjax.dynamics.oracles import _sampling
from tests.checks import central_difference, close, gradient, within_error

ENTROPY, KEY = mj.Entropy(), jax.random.key(0)
PAYOFFS = np.diag([2.0, 1.0])
HEDGE, EXP3 = mj.oracles.PureActions(), mj.oracles.Bandit(0.1)


def coordinate(p, rounds, oracle, key, **options):
    start = jnp.stack([p, 1 - p, p, 1 - p])
    options |= {"step_size": 0.5, "oracle": oracle, "key": key}
    return mj.play(mj.games.normal_form(PAYOFFS, PAYOFFS), ENTROPY, start, rounds, **options)


def expectation(p, rounds, bandit):
    """Of the first coordinate after a few `rounds`, over every sequence of actions."""

    def onward(scores, left):
        strategies = softmax(scores, axis=1)
        if not left:
            return strategies[0, 0]
        chances, total = 0.9 * strategies + 0.05 if bandit else strategies, 0
        for a, b in itertools.product(range(2), repeat=2):
            gains = PAYOFFS[[b, a]]
            gains = gains * np.eye(2)[[a, b]] / chances if bandit else gains
            total += chances[0, a] * chances[1, b] * onward(scores + 0.5 * gains, left - 1)
        return total

    return onward(np.log([[p, 1 - p]] * 2), rounds)


@pytest.mark.parametrize(("oracle", "late"), [(HEDGE, 2.9), (EXP3, 1.5)])
def test_the_gradient_of_a_mean_is_that_of_the_expectation(oracle, late, float32):
    def means(p):
        keys = jax.random.split(KEY, (20, 1000))
        run = coordinate(p, [3, 60], oracle, keys, derivative="expected")
        return run.mean(run.strategies[..., 0])

    slopes = jax.jit(jax.jacfwd(means))(0.35)
    within_error(
        slopes[:, 0], central_difference(lambda p: expectation(p, 3, oracle is EXP3), 0.35)
    )
    within_error(slopes[:, 1], late, bias=0.05)  # which is known to two digits
    if oracle is EXP3:
        close(gradient(lambda p: means(p)[:, 1].mean())(0.35), slopes[:, 1].mean(), 1e-3)


def test_the_draws_of_a_recorded_round_count_and_shared_keys_give_no_baseline():
    def share(p, keys):
        run = coordinate(p, 0, HEDGE, keys, derivative="expected", record=["actions"])
        return run.mean(run["actions"][..., 0] == 0)

    slope = jax.jit(jax.jacfwd(share))
    within_error(slope(0.35, jax.random.split(KEY, (4000, 2))), 1)
    within_error(slope(0.35, jnp.stack([jax.random.split(KEY, 4000)] * 2, 1)), 1)


def test_differentiating_sampled_actions_needs_a_choice():
    def first(p, **options):
        return coordinate(p, 1, HEDGE, KEY, **options).strategies[0]

    with pytest.raises(ValueError, match=r'derivative="expected".*derivative="path"'):
        jax.grad(first)(0.35)
    with pytest.raises(ValueError, match="`derivative` must be"):
        first(0.35, derivative="mean")
    y, slope = jax.jvp(lambda p: first(p, derivative="path"), (0.35,), (1.0,))
    close(slope, y * (1 - y) / (0.35 * 0.65))


def test_a_baseline_makes_exp3_blind_to_a_constant_in_the_payoffs():
    arms = mj.games.normal_form([[1, 0.875, 0.75], [0, -0.125, -0.25]])
    oracle = mj.oracles.Bandit(baseline=[1, 0])
    options = {"step_size": 0.02, "oracle": oracle, "record": ["strategies", "actions", "regret"]}
    run = mj.play(arms, ENTROPY, None, np.arange(200), key=KEY[None], **options)
    close(run["regret"][0], run["regret"][1])
    losses = np.zeros(3)
    for action, strategy in zip(
        run["actions"][0, :, 0], np.asarray(run.strategies[0]), strict=True
    ):
        close(strategy, softmax(-0.02 * losses))
        losses[action] += 0.125 * int(action) / strategy[action]
    with pytest.raises(ValueError, match="batch shape"):
        run.mean(run.strategies[0])


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("rare", [0, 5e-8, 3e-11])
def test_a_rare_action_is_drawn_at_its_rate(rare, place):
    """Every coarse uniform near its edge, with evenly spread further digits."""
    chances = np.insert(np.float32([0.3, 0.45, 0.25]), place, rare)
    cell = np.round(chances[:place].sum() * CELLS) + np.arange(-4, 4)
    coarse = np.float32((cell[(cell >= 0) & (cell < CELLS)] + 0.5) / CELLS)
    fine = np.float32((np.arange(2**17) + 0.5) / 2**17)
    drawn, near = _draws(chances, coarse, fine)
    close((drawn[near] == place).mean(1).sum() / CELLS, rare, atol=0, rtol=0.04)


@jax.jit
def _draws(chances, coarse, fine):
    exact = jax.vmap(_sampling._exact_action, (None, None, 0))
    near = jax.vmap(_sampling._is_near_edge, (None, 0))(chances, coarse)
    return jax.vmap(exact, (None, 0, None))(chances, coarse, fine), near


def test_further_digits_keep_the_common_actions_at_their_rates(monkeypatch):
    monkeypatch.setattr(_sampling, "_is_near_edge", lambda *_: jnp.bool_(True))
    game, chances = mj.games.normal_form([0, 0, 0, 0]), [0.3, 0, 0.45, 0.25]
    options = {"step_size": 0, "oracle": HEDGE, "key": KEY, "record": ["actions"]}
    run = mj.play(game, ENTROPY, chances, np.arange(4000), **options)
    within_error(run["actions"] == np.arange(4), chances)


@pytest.mark.jax_version
@pytest.mark.parametrize("impl", ["rbg", "unsafe_rbg"])
def test_each_member_of_a_batch_of_rbg_keys_is_its_solo_run(impl):
    keys = jax.random.split(jax.random.key(0, impl=impl), 3)
    together = coordinate(0.35, 5, EXP3, keys).strategies
    close(together, [coordinate(0.35, 5, EXP3, key).strategies for key in keys])
    game = mj.games.matching_pennies()
    close(game.sample(keys), [game.sample(key) for key in keys])
    assert len(np.unique(together[:, 0])) > 1
