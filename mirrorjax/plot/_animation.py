"""A crowd of members in motion."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mirrorjax._arrays import Numbers
from mirrorjax.dynamics import Run
from mirrorjax.games import AbstractGame
from mirrorjax.plot._charts import chart_of, check_drawable, player_name
from mirrorjax.plot._portrait import strategy_paths
from mirrorjax.plot._style import COLOURS, add_legend_below

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation
    from matplotlib.axes import Axes


def animation(
    game: AbstractGame, run: Run, *, limits: Numbers | None = None, ax: "Axes | None" = None
) -> "FuncAnimation":
    """Show each member as a moving dot, with one frame for each recorded time.

    The page is that of `portrait`, and so are `limits` and `ax`. The result is matplotlib's
    animation: keep it, and call its `save("play.gif")` or `to_jshtml()`.
    """
    from matplotlib.animation import FuncAnimation

    check_drawable(game)
    paths, times = strategy_paths(game, run), np.asarray(run.times)
    if times.ndim != 1:
        raise ValueError("An animation needs one list of `times` for all members.")
    chart = chart_of(game, limits, paths)
    axes, size = chart.frame(ax), float(np.clip(60 / np.sqrt(len(paths)), 1.5, 6))
    style = {"markersize": size, "mew": 0, "transform": axes.transData, "in_layout": False}
    crowds = [
        axes.plot(*points.T, marker, color=colour, clip_on=limits is not None, **style)[0]
        for points, marker, colour in zip(chart.place(paths[:, 0]), "o^", COLOURS, strict=False)
    ]
    if len(crowds) > 1:
        names = {player_name(game.player_names, i): crowd for i, crowd in enumerate(crowds)}
        add_legend_below(axes, names, markerscale=6 / size)
    clock = "round {:d}" if times.dtype.kind == "i" else "time {:.4g}"

    def show(frame: int) -> list[Any]:
        for crowd, points in zip(crowds, chart.place(paths[:, frame]), strict=True):
            (crowd.set_data if points.shape[1] == 2 else crowd.set_data_3d)(*points.T)
        return [*crowds, axes.set_title(clock.format(times[frame]), fontsize=10, loc="left")]

    return FuncAnimation(axes.get_figure(root=True), show, len(times), interval=50)
