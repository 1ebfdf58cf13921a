"""The progress of tuning."""

from typing import TYPE_CHECKING

import numpy as np

from mirrorjax.plot._style import add_legend, graph, line_style
from mirrorjax.tuning import Tuned

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LARGEST_LOG = 200.0  # a failed member counts as the largest float, beyond matplotlib's axes


def learning_curve(tuned: Tuned, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the loss of `mj.tune` against its iterations, on training and on held-out members.

    The loss is shown as the geometric mean over members. The level line is the figure to beat: the
    untuned map at its best step size, on the held-out members if there are any.
    """
    if not isinstance(tuned, Tuned) or "iteration" not in tuned.history:
        raise ValueError("`tuned` must be a result of `mj.tune`, with its `history`.")
    ax, history, lines = graph(ax, "iteration", "loss (geometric mean)"), tuned.history, {}
    for rank, (column, name) in enumerate(
        {"loss": "training", "held_out_loss": "held out"}.items()
    ):
        if column in history:
            losses = np.exp(np.minimum(history[column], _LARGEST_LOG))
            [lines[name]] = ax.plot(history["iteration"], losses, **line_style(rank))
    if (baseline := tuned.baseline) is not None:
        level = baseline.loss if baseline.held_out_loss is None else baseline.held_out_loss
        lines["untuned, best step"] = ax.axhline(np.exp(level), color="black", lw=1, ls=":")
    ax.set_yscale("log")
    # A step at which play diverges would otherwise flatten all that follows.
    best, ceiling = np.exp(tuned.loss), np.exp(min((baseline or tuned).loss + 7, _LARGEST_LOG))
    if ax.get_ylim()[1] > ceiling > best > 0:
        ax.set_ylim(min(best, np.exp(tuned.held_out_loss or np.inf)) / 3, ceiling)
    ax.locator_params(axis="x", integer=True)
    add_legend(ax, lines)
    return ax
