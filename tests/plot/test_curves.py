import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import mirrorjax as mj
from mirrorjax import plot
from tests.checks import close
from tests.plot.reading import ODD, legend

GAME = mj.games.zero_sum([[1, -1], [-1, 1]], actions=[(ODD, "_b"), ("c", "d")])


@pytest.fixture(scope="module")
def run():
    starts = [[p, 1 - p, 0.5, 0.5] for p in (0.6, 0.7, 0.9)]
    return mj.flow(GAME, mj.Entropy(), starts, [0, 1, 2], record=["strategies", "scores", "gap"])


def test_paths_are_named_in_plain_text(run):
    ax = Figure().add_subplot()
    assert plot.paths(run, player=0, ax=ax) is ax
    assert legend(ax) == [ODD, "_b"]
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


def test_convergence_draws_a_mean_under_its_bound(run):
    for bound in (lambda t: 2 / t, [np.inf, 2, 1]):
        ax = plot.convergence(run, "gap", log_time=True, mean=True, bound=bound)
        close(ax.lines[0].get_ydata(), run["gap"][:, 1:].mean(0), 1e-15)
        close(ax.lines[1].get_xydata(), [[1, 2], [2, 1]], 0)
        assert legend(ax) == ["mean", "10% to 90%", "bound"]
    with pytest.raises(ValueError, match="each of the 3 times"):
        plot.convergence(run, "gap", bound=[1, 2])


def test_scores_lie_beside_their_strategies(run):
    left, right = plot.scores_and_strategies(GAME, run, player=0)
    chance = run.strategies[0, :, 0]
    close(right.lines[0].get_ydata(), chance, 0)
    close(left.lines[0].get_ydata(), np.log(chance / (1 - chance)) / 2, 1e-12)
    with pytest.raises(ValueError, match="pair of axes"):
        plot.scores_and_strategies(GAME, run, ax=left)


def test_bifurcation_puts_each_member_above_its_parameter():
    # Steps of size s multiply y by 1 - s.
    game, sizes = mj.games.affine([[1.0]], [0.0], mj.Reals(1)), np.array([[0.5], [2.0]])
    run = mj.play(game, mj.Euclidean(), [[1.0], [3.0]], [1, 2], step_size=sizes)
    ax = plot.bifurcation(run, sizes, ODD)
    expected = [[s, y * (1 - s) ** k] for s in (0.5, 2) for y in (1, 3) for k in (1, 2)]
    close(ax.lines[0].get_xydata(), expected, 0)
    with pytest.raises(ValueError, match="does not fit"):
        plot.bifurcation(run, [1, 2, 3])


def test_an_animation_has_a_frame_for_each_time(run, tmp_path):
    ax = Figure(figsize=(3, 3), dpi=50).add_subplot()
    plot.animation(GAME, run, ax=ax).save(tmp_path / "play.gif", "pillow")
    with Image.open(tmp_path / "play.gif") as gif:
        assert gif.n_frames == 3
    close(ax.lines[0].get_xydata(), run.strategies[:, -1, ::2], 0)


def test_a_learning_curve_shows_geometric_means_and_the_baseline():
    history = {"iteration": np.array([0, 10, 20]), "loss": np.array([700.0, -1, -2])}
    history["held_out_loss"] = history["loss"] + 0.5
    baseline = mj.tuning.Tuned(mj.Euclidean(), {}, 0.0, 1.0)
    ax = plot.learning_curve(mj.tuning.Tuned(mj.Euclidean(), {}, -2.0, -1.5, history, baseline))
    curves = [np.log(line.get_ydata()[-2:]) for line in ax.lines]
    close(curves, [[-1, -2], [-0.5, -1.5], [1, 1]], 1e-12)
    assert legend(ax) == ["training", "held out", "untuned, best step"]
    assert 0.01 < ax.get_ylim()[0] < np.exp(-2) < np.e < ax.get_ylim()[1] < 1e4
    with pytest.raises(ValueError, match="`history`"):
        plot.learning_curve(baseline)
