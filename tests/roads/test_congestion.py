import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.games import congestion

ACTIONS = [[[0], [1, 2]], [[0, 1], [2], []], [[0, 2], [1, 2]], [[0, 1, 2]], [[0], [1]]]
POLYNOMIAL = np.random.default_rng(0).normal(size=(4, 4))
TABLE = np.random.default_rng(1).normal(size=(4, 6))


def enumerated(cost):
    """The same game as payoff tensors, where `cost(resource, users)`."""
    tensors = np.zeros((len(ACTIONS), *map(len, ACTIONS)))
    for profile in np.ndindex(tensors.shape[1:]):
        chosen = [own[action] for own, action in zip(ACTIONS, profile, strict=True)]
        used = list(itertools.chain(*chosen))
        tensors[:, *profile] = [-sum(cost(r, used.count(r)) for r in own) for own in chosen]
    return mj.games.normal_form(*tensors)


@pytest.mark.parametrize(
    ("costs", "cost"),
    [
        ({"polynomial": POLYNOMIAL}, lambda r, k: np.polyval(POLYNOMIAL[r, ::-1], k)),
        ({"table": TABLE}, lambda r, k: TABLE[r, k - 1]),
    ],
)
def test_expected_costs_are_those_of_the_enumerated_game(costs, cost, tmp_path):
    game, reference = congestion(ACTIONS, **costs), enumerated(cost)
    y = game.sample(jax.random.key(0), 4)
    np.testing.assert_allclose(game.pseudogradient(y), reference.pseudogradient(y), atol=1e-12)
    np.testing.assert_allclose(game.costs(y), reference.costs(y))
    mj.io.write_nfg(game, tmp_path / "game.nfg")
    written = mj.io.read_game(tmp_path / "game.nfg")
    np.testing.assert_allclose(written.tensors, reference.tensors, atol=1e-12)


def test_a_thousand_players_meet_a_binomial_load():
    game = congestion([[0, 1]] * 1000, polynomial=[[0, 0, 1], [5, 1, 0]])
    y = np.tile([0.3, 0.7], 1000)
    expected = [(1 + 999 * 0.3) ** 2 + 999 * 0.3 * 0.7, 5 + 1 + 999 * 0.7]
    np.testing.assert_allclose(game.pseudogradient(y), np.tile(expected, 1000))
    np.testing.assert_allclose(game.loads(y), [300, 700])


def test_populations():
    game = congestion(
        [[0, 1], [[1, 2]]], polynomial=[[4, 0, 0], [0, 0, 1], [1, 1, 0]], masses=[3, 1]
    )
    y = jnp.array([1.0, 2.0, 1.0])
    np.testing.assert_allclose(game.pseudogradient(y), [4, 9, 11])
    np.testing.assert_allclose(jax.grad(game.potential)(y), [4, 9, 11])
    np.testing.assert_allclose(game.costs(y), [22, 11])
    np.testing.assert_allclose(mj.flow(game, mj.Entropy(), None, 30.0).strategies, [2, 1, 1], 1e-5)


def test_masses_batch_and_a_bad_one_fails_alone():
    def pigou(masses):
        return congestion([[0, 1]], polynomial=[[1, 0], [0, 1]], masses=masses)

    np.testing.assert_allclose(pigou([[1], [2]]).gap([[0.5, 0.5], [1, 1]]), [0.25, 0])
    games = jax.vmap(pigou)(jnp.array([1.0, -1.0]))
    np.testing.assert_allclose(games.gap([0.5, 0.5]), [0.25, np.nan])


@pytest.mark.parametrize(
    ("actions", "options", "message"),
    [
        (ACTIONS, {}, "Give either"),
        (ACTIONS, {"table": TABLE, "masses": 1}, "without `masses`"),
        (ACTIONS, {"table": TABLE[:, :4]}, "5 players can meet"),
        (ACTIONS, {"table": [1, 2]}, "one row for each resource"),
        (ACTIONS, {"polynomial": np.ones((3, 17))}, "at most 16"),
        (ACTIONS, {"polynomial": POLYNOMIAL, "masses": [1, 2]}, "one for each population"),
        (ACTIONS, {"polynomial": POLYNOMIAL, "masses": 0}, "must be positive"),
        ([[[0, 0]]], {"table": TABLE}, "each at most once"),
        ([[-1]], {"table": TABLE}, "indices from 0 to 3"),
        ([0, 1], {"table": TABLE}, "a list for each player"),
        ([[0.5]], {"table": TABLE}, "whole numbers"),
    ],
)
def test_refusals(actions, options, message):
    with pytest.raises(ValueError, match=message):
        congestion(actions, **options)
