"""Where on the page a profile lies: in a triangle, a plane or a cube."""

import abc
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, final

import numpy as np

from mirrorjax._arrays import Numbers
from mirrorjax.domains import AbstractDomain, Ball, Box, Orthant, Simplex
from mirrorjax.games import AbstractGame, as_game
from mirrorjax.plot._style import new_axes, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.patches import Patch
    from matplotlib.tri import Triangulation

# mpltern's own coordinates for its top, left and right corners.
CORNERS = np.array([[0, 1], [-(3**-0.5), 0], [3**-0.5, 0]])
_SIZE = (6.2, 5.0)

Names = Sequence[str] | None


class AbstractChart(abc.ABC):
    """A linear map from profiles to points of the page.

    A profile is one point, except in a triangle that two players share, where it is one each.
    """

    projection: np.ndarray
    """`(tracks, n, page axes)`: a track is one of the points that show a profile."""
    extent: np.ndarray
    """The length of the drawing along each page axis."""

    @property
    def is_flat_map(self) -> bool:
        """Whether each point of a flat page stands for one whole profile."""
        return self.projection.shape[::2] == (1, 2)

    def place(self, profiles: Numbers) -> np.ndarray:
        """The points `(tracks, ..., page axes)` of profiles, or the arrows of velocities."""
        return np.einsum("...n,knd->k...d", np.asarray(profiles, float), self.projection)

    def shows(self, profiles: np.ndarray) -> np.ndarray:
        """Which of a list of profiles are on the page."""
        return np.ones(len(profiles), bool)

    def shade(self, ax: "Axes", profiles: np.ndarray, values: np.ndarray, **colours: Any) -> Any:
        """Colour a flat map by the `values` at a lattice of profiles."""
        from matplotlib.tri import tripcolor

        return tripcolor(ax, self._mesh(profiles), values, rasterized=True, zorder=0, **colours)

    def fill(
        self, ax: "Axes", profiles: np.ndarray, chosen: np.ndarray, colour: Any, hatch: str
    ) -> "Patch":
        """Fill the part of a flat map that is nearest to the `chosen` of a lattice of profiles."""
        from matplotlib.patches import Patch
        from matplotlib.tri import TriContourSet

        style = {"colors": [colour], "hatches": [hatch], "zorder": 0}
        region = TriContourSet(
            ax, self._mesh(profiles), 1.0 * chosen, [0.5, 1.5], filled=True, **style
        )
        region.set(hatchcolor="0.35", hatch_linewidth=0.5, edgecolor="0.2", linewidth=0.6)
        return Patch(facecolor=colour, hatch=hatch, edgecolor="0.35", hatch_linewidth=0.5)

    def _mesh(self, profiles: np.ndarray) -> "Triangulation":
        from matplotlib.tri import Triangulation

        [points] = self.place(profiles)
        even = Triangulation(*(points / self.extent).T)
        return Triangulation(points[:, 0], points[:, 1], even.triangles)

    @abc.abstractmethod
    def lattice(self, divisions: int, inset: float = 0.0) -> np.ndarray:
        """Evenly spread profiles. The outermost lie `inset` of a division inside the edge."""

    @abc.abstractmethod
    def frame(self, ax: "Axes | None") -> Any:
        """`ax`, or new axes, with limits and labels."""


def chart_of(
    game: AbstractGame, limits: Numbers | None = None, cover: np.ndarray | None = None
) -> AbstractChart:
    """The chart of one game. Unless `limits` are given, unbounded axes take in `cover`."""
    check_drawable(game)
    return chart_on(game.domains, game.player_names, game.action_names, limits, cover)


def flat_map_of(
    game: AbstractGame, limits: Numbers | None, cover: np.ndarray | None
) -> AbstractChart:
    """`chart_of`, for figures that colour the page."""
    if not (chart := chart_of(game, limits, cover)).is_flat_map:
        raise ValueError(
            f"A map needs two free coordinates in all, which {game!r} does not have. What does: a "
            "2x2 game, one population with three actions, or a continuous game in a plane."
        )
    return chart


def check_drawable(game: AbstractGame) -> None:
    """Raise unless `game` is one game that has a chart."""
    if as_game(game).batch_shape:
        raise ValueError(
            f"`game` is a batch of shape {game.batch_shape}; draw one of them, such as `game[0]`."
        )
    if sum(game.sizes) > 6 or not has_chart(game.domains):
        raise ValueError(
            f"{game!r} cannot be drawn on a page. What can: 2x2 and 2x2x2 games, one or two "
            "players with three actions each, and continuous games with two or three coordinates "
            "in all. For any other, draw a run with `mj.plot.paths`."
        )


def has_chart(domains: Sequence[AbstractDomain]) -> bool:
    """Whether profiles on these domains can be drawn."""
    if any(isinstance(domain, Simplex) and domain.size > 2 for domain in domains):
        return len(domains) <= 2 and all(isinstance(x, Simplex) and x.size == 3 for x in domains)
    return sum(domain.dimension for domain in domains) in (2, 3)


def chart_on(
    domains: Sequence[AbstractDomain],
    players: Names = None,
    actions: Sequence[Names] | None = None,
    limits: Numbers | None = None,
    cover: np.ndarray | None = None,
) -> AbstractChart:
    """The chart of domains for which `has_chart` holds."""
    actions = actions or [None] * len(domains)
    if not (isinstance(domains[0], Simplex) and domains[0].size == 3):
        return Cartesian(domains, players, actions, limits, cover)
    if limits is not None:
        raise ValueError("A triangle is always drawn whole; leave out `limits`.")
    return Triangle(domains, actions)


def nudged(lattice: np.ndarray, share: float) -> np.ndarray:
    """Each profile, moved a little towards another.

    Whole rows of an exact lattice may lie on a separatrix, where no typical start does.
    """
    return lattice + share * (np.random.default_rng(0).permutation(lattice) - lattice)


def player_name(players: Names, index: int) -> str:
    """What to call a player."""
    return shorten(players[index], 24) if players else f"player {index + 1}"


def action_name(actions: Names, index: int, domain: AbstractDomain) -> str:
    """What to call one of a player's coordinates."""
    if actions and not actions[index].isdecimal():
        return shorten(actions[index], 24)
    noun = "action" if isinstance(domain, Simplex) else "entry"
    return f"{noun} {actions[index] if actions else index + 1}"


@final
class Triangle(AbstractChart):
    """The mixtures of three actions, for one player or two."""

    def __init__(self, domains: Sequence[Any], actions: Sequence[Names]) -> None:
        self.masses = np.array([float(domain.mass) for domain in domains])
        self.projection = np.kron(np.diag(1 / self.masses)[:, :, None], CORNERS)
        self.extent = np.ones(2)
        self.labels = [
            " / ".join(dict.fromkeys(action_name(own, corner, domains[0]) for own in actions))
            for corner in range(3)
        ]

    def lattice(self, divisions: int, inset: float = 0.0) -> np.ndarray:
        first, second = np.triu_indices(divisions + 1)
        shares = np.stack([first, second - first, divisions - second], -1) + inset
        shares = shares / (divisions + 3 * inset)
        picks = np.indices([len(shares)] * len(self.masses)).reshape(len(self.masses), -1)
        return np.hstack([m * shares[pick] for m, pick in zip(self.masses, picks, strict=True)])

    def frame(self, ax: "Axes | None") -> Any:
        import mpltern

        axes: Any = new_axes(_SIZE, "ternary") if ax is None else ax
        if isinstance(axes, mpltern.TernaryAxes):
            for axis in (axes.taxis, axes.laxis, axes.raxis):
                axis.set_ticks([0.25, 0.5, 0.75])
            axes.grid(color="0.9", linewidth=0.5)
            axes.set_axisbelow(True)
            axes.tick_params(labelsize=8, colors="0.4", labelrotation="horizontal", length=3)
        else:
            _check_projection(axes, "rectilinear")
            axes.plot(*CORNERS[[0, 1, 2, 0]].T, color="black", linewidth=0.8)
            axes.set(aspect="equal", xlim=(-0.62, 0.62), ylim=(-0.02, 1.12))
            axes.set_axis_off()
        # Level, and leaning inwards, so that long names stay on the page.
        placements = [((0, 8), "center", "bottom"), ((-8, -16), "left", "top")]
        placements.append(((8, -16), "right", "top"))
        for label, (x, y), (shift, ha, va) in zip(self.labels, CORNERS, placements, strict=True):
            style = {"ha": ha, "va": va, "parse_math": False, "annotation_clip": False}
            axes.annotate(label, (x, y), shift, textcoords="offset points", **style)
        return axes


@final
class Cartesian(AbstractChart):
    """One axis for each free coordinate. For two actions, that is the share of the first."""

    def __init__(
        self,
        domains: Sequence[AbstractDomain],
        players: Names,
        actions: Sequence[Names],
        limits: Numbers | None,
        cover: np.ndarray | None,
    ) -> None:
        self.domains = domains
        self.offsets = np.cumsum([0, *(domain.size for domain in domains)])
        free = [(i, k) for i, domain in enumerate(domains) for k in range(domain.dimension)]
        self.indices = [self.offsets[i] + k for i, k in free]
        self.projection = np.eye(self.offsets[-1])[None, :, self.indices]
        self.labels = []
        for i, k in free:
            parts = [player_name(players, i)] if players or len(domains) > 1 else []
            if domains[i].size > 1:
                parts.append(action_name(actions[i], k, domains[i]))
            self.labels.append(": ".join(parts))
        if limits is None:
            seen = np.empty((0, len(free))) if cover is None else self.place(cover)[0]
            seen = seen.reshape(-1, len(free)).T
            limits = [_range(domains[i], k, x) for (i, k), x in zip(free, seen, strict=True)]
        self.limits = _as_limits(limits, len(free))
        self.extent = self.limits[:, 1] - self.limits[:, 0]

    def shows(self, profiles: np.ndarray) -> np.ndarray:
        from_middle = np.abs(self.place(profiles)[0] - self.limits.mean(axis=1)) / self.extent
        return (from_middle <= 0.5001).all(axis=-1)

    def lattice(self, divisions: int, inset: float = 0.0) -> np.ndarray:
        count = len(self.indices)
        steps = np.indices([divisions + 1] * count).reshape(count, -1).T + inset
        profiles = np.zeros((len(steps), self.offsets[-1]))
        shares = steps / (divisions + 2 * inset)
        profiles[:, self.indices] = self.limits[:, 0] + self.extent * shares
        inside = np.ones(len(profiles), bool)
        for domain, part in zip(
            self.domains, np.split(profiles, self.offsets[1:-1], axis=1), strict=True
        ):
            if isinstance(domain, Simplex):
                part[:, -1] = float(domain.mass) - part.sum(axis=1)
            inside &= np.asarray(domain.contains(np, part))  # type: ignore
        if not inside.any():
            raise ValueError("`limits` lie outside the players' domains.")
        return profiles[inside]

    def frame(self, ax: "Axes | None") -> Any:
        from matplotlib.patches import Circle

        projection = "3d" if len(self.indices) == 3 else "rectilinear"
        axes: Any = new_axes(_SIZE, projection) if ax is None else ax
        _check_projection(axes, projection)
        for letter, label, limits in zip("xyz", self.labels, self.limits, strict=False):
            getattr(axes, f"set_{letter}label")(label, parse_math=False)
            getattr(axes, f"set_{letter}lim")(*limits)
        if projection == "3d":
            self._draw_edges(axes)
            return axes
        axes.set_box_aspect(1)
        if isinstance(ball := self.domains[0], Ball) and ball.size == 2:
            axes.add_patch(Circle((0, 0), float(ball.radius), fill=False, linewidth=0.8))
        return axes

    def _draw_edges(self, ax: Any) -> None:
        corners = np.indices((2, 2, 2)).reshape(3, -1).T
        for first, second in zip(*np.triu_indices(8), strict=True):
            if np.abs(corners[first] - corners[second]).sum() == 1:
                ends = self.limits[:, 0] + self.extent * corners[[first, second]]
                ax.plot(*ends.T, color="0.6", linewidth=0.7, zorder=0)
        ax.set_box_aspect((1, 1, 1), zoom=0.92)
        ax.view_init(elev=20, azim=-62)
        ax.locator_params(nbins=2)
        ax.tick_params(labelsize=8, pad=0)
        ax.grid(False)
        ax.computed_zorder = False
        for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
            axis.pane.set_visible(False)
            axis.set_major_formatter("{x:g}")


def _range(domain: AbstractDomain, entry: int, seen: np.ndarray) -> tuple[float, float]:
    """The ends of one axis: the domain's own, or else with room around what is `seen`."""
    if isinstance(domain, Simplex):
        return 0, float(domain.mass)
    if isinstance(domain, Box):
        return float(domain.low[entry]), float(domain.high[entry])
    if isinstance(domain, Ball):
        return -float(domain.radius), float(domain.radius)
    seen = seen[np.isfinite(seen)]
    low, high = (seen.min(), seen.max()) if seen.size else (0.0, 0.0)
    is_point = high - low <= 1e-4 * max(abs(high), 1)
    room = (abs(high) if abs(high) > 1e-4 else 1) if is_point else (high - low) / 8
    return 0 if isinstance(domain, Orthant) else low - room, high + room


def _as_limits(limits: Numbers, count: int) -> np.ndarray:
    pairs = np.asarray(limits, float)
    if pairs.shape not in ((2,), (count, 2)) or not (
        np.isfinite(pairs).all() and (np.diff(pairs) > 0).all()
    ):
        raise ValueError(
            f"`limits` must be finite `(low, high)`, or one such pair for each of the {count} axes."
        )
    return np.broadcast_to(pairs, (count, 2))


def _check_projection(ax: Any, projection: str) -> None:
    if getattr(ax, "name", None) != projection:
        raise ValueError(
            f"This figure needs `ax` from `figure.add_subplot(projection={projection!r})`."
        )
