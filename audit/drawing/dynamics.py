"""Draws the times, and the arguments that only `flow` or only `play` takes."""

import numpy as np

from audit.drawing.draft import Draft
from audit.drawing.schedules import schedule

_RULES = ["Plain", "Plain", "Optimistic", "Optimistic", "Extragradient", "Clairvoyant"]


def flow(d: Draft) -> None:
    if d.noisy or d.option(0.4):
        # With noise the grid is exact in either precision, so that a time is on it or off it.
        dt = 2.0 ** -d.clock.integers(3, 7) if d.noisy else d.clock.uniform(0.02, 0.2)
        d.arguments["dt"], d.longest = d.shared("dt", dt), min(d.longest, 1000 * dt)
    _times(d, 1 / 8 if d.noisy and d.maybe(0.5) else None)
    if d.paced:
        d.arguments["rate"] = schedule(d, "rate", d.warmth / d.scale, pauses=True)
    if d.noisy:
        size = d.size(0.01, 0.3) * d.warmth
        if d.free and d.arguments["mirror"] == "mj.Euclidean()" and d.maybe(0.7):
            d.arguments["noise"] = f"mj.noise.Hessian({schedule(d, 'eps', size / 5)})"
        else:
            d.arguments["noise"] = f"mj.noise.Additive({schedule(d, 'sigma', size)})"
        _key(d)


def play(d: Draft) -> None:
    """Where actions are drawn, a round has one query, since the records show no others."""
    careless = d.maybe(0.08)  # about what the manual refuses
    probing = d.noisy and d.free and d.maybe(0.5)
    if d.sampled or probing:
        rule = "Clairvoyant" if careless and d.sampled else "Plain"
    else:
        rule = d.pick(*(_RULES[:-1] if d.kinked else _RULES))
    d.arguments["rule"], one_query = f"mj.rules.{rule}()", rule in ("Plain", "Optimistic")
    d.longest = min(d.longest, 100 if rule == "Clairvoyant" else 1000)
    _times(d, 1)

    turns = len(d.layout.sizes) > 1 and not (d.sampled or probing)
    if alternate := turns and (one_query or careless) and d.maybe(0.4):
        d.arguments["alternate"] = "True"
    if d.option(0.3):
        d.arguments["lazy"] = "False"
    oracle = f"OnePoint({schedule(d, 'radius', 0.7)})" if probing else _oracle(d, careless)
    if one_query and d.option(0.2):
        oracle = f"Delayed(mj.oracles.{oracle}, {d.pick(1, 3)})"
    d.arguments["oracle"] = f"mj.oracles.{oracle}"
    if d.sampled or d.noisy:
        _key(d)
    if d.sampled and d.differentiated:
        d.arguments["derivative"] = '"path"'

    # The manual does not say what the surprise is in the other cases.
    adaptable = oracle == "Exact()" and rule != "Clairvoyant" and not (d.on_boundary or alternate)
    if adaptable and d.maybe(0.3):
        d.arguments["step_size"] = f"mj.AdaptiveStep({d.positive('reach', d.warmth / 2)})"
    else:
        step = min(0.2, d.size(0.1, 2) / d.horizon**0.5) / (5 if d.bandit or probing else 1)
        d.arguments["step_size"] = schedule(d, "step", step * d.warmth / d.scale, pauses=True)


def _oracle(d: Draft, careless: bool) -> str:
    if d.bandit:
        options = []
        if not (d.steep or careless) or d.maybe(0.7):
            options.append(schedule(d, "exploration", 0.2))
        if d.baseline:
            options.append(
                "baseline=" + d.number("baseline", lambda r: r.normal(d.offset, d.scale))
            )
        return f"Bandit({', '.join(options)})"
    if d.noisy:
        return f"Noisy({schedule(d, 'sigma', 0.3 * d.scale)}, {d.positive('bias', d.scale / 20)})"
    return "PureActions()" if d.sampled else "Exact()"


def _times(d: Draft, grid: float | None) -> None:
    d.horizon = d.longest ** min(1.0, d.clock.uniform(0.5 if d.plain else 0.1, 1.15))
    times = d.horizon * np.append(np.sort(d.clock.uniform(0.1, 1, 3)) ** 2, 1)
    times = times if grid is None else np.ceil(times / grid) * grid
    if d.sampled:  # every round's actions are needed, in a shape that the family shares
        times = np.minimum(np.arange(d.longest + 1), times[-1])
    elif d.maybe(0.6 if d.plain else 0.2):
        times = times[-1]
    d.shared("times", times.astype(np.int32) if d.verb == "play" else times)


def _key(d: Draft) -> None:
    key = d.number("key", lambda rng: rng.integers(2**32, size=2, dtype=np.uint32), 1)
    d.arguments["key"] = f"jax.random.wrap_key_data({key})"
