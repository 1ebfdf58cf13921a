"""Where play ends up, against a parameter."""

from typing import TYPE_CHECKING

import numpy as np

from mirrorjax._arrays import Numbers
from mirrorjax.dynamics import Run
from mirrorjax.plot._paths import choose_coordinates
from mirrorjax.plot._style import graph, over_time

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def bifurcation(
    run: Run,
    values: Numbers,
    label: str = "parameter",
    *,
    coordinate: int = 0,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw one dot for each member at each recorded time, above that member's parameter.

    Record only late times. A limit is then one dot, a cycle a few, and chaos a band.

    Args:
        run: A batch of runs that recorded `"strategies"`.
        values: The parameter, in the shape in which it was given to `flow` or `play`.
        label: The parameter's name.
        coordinate: Which entry of the profile to draw, counted from 0.
        ax: Where to draw; by default, in a new figure.
    """
    strategies = over_time(run, "strategies")
    names, _ = choose_coordinates(strategies, None)
    if coordinate not in names:
        raise ValueError(f"`coordinate` must be from 0 to {len(names) - 1}, not {coordinate!r}.")
    heights = strategies.isel(coordinate=coordinate).transpose(..., "time").values
    try:
        across = np.broadcast_to(np.asarray(values, float)[..., None], heights.shape)
    except ValueError:
        raise ValueError(
            f"`values` has shape {np.shape(values)}, which does not fit the run's batch of "
            f"{heights.shape[:-1]}. Give the array that the run was made with."
        ) from None
    ax = graph(ax, label, names[coordinate])
    # Many dots must be small and faint, so that their density shows.
    size = float(np.clip(200 / np.sqrt(heights.size), 0.6, 4))
    style = {"markersize": size, "markeredgewidth": 0, "alpha": 1 if size > 1 else 0.5}
    ax.plot(across.ravel(), heights.ravel(), "o", color="black", rasterized=True, **style)
    ax.margins(x=0.01)
    return ax
