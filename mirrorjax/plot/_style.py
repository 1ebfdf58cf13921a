"""What all figures share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mirrorjax.dynamics import Run

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from xarray import DataArray, Dataset

# Okabe and Ito's palette, without its pale yellow. Dashes tell lines apart where colour cannot.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":", (0, (8, 2)), (0, (5, 1.5, 1, 1.5, 1, 1.5)), (0, (2, 3)))


def over_time(run: "Run | Dataset", name: str) -> "DataArray":
    """The record `name`, which must have a time axis."""
    data = run.to_xarray() if isinstance(run, Run) else run
    if name not in data:
        raise ValueError(f"`run` has no {name!r} to draw; add it to `record`.")
    if "time" not in data[name].dims or "time" not in data.coords:
        raise ValueError(
            "`run` has no time axis to draw; give one list of `times` for all members."
        )
    return data[name]


def clock_name(data: "Dataset | DataArray") -> str:
    """What the time axis counts."""
    return "round" if data["time"].dtype.kind == "i" else "time"


def describe(labels: Mapping[str, Any]) -> str:
    """One place in a sweep, in words."""
    return ", ".join(
        f"{name} = {x:g}" if isinstance(x, float) else f"{name} = {x}" for name, x in labels.items()
    )


def new_axes(size: tuple[float, float] | None = None, projection: str | None = None) -> Any:
    """Axes in a new figure."""
    import matplotlib.pyplot as plt

    return plt.figure(figsize=size, layout="constrained").add_subplot(projection=projection)


def graph(ax: "Axes | None", across: str, up: str) -> "Axes":
    """`ax`, or new axes, labelled for the quantity `up` against `across`."""
    axes: Axes = new_axes() if ax is None else ax
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.set_xlabel(across, parse_math=False)
    axes.set_ylabel(up, parse_math=False)
    return axes


def line_style(rank: int) -> dict[str, Any]:
    """The colour and dashes of one among several lines."""
    return {"color": COLOURS[rank % len(COLOURS)], "linestyle": DASHES[rank % len(DASHES)]}


def shorten(name: str, longest: int = 48) -> str:
    """`name`, cut to fit a figure."""
    return name if len(name) <= longest else f"{name[: longest - 1]}…"


def add_colour_bar(ax: "Axes", coloured: Any, label: str, **style: Any) -> None:
    """A colour bar beside the axes, and as tall as they are."""
    bar = ax.figure.colorbar(coloured, cax=ax.inset_axes((1.05, 0, 0.04, 1)), **style)
    bar.set_label(label, parse_math=False)


def add_legend_below(ax: "Axes", lines: "Mapping[str, Artist]", **style: Any) -> None:
    """A legend under a square figure, clear of its labels whatever its size."""
    from matplotlib.transforms import ScaledTranslation

    below = ax.transAxes + ScaledTranslation(0, -0.42, ax.figure.dpi_scale_trans)  # in inches
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    add_legend(ax, lines, ncols=4, columnspacing=1.2, handletextpad=0.4, **place, **style)


def add_legend(ax: "Axes", lines: "Mapping[str, Artist]", **placement: Any) -> None:
    """A legend beside the axes. Names stay as they are, whatever `$` or `_` they hold."""
    if not lines:
        return
    placement = placement or {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    legend = ax.legend(lines.values(), map(shorten, lines), frameon=False, fontsize=9, **placement)
    for text in legend.get_texts():
        text.set_parse_math(False)
