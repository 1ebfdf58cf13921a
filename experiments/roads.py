"""Mirror play on route flows finds the traffic equilibrium of Sioux Falls."""

import itertools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import mirrorjax as mj
from experiments.claims import Claim, at_most

# The best known, from the Transportation Networks for Research collection, in the files' units.
SIOUX_FALLS_BECKMANN = 4231335.28710744


def town() -> mj.games.RoadNetwork:
    """A grid of two-way streets, with trips between all pairs of crossings."""
    rng, nodes = np.random.default_rng(0), np.arange(1, 21).reshape(4, 5)
    streets = [pair for line in (*nodes, *nodes.T) for pair in itertools.pairwise(line.tolist())]
    links = streets + [street[::-1] for street in streets]
    trips = list(itertools.permutations(range(1, 21), 2))
    times, capacities = (np.tile(rng.uniform(*x, len(streets)), 2) for x in ((2, 5), (100, 300)))
    demand = rng.uniform(2, 20, len(trips))
    return mj.games.RoadNetwork(links, trips, demand, times, capacity=capacities)


def run(figure: Figure, tntp: Path | None = None) -> list[Claim]:
    if tntp is None:
        print("  Sioux Falls needs its TNTP files: give --tntp FOLDER. Using a grid town instead.")
        name, network = "A grid town", town()
    else:
        files = (tntp / f"SiouxFalls_{part}.tntp" for part in ("net", "trips"))
        name, network = "Sioux Falls", mj.io.read_tntp(*files)
    found = mj.wardrop(network, tol=1e-6)

    rounds = np.unique(np.geomspace(1, 10_000, 60).astype(int))
    play = mj.play(
        found.game,
        mj.Entropy(),
        None,
        rounds,
        step_size=mj.AdaptiveStep(),
        record=["gap"],
        rule=mj.rules.Optimistic(),
    )
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    figure.set_size_inches(11, 4.6)
    mj.plot.link_flows(network, found.link_flows, ax=left).set_title(name)
    mj.plot.convergence(play, "gap", log_time=True, ax=right).get_legend().remove()
    right.set_title("optimistic entropic play on the paths found")

    claims = [
        at_most(f"{name}: the relative gap against all paths", found.relative_gap, 1e-6),
        at_most(
            f"{name}: the relative gap after 10,000 rounds of play from even splits",
            play["gap"][-1] / found.total_travel_time,
            1e-3,
        ),
    ]
    if tntp is not None:
        statement = "Sioux Falls: the Beckmann objective is the best known: its relative error"
        claims.append(at_most(statement, abs(found.beckmann / SIOUX_FALLS_BECKMANN - 1), 1e-6))
    return claims
