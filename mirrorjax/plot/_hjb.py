"""How far a candidate value is from solving the HJB equation."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Array

from mirrorjax._arrays import Numbers
from mirrorjax.domains import PerPlayer
from mirrorjax.mdg import MirrorDifferentialGame
from mirrorjax.plot._charts import flat_map_of, player_name
from mirrorjax.plot._style import add_colour_bar, add_legend_below

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DIVISIONS = 80
_DECADES = 4  # the least that the colours span


def hjb_residual(
    mdg: MirrorDifferentialGame,
    value: Callable[[Array, Array], Array] | None = None,
    *,
    time: float = 0.0,
    player: int | None = None,
    limits: Numbers | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Map the size of `mdg.hjb_residual` over the strategies, on a logarithmic scale.

    Where the residual is infinite or could not be computed, the map is hatched.

    Args:
        mdg: One differential game, whose profiles fill a square, a triangle or a plane.
        value: A candidate `(t, scores) -> (N,)`; by default the true value, which leaves rounding.
        time: When to evaluate it.
        player: Whose residual to draw, counted from 0; by default, the largest.
        limits: As in `portrait`.
        ax: Where to draw; by default, in a new figure.
    """
    from matplotlib.colors import LogNorm

    if not isinstance(mdg, MirrorDifferentialGame) or mdg.batch_shape:
        raise ValueError("`mdg` must be one `mj.MirrorDifferentialGame`; index a batch of them.")
    game, count = mdg.game, len(mdg.game.sizes)
    if player is not None and player not in range(count):
        raise ValueError(f"`player` must be from 0 to {count - 1}, not {player!r}.")
    chart = flat_map_of(game, limits, np.asarray(mdg.equilibrium))
    profiles = chart.lattice(_DIVISIONS, inset=0.1)
    residuals = np.abs(mdg.hjb_residual(time, _scores(mdg, profiles), value))
    sizes = residuals.max(axis=-1) if player is None else residuals[:, player]

    finite = np.isfinite(sizes)
    # The scale reaches well above rounding, so that a true value looks as small as it is.
    top = max(sizes.max(initial=0, where=finite), float(np.finfo(sizes.dtype).eps) ** 0.5)
    floor = min(np.quantile([*sizes[finite & (sizes > 0)], top], 0.02), top / 10**_DECADES)
    axes = chart.frame(ax)
    colours = {"norm": LogNorm(floor, top), "cmap": "cividis"}
    image = chart.shade(
        axes, profiles, np.where(finite, np.maximum(sizes, floor), np.nan), **colours
    )
    whose = "" if player is None else f" of {player_name(game.player_names, player)}"
    add_colour_bar(axes, image, f"size of the HJB residual{whose}", extend="min")
    if not finite.all():
        hatched = chart.fill(axes, profiles, ~finite, "white", "xxx")
        add_legend_below(axes, {"not finite": hatched})
    return axes


def _scores(mdg: MirrorDifferentialGame, profiles: np.ndarray) -> np.ndarray:
    game, mirror = mdg.game, mdg.mirror
    maps = list(mirror) if isinstance(mirror, PerPlayer) else [mirror] * len(game.sizes)
    parts = game.space.layout.split(profiles)
    players = zip(maps, parts, game.domains, strict=True)
    return np.hstack([own.score(part, domain) for own, part, domain in players])
