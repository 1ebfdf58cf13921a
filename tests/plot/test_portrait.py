import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.plot._charts import chart_of
from mirrorjax.plot._equilibria import search_equilibria
from tests.checks import close
from tests.plot.reading import ODD, RPS, drawn, legend, points, shares

ENTROPY = mj.Entropy()


def field(ax):
    [arrows] = drawn(ax, "field")
    return arrows.XY, np.stack([arrows.U, arrows.V], -1)


def rows(array):
    return sorted(np.round(array, 6).tolist())


def test_one_population_in_a_triangle():
    ax = mj.plot.portrait(mj.games.symmetric(RPS, actions=[ODD, "paper", "scissors"]), ENTROPY)
    where, arrows = field(ax)
    y = shares(ax, where)
    velocity = shares(ax, where + arrows) - y
    [at] = np.nonzero(np.abs(y - [1 / 2, 1 / 4, 1 / 4]).max(1) < 1e-12)
    close(velocity[at], [[0, 1 / 16, -1 / 16]], 1e-12)
    close(velocity, y * (y @ RPS.T), 1e-12)
    orbits = points(ax, "orbit")
    assert len(orbits) >= 4
    for orbit in orbits:  # each closes, on a level set of the product
        assert np.ptp(shares(ax, orbit).prod(1)) < 1e-8
        assert np.linalg.norm(orbit[0] - orbit[-1]) < 0.03
    close(shares(ax, *points(ax, "neutral")), [[1 / 3] * 3], 1e-9)
    assert legend(ax) == ["neutral"]
    corners = {text.get_text(): shares(ax, [text.xy])[0].argmax() for text in ax.texts}
    assert corners == {ODD: 0, "paper": 1, "scissors": 2}

    plain = plt.subplots()[1]
    game = mj.games.symmetric(RPS, actions=[ODD, "paper", "scissors"])
    assert mj.plot.portrait(game, ENTROPY, ax=plain) is plain
    close(field(plain), field(ax), 0)


def test_two_players_share_a_triangle():
    game = mj.games.rock_paper_scissors()
    ax = mj.plot.portrait(game, ENTROPY, equilibria=np.full(6, 1 / 3))
    first, second = (shares(ax, track) for track in points(ax, "orbit"))
    assert np.ptp(first.prod(1) * second.prod(1)) < 1e-9 < np.ptp(first.prod(1))
    assert legend(ax) == ["player 1", "player 2", "neutral"]
    assert not drawn(ax, "field")  # a point does not determine the motion


def test_every_equilibrium_of_a_square_is_marked_by_its_stability():
    actions = [(ODD, "b"), ("c", "d")]
    game = mj.games.normal_form(
        [[3, 0], [0, 2]], [[2, 0], [0, 3]], players=["A", "B"], actions=actions
    )
    ax = mj.plot.portrait(game, ENTROPY)
    assert rows(*points(ax, "attracting")) == [[0, 0], [1, 1]]
    assert rows(*points(ax, "unstable")) == [[0.6, 0.4]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == (f"A: {ODD}", "B: c")
    where, arrows = field(ax)
    close(arrows, where * (1 - where) * (5 * where[:, ::-1] - [2, 3]), 1e-12)
    wrong = mj.plot.portrait(game, ENTROPY, [], equilibria=[[0.5] * 4, [1, 0, 1, 0], [1, 0, 0, 1]])
    assert legend(wrong) == ["attracting", "unstable", "not at rest"]


def test_an_equilibrium_beside_another_is_marked():
    payoffs, names = np.diag([300, 1]), {"players": ["A", "B"], "actions": [(ODD, "b"), ("c", "d")]}
    ax = mj.plot.portrait(mj.games.normal_form(payoffs, payoffs, **names), ENTROPY, [])
    close(*points(ax, "unstable"), [[1 / 301] * 2], 1e-9)


def waves(y, numbers):
    """Zero at evenly spaced points, or else at three on the diagonal."""
    frequency, spacing = numbers
    cubic = y[0] * (y[0] - spacing) * (y[0] - 2 * spacing)
    return jnp.where(frequency > 0, jnp.sin(frequency * y), jnp.stack([cubic, y[1] - y[0]]))


def test_all_equilibria_of_a_plane_are_marked_however_many_or_far():
    def marks(frequency, spacing, **options):
        game = mj.games.variational(waves, mj.Reals(2), np.array([frequency, spacing], float))
        ax = mj.plot.portrait(game, mj.Euclidean(), [], **options)
        return [np.vstack(points(ax, verdict)) for verdict in ("attracting", "unstable")]

    assert list(map(rows, marks(0, 20))) == [[[0, 0], [40, 40]], [[20, 20]]]
    attracting, unstable = marks(14, 0, limits=(-1, 1))
    assert (len(attracting), len(unstable)) == (5**2, 9**2 - 5**2)
    close(np.cos(14 * attracting), 1, 1e-9)


def test_equilibria_on_the_edge_of_a_ball_are_marked():
    game = mj.games.variational(lambda y: -y * np.array([1.0, 2]), mj.Ball(2))
    found = search_equilibria(game, chart_of(game))
    assert rows(found + 0) == [[-1, 0], [0, -1], [0, 0], [0, 1], [1, 0]]


def test_a_cube_shows_a_run_as_it_is():
    game = mj.games.jordan()
    run = mj.flow(game, ENTROPY, [0.6, 0.4, 0.5, 0.5, 0.3, 0.7], np.linspace(0, 5, 20))
    ax = mj.plot.portrait(game, ENTROPY, run, equilibria=np.full(6, 0.5))
    close(points(ax, "orbit"), [run.strategies[:, ::2]], 0)
    assert rows(*points(ax, "unstable")) == [[0.5] * 3]
    with pytest.raises(ValueError, match="projection='3d'"):
        mj.plot.portrait(game, ENTROPY, run, equilibria=[], ax=plt.subplots()[1])


def test_a_plane_has_room_for_its_equilibrium_and_starts():
    game, mirror = mj.games.cournot([100], [[10], [20]]), mj.Quadratic([[2.0]])
    ax = mj.plot.portrait(game, mirror, [[-50, 90]], horizon=60)
    close(*points(ax, "attracting"), [[100 / 3, 70 / 3]], 1e-8)
    [orbit] = points(ax, "orbit")
    close(orbit[[0, -1]], [[-50, 90], [100 / 3, 70 / 3]], 1e-6)
    assert ax.get_xlim()[0] < -50 < 100 / 3 < ax.get_xlim()[1]
    where, arrows = field(ax)
    close(arrows, ([90, 80] - where @ [[2, 1], [1, 2]]) / 2, 1e-10)
    aside = mj.plot.portrait(game, mirror, [[-50, 90]], limits=(0, 1))
    assert aside.get_ylim() == (0, 1)
    assert aside.get_legend() is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"game": mj.games.zero_sum(np.ones((2, 3)))}, "cannot be drawn.*mj.plot.paths"),
        ({"game": mj.games.symmetric(np.eye(4))}, "cannot be drawn"),
        ({"game": mj.games.zero_sum(np.ones((5, 2, 2)))}, r"`game\[0\]`"),
        ({"mirror": mj.Tsallis([1, 2])}, r"`mirror\[0\]`"),
        ({"starts": np.full((501, 4), 0.5)}, "at most 500"),
        ({"horizon": -1}, "`horizon`"),
        ({"limits": (1, 0)}, "`limits`"),
        ({"equilibria": [1, 1, 1, 1]}, "outside the domain"),
    ],
)
def test_refusals_leave_no_figure(changes, message):
    with pytest.raises(ValueError, match=message):
        mj.plot.portrait(**{"game": mj.games.matching_pennies(), "mirror": ENTROPY} | changes)
    assert not plt.get_fignums()
