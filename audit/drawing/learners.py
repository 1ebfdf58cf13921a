"""Draws the arguments that `flow` and `play` share."""

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from audit import reference
from audit.drawing.draft import Draft
from audit.drawing.schedules import schedule

_MAPS = {  # the last of each takes any score into the interior
    reference.Simplex: ["Euclidean", "LogBarrier", "Tsallis", "Entropy", "Entropy", "Entropy"],
    reference.Box: ["Euclidean", "Euclidean", "LogBarrier", "Tsallis", "Entropy"],
    reference.Orthant: ["Euclidean", "Tsallis", "Entropy"],
    reference.Ball: ["Euclidean", "LogBarrier"],
    reference.Reals: ["Quadratic", "Euclidean", "Euclidean"],
}


def interior(d: Draft, x: ndarray) -> ndarray:
    inward = getattr(reference, _MAPS[type(d.domain)][-1])()
    return d.layout.each(lambda domain, own: inward.choice(own, domain), x[None])[0]


def mirror(d: Draft) -> None:
    sizes = d.layout.sizes
    if len(sizes) > 1 and d.option(0.25):
        texts, steep = zip(*(_map(d, f"_{i}", [n]) for i, n in enumerate(sizes)), strict=True)
        d.arguments["mirror"], d.steep = f"mj.PerPlayer({', '.join(texts)})", all(steep)
    else:
        d.arguments["mirror"], d.steep = _map(d, "", sizes)
    if d.verb == "flow" and not (d.steep or isinstance(d.domain, reference.Reals)):
        d.longest = 100  # each kink costs the reference dozens of steps


def _map(d: Draft, suffix: str, sizes: list[int]) -> tuple[str, bool]:
    """A map for players of those sizes, and whether it is steep."""
    match d.pick(*_MAPS[type(d.domain)]):
        case "Tsallis":
            low = d.pick(0.2, 1.2)
            q = d.number(f"q{suffix}", lambda rng: rng.uniform(low, low + 0.7), direction=1.0)
            return f"mj.Tsallis({q})", low < 1
        case "Quadratic" if len(set(sizes)) == 1:
            matrix = d.number(f"metric{suffix}", lambda r: np.eye(sizes[0]) + r.uniform(-0.3, 1))
            return f"mj.Quadratic({matrix})", False
        case "Quadratic" | "Euclidean":
            return "mj.Euclidean()", False
        case steep:
            return f"mj.{steep}()", True


def start(d: Draft) -> None:
    kind = d.pick("inside", "inside", "inside", "inside", "boundary", "scores", "none")
    n, d.on_boundary = len(d.rest), kind == "boundary" and not isinstance(d.domain, reference.Ball)
    distance = d.size(1e-6, 1e-2) if d.rng.random() < 0.25 else 0.8
    direction = d.layout.each(lambda _, v: v - v.mean() * d.finite, d.rng.normal(0, 0.2, (1, n)))[0]

    def boundary(rng: Generator) -> ndarray:
        far = rng.normal(d.rest, 0.5 if d.finite else 1, (1, n))
        return d.layout.each(lambda domain, x: domain.project(x), far)[0]

    if kind == "none" and not d.batch:  # otherwise the start gives the batch its size
        text = "None"
    elif kind == "scores":
        scores = d.number("scores", lambda r: r.normal(0, d.warmth / 3, n), 1, d.warmth * direction)
        text = f"mj.Scores({scores})"
    elif d.on_boundary:
        text = d.number("start", boundary, 1)
    else:
        text = d.number("start", lambda r: interior(d, r.normal(d.centre, distance)), 1, direction)
    d.arguments["start"] = text


def regularization(d: Draft) -> None:
    if d.tempered:
        d.arguments["temperature"] = schedule(d, "temperature", 1.3 * d.warmth)
    if d.option(0.3):
        typical = d.size(0.01, 0.2) * d.scale / d.warmth
        d.arguments["discount"] = schedule(d, "discount", typical, pauses=True)
        if not d.kinked and d.maybe(0.5):
            d.arguments["magnet"] = d.number(
                "magnet", lambda r: interior(d, r.normal(d.centre, 0.5))
            )


def records(d: Draft) -> list[str]:
    """The first is the one that a derivative is taken of."""
    bounded = d.domain.bounded
    names = ["costs", "residual", "scores", "played"] + ["gap"] * bounded
    if "noise" not in d.arguments:
        names += ["average"] + ["average_gap", "regret"] * bounded
        names += ["best_gap"] * (bounded and d.verb == "play")
    chosen = [str(name) for name in d.form.permutation(names)[: d.pick(0, 1, 2, 4)]]
    smooth = [name for name in chosen if name in ("costs", "played", "average")]
    if "dt" not in d.arguments and d.option(0.2):
        level = d.shared("level", d.rng.normal(d.rest[0], 0.1))
        d.arguments["first"] = f"mj.FirstTime(lambda state: state.strategy[0] > {level})"
        chosen.append("first")
    differentiated = d.pick("strategies", "strategies", *smooth)
    return list(dict.fromkeys([differentiated, "strategies", *chosen, *["actions"] * d.sampled]))
