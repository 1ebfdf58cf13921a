import jax
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import PENNIES, check_derivatives, close

RNG = np.random.default_rng(0)
SIZES, EDGES = (2, 3, 4), [(0, 1), (1, 0), (2, 0), (1, 2), (0, 1)]
MATRICES = [RNG.normal(size=(SIZES[i], SIZES[j])) for i, j in EDGES]


def as_normal_form():
    tensors, actions = np.zeros((3, *SIZES)), np.indices(SIZES)
    for (i, j), matrix in zip(EDGES, MATRICES, strict=True):
        tensors[i] += matrix[actions[i], actions[j]]
    return mj.games.normal_form(*tensors)


def ring(players):
    return np.stack([np.arange(players), np.roll(np.arange(players), 1)], 1)


def test_ragged_sizes_agree_with_the_normal_form_even_under_bandit_play():
    games = mj.games.polymatrix(EDGES, MATRICES), as_normal_form()
    starts = games[0].sample(jax.random.key(0), 4)
    close(*(game.costs(starts) for game in games))
    options = {"step_size": 0.05, "oracle": mj.oracles.Bandit(0.1), "key": jax.random.key(1)}
    close(*(mj.play(game, mj.Entropy(), starts, 20, **options).strategies for game in games))


def test_a_dict_an_array_and_a_batch_agree():
    y, stacked = np.array([0.3, 0.7, 0.9, 0.1]), np.stack([PENNIES, -PENNIES])
    expected = mj.games.matching_pennies().pseudogradient(y)
    close(mj.games.polymatrix({(0, 1): PENNIES, (1, 0): -PENNIES}).pseudogradient(y), expected)
    games = mj.games.polymatrix(ring(2), np.stack([stacked, 2 * stacked]))
    close(games.pseudogradient(y), [expected, 2 * expected])
    check_derivatives(lambda a: mj.games.polymatrix({(0, 1): a, (1, 0): -a.T}).gap(y), PENNIES)


def test_a_player_on_no_edge_earns_nothing():
    game = mj.games.polymatrix({(0, 2): PENNIES}, sizes=(2, 1, 2))
    close(game.payoffs([1, 0, 1, 1, 0]), [1, 0, 0])


def test_thousands_of_players_need_no_larger_program():
    def program_size(players):
        sizes = np.resize(SIZES, players)
        game = mj.games.random_polymatrix(jax.random.key(0), ring(players), sizes, correlation=-1)
        y = game.sample(jax.random.key(1))
        payoffs = game.payoffs(y)
        close(payoffs.sum(), 0, 1e-10)
        assert payoffs.std() > 0.1
        return len(jax.make_jaxpr(mj.games.gap)(game, y).eqns)

    assert program_size(3000) == program_size(9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([(0, 1)],), "one dict of both"),
        (([(0, 0)], [PENNIES]), "player 0 to itself"),
        (([(0, -1)], [PENNIES]), "numbered from 0"),
        (([(0, 0.5)], [PENNIES]), "numbered from 0"),
        (([(0, 10**12)], [PENNIES]), "Player 1 is on no edge"),
        (([(0, 1)], [PENNIES, PENNIES]), "2 matrices, but there are 1 edges"),
        (([(0, 1)], PENNIES), "one matrix for each edge"),
        (([(0, 1)], [[[1, 2], [3]]]), "rectangular"),
        (([(0, 1), (1, 0)], [np.ones((2, 3))] * 2), r"edge \(1, 0\) has shape \(2, 3\)"),
        (({(0, 1): [[np.inf]]},), "must be finite"),
    ],
)
def test_bad_networks_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        mj.games.polymatrix(*arguments)
