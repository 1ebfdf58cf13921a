"""Draws an option that may change with time."""

from typing import Any

import numpy as np

from audit.drawing.draft import Draft


def schedule(d: Draft, name: str, typical: float, pauses: bool = False, own: bool = False) -> str:
    """One near `typical`, or a player's `own`. If it `pauses`, it may be 0, or fall far."""
    kinds = ["number", "number", "power"]
    kinds += [] if d.noisy and d.verb == "flow" else ["piecewise", "switch", "pulse"]
    kinds += [] if own or len(d.layout.sizes) == 1 else ["per player"]

    def values(count: int) -> str:
        text = d.positive(f"{name}_values", typical, (count,), batchable=False)
        if pauses and d.rng.random() < 0.4:
            d.numbers[text][..., 1] = d.directions[text][1] = 0
        return text

    match d.pick(*kinds) if d.option(1) else "number":
        case "number":
            return d.positive(name, typical)
        case "power":
            power = d.positive(f"{name}_power", 0.5 if pauses else 0.1)
            return f"mj.PowerLaw({d.positive(name, typical)}, {power})"
        case "per player":
            players = range(len(d.layout.sizes))
            parts = [schedule(d, f"{name}_{i}", typical, pauses, own=True) for i in players]
            return f"mj.PerPlayer({', '.join(parts)})"
        case "piecewise":
            periodic, shares = d.maybe(0.4), d.rng.uniform([0.1, 0.5], [0.4, 0.8])
            times = _moments(d, f"{name}_times", shares * (d.size(0.1, 0.5) if periodic else 1))
            period = d.shared(f"{name}_period", 1.5 * d.numbers[times][-1]) if periodic else None
            return f"mj.Piecewise({times}, {values(3)}, period={period})"
        case "switch":
            condition = f"t < {_moments(d, f'{name}_switch', d.rng.uniform(0.1, 0.9))}"
        case _:
            period = d.rng.uniform(0.1, 0.5)
            width = _moments(d, f"{name}_width", period * d.size(0.02, 0.7))
            condition = f"t % {_moments(d, f'{name}_period', period)} < {width}"
    pair = values(2)
    return f"lambda t: jnp.where({condition}, {pair}[..., 0], {pair}[..., 1])"


def _moments(d: Draft, name: str, shares: Any) -> str:
    """Rising times, at those shares of the horizon. They fall on rounds, and often on the grid."""
    times = d.horizon * np.asarray(shares)
    if d.verb == "play" or ("dt" in d.numbers and d.rng.random() < 0.5):
        step = float(d.numbers.get("dt", 1.0))
        times = step * (np.ceil(times / step) + np.arange(times.size).reshape(times.shape))
    return d.shared(name, times, None if d.verb == "play" else np.minimum(times, 1))
