"""Reading numbers back from a figure."""

import numpy as np

ODD = "$\\bad{$"  # an error, if read as mathematics
RPS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def points(ax, gid):
    """The points of each line called `gid`."""
    return [
        np.transpose(line.get_data_3d() if ax.name == "3d" else line.get_data())
        for line in drawn(ax, gid)
    ]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def shares(ax, xy):
    """The mixtures at points of a triangle, by mpltern's own transform."""
    return ax.transProjection.inverted().transform(xy)
