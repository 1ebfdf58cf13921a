import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import close
from tests.plot.reading import ODD, drawn, legend


def test_the_hjb_map_of_a_scaled_value():
    # For psi = |y|^2 / 2 and W = 2 V, the residual is psi(y) - psi(2 y).
    game = mj.games.affine(np.eye(2), np.zeros(2), mj.Reals(2))
    mdg = mj.MirrorDifferentialGame(game, mj.Euclidean(), 1, equilibrium=[0, 0])
    [image] = mj.plot.hjb_residual(mdg, lambda t, x: 2 * mdg.value(t, x), limits=(1, 2)).collections
    corners = np.array([path.vertices[:3] for path in image.get_paths()])
    close(image.get_array(), 1.5 * np.mean(np.sum(corners**2, -1), -1), 1e-12)
    [image] = mj.plot.hjb_residual(mdg).collections
    close(image.norm(image.get_array()), 0)  # rounding lies below the scale


def test_an_infinite_residual_is_hatched():
    mdg = mj.MirrorDifferentialGame(mj.games.matching_pennies(), mj.Entropy(), 1, [0.5] * 4)
    ax = mj.plot.hjb_residual(mdg, lambda t, x: 2 * mdg.value(t, x))
    outline = ax.collections[1].get_paths()[0].vertices
    close(np.abs(outline - 0.5).max(1).min(), 0.25, 0.01)  # beyond, 2 y - 1/2 is no strategy
    assert legend(ax) == ["not finite"]


def test_the_ellipses_of_a_quadratic_map():
    matrix = np.array([[2.0, 1.0], [1.0, 3.0]])
    [ellipses] = mj.plot.geometry(mj.Quadratic(matrix), mj.Reals(2)).collections
    outlines = np.array([path.vertices[:-1] for path in ellipses.get_paths()])
    signals = np.linalg.norm((outlines - outlines.mean(1, keepdims=True)) @ matrix, axis=-1)
    close(signals / signals.mean(), 1, 1e-10)


def test_geometry_in_more_dimensions():
    matrix = np.eye(3) + 0.5
    [image] = mj.plot.geometry(mj.Quadratic(matrix), mj.Reals(3)).images
    close(image.get_array(), np.linalg.inv(matrix), 1e-12)
    ax = mj.plot.geometry(mj.Entropy(), mj.Simplex(4), actions=[ODD, *"bcd"])
    change, share = ax.lines[0].get_data()
    close(share, np.exp(change) / (np.exp(change) + 3), 1e-12)
    assert legend(ax) == [ODD, *"bcd"]
    with pytest.raises(ValueError, match="one player's map"):
        mj.plot.geometry(mj.PerPlayer(mj.Entropy()), mj.Simplex(3))


def test_links_are_as_wide_as_their_flows_and_do_not_overlap():
    network = mj.games.RoadNetwork([(ODD, "b"), ("b", ODD), (ODD, "b")], [(ODD, "b")], 1, 1)
    ax = mj.plot.link_flows(network, [4, 2, 1], positions={ODD: (0, 0), "b": (1, 0)})
    arrows = np.array([path.vertices[:4] for path in drawn(ax, "flows")[0].get_paths()])
    low, high = arrows[..., 1].min(1), arrows[..., 1].max(1)
    close((high - low) / (high - low)[2], [4, 2, 1], 1e-12)
    assert high[2] < low[0] < high[0] < 0 < low[1]
    assert list(arrows[:, 1, 0] > 0.5) == [True, False, True]  # the tips
    for bad in ({"flows": [1, 2]}, {"flows": [1, -1, 1]}, {"positions": {"b": (0, 0)}}):
        with pytest.raises(ValueError, match=f"`{min(bad)}`"):
            mj.plot.link_flows(network, **{"flows": [4, 2, 1]} | bad)


def test_a_ring_road_is_laid_out_as_a_ring():
    network = mj.games.RoadNetwork([(k, (k + 1) % 8) for k in range(8)], [(0, 3)], 1, 1)
    nodes = np.array([text.get_position() for text in mj.plot.link_flows(network, [1] * 8).texts])
    radii = np.linalg.norm(nodes - nodes.mean(0), axis=1)
    close(radii / radii.mean(), 1, 1e-3)
    sides = np.linalg.norm(np.diff(nodes, axis=0), axis=1)
    close(sides / radii.mean(), 2 * np.sin(np.pi / 8), 1e-3)  # a regular octagon


def test_basins_meet_at_the_separatrix():
    # In pure coordination, play goes to the first action exactly where p + q > 1.
    game = mj.games.normal_form(np.eye(2), np.eye(2), actions=[(ODD, "b")] * 2)
    ax = mj.plot.basins(game, mj.Entropy(), 300, resolution=20, limits=[(0, 1), (0, 0.5)])
    assert [name[:-6] for name in legend(ax)] == ["1: b, b", f"2: {ODD}, {ODD}"]
    lower, upper = (region.get_paths()[0].vertices.sum(1) for region in ax.collections)
    close([lower.max(), upper.min()], 1, (1 + 0.5) / 19 / 2)  # half a cell
    close([int(name[-4:-2]) for name in legend(ax)], [75, 25], 1)
    assert [text.get_text() for text in ax.texts] == ["1"]  # the other limit is off the page
    with pytest.raises(ValueError, match="two free coordinates"):
        mj.plot.basins(mj.games.jordan(), mj.Entropy())
