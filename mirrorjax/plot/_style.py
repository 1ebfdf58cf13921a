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
DASHES = ("-", "--", "-.", ":")
_LONGEST_LABEL = 48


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


def prepare(ax: "Axes | None", quantity: str, data: "DataArray") -> "Axes":
    """`ax`, or new axes, labelled for `quantity` against time."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)
    ax.set_xlabel(clock_name(data))
    ax.set_ylabel(quantity, parse_math=False)
    return ax


def add_legend(ax: "Axes", lines: "Mapping[str, Artist]") -> None:
    """A legend beside the axes. Names stay as they are, whatever `$` or `_` they hold."""
    labels = [x if len(x) <= _LONGEST_LABEL else f"{x[: _LONGEST_LABEL - 1]}…" for x in lines]
    legend = ax.legend(
        lines.values(), labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
