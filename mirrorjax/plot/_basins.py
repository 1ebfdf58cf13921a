"""Which start leads to which limit."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mirrorjax import analysis
from mirrorjax._arrays import Numbers, as_count
from mirrorjax.domains import PerPlayer, Simplex
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror
from mirrorjax.plot._charts import action_name, flat_map_of, nudged
from mirrorjax.plot._equilibria import equilibria_to_frame
from mirrorjax.plot._portrait import check_one_mirror
from mirrorjax.plot._style import COLOURS, add_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Hatches tell basins apart where colour cannot.
_HATCHES = ("", "///", "...", "\\\\\\", "---", "|||")
_MOST_DIVISIONS = 1000


def basins(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    horizon: float = 1000,
    *,
    resolution: int = 120,
    limits: Numbers | None = None,
    ax: "Axes | None" = None,
    **options: Any,
) -> "Axes":
    """Fill the page by where `mj.analysis.basins` says that each start leads.

    The six largest basins are numbered at their limits, and named with their share of the page.

    Args:
        game: One game, whose profiles fill a square, a triangle or a plane.
        mirror: One map, or one for each player.
        horizon: How long each start has to settle.
        resolution: The number of starts along each side, up to 1,000.
        limits: As in `portrait`.
        ax: Where to draw; by default, in a new figure.
        **options: Passed to `mj.analysis.basins`. With a `step_size`, time is discrete.
    """
    chart = flat_map_of(game, limits, None)
    check_one_mirror(mirror, game)
    if not 3 <= as_count(resolution, "resolution") <= _MOST_DIVISIONS:
        raise ValueError(f"`resolution` must be from 3 to {_MOST_DIVISIONS:,}, not {resolution}.")
    if limits is None and not game.space.bounded:
        chart = flat_map_of(game, None, equilibria_to_frame(game))
    starts = chart.lattice(resolution - 1, inset=0.3)
    found = analysis.basins(game, mirror, nudged(starts, 1e-3), horizon, **options)
    labels, ends = np.asarray(found.labels), np.asarray(found.limits)[: len(_HATCHES)]
    if labels.shape != starts.shape[:1]:
        raise ValueError("A map of basins takes one value of each option, and one `key`.")

    axes, legend = chart.frame(ax), {}
    regions: list[tuple[str, np.ndarray, Any, str]] = [
        (f"{rank + 1}: {_name(game, end)}", labels == rank, (COLOURS[rank], 0.3), _HATCHES[rank])
        for rank, end in enumerate(ends)
    ]
    regions.append(("other limits", labels >= len(_HATCHES), "0.6", ""))
    regions.append(("unsettled", labels < 0, "white", "xxx"))
    for name, chosen, colour, hatch in regions:
        if chosen.any():
            legend[f"{name} ({chosen.mean():.0%})"] = chart.fill(
                axes, starts, chosen, colour, hatch
            )
    style = {"ha": "center", "va": "center", "color": "white", "annotation_clip": False, "size": 8}
    disc = {"boxstyle": "circle,pad=0.15", "color": "black"}
    for rank in np.flatnonzero(chart.shows(ends)):
        axes.annotate(str(rank + 1), chart.place(ends[rank])[0], bbox=disc, zorder=5, **style)
    add_legend(axes, legend, loc="upper left", bbox_to_anchor=(1.03, 1), handleheight=1.6)
    return axes


def _name(game: AbstractGame, profile: np.ndarray) -> str:
    """A profile in words: a player's action where it plays only one, or else its numbers."""
    parts, words = game.space.layout.split(profile), []
    for player, (domain, part) in enumerate(zip(game.domains, parts, strict=True)):
        if isinstance(domain, Simplex) and part.max() >= 0.99 * part.sum():
            actions = game.action_names[player] if game.action_names else None
            words.append(action_name(actions, int(part.argmax()), domain))
        else:
            numbers = ", ".join(f"{x + 0:.3g}" for x in part.round(4))
            words.append(f"({numbers})" if len(part) > 1 else numbers)
    return ", ".join(words)
