"""Draws a call: the text of each argument, and the numbers that the text names."""

from audit.call import Call
from audit.drawing import dynamics, games, learners
from audit.drawing.draft import FAMILY, Draft

__all__ = ["FAMILY", "draw"]


def draw(seed: int, index: int) -> Call:
    d = Draft(seed, index)
    games.game(d)
    learners.mirror(d)
    learners.start(d)
    getattr(dynamics, d.verb)(d)
    learners.regularization(d)
    records = learners.records(d)
    moved = d.form.permutation(list(d.directions))[: d.pick(1, 2)] if d.differentiated else []
    last = (d.batch or 1) - 1
    return Call(
        verb=d.verb,
        arguments=d.arguments,
        numbers=d.numbers,
        records=records,
        float64=d.float64,
        batch=d.batch,
        batched=d.batched,
        members=[int(d.rng.integers(last)), last] if last else [0],
        continued=d.numbers["times"].size > 1 and d.option(0.25),
        transformation=d.transformation,
        jitted=d.jitted,
        directions={str(name): d.directions[name] for name in moved},
    )
