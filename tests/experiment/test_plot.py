import numpy as np
import pytest
from matplotlib.figure import Figure

import mirrorjax as mj
from mirrorjax import plot


@pytest.fixture(scope="module")
def run():
    game = mj.games.zero_sum([[1, -1], [-1, 1]], actions=[("$\\bad{$", "_b"), ("c", "d")])
    starts = [[p, 1 - p, 0.5, 0.5] for p in (0.6, 0.7, 0.9)]
    return mj.flow(game, mj.Entropy(), starts, [0, 1, 2], record=["strategies", "gap"])


def test_paths_are_named_in_plain_text(run):
    ax = Figure().add_subplot()
    assert plot.paths(run, player=0, ax=ax) is ax
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$\\bad{$", "_b"]
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), run.strategies[0, :, 0])
    ax.figure.draw_without_rendering()  # would raise if the name were read as mathematics


def test_convergence_draws_the_median_in_its_band(run):
    ax = plot.convergence(run, "gap", log_time=True, ax=Figure().add_subplot())
    low, median, high = np.quantile(run["gap"][:, 1:], [0.1, 0.5, 0.9], axis=0)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), median)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose(np.unique(band), np.unique([low, high]))
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "linear")  # the gap hardly changes
    with pytest.raises(ValueError, match="add it to `record`"):
        plot.convergence(run, "residual")
