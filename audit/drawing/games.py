"""Draws a game, and what kind of feedback it gives."""

from functools import partial

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from audit import reference
from audit.drawing.draft import Draft, Make
from audit.drawing.learners import interior

_SETS = ["mj.Reals({n})", "mj.Orthant({n})", "mj.Box({low}, {high})", "mj.Ball({n}, 1.5)"]
_COSTS = [  # motion crosses each kink, and never slides along it
    "[lambda a, b, p: jnp.maximum(p[0] * a[0], (p[0] + p[1]) * a[0]),"
    " lambda a, b, p: p[2] * (jnp.maximum(b[0] - a[0], 0) ** 2 + b[0] ** 2) / 2]",
    "[lambda a, b, p: a[0] * (p[0] * b[0] + jnp.where(b[0] > 0.5, p[1], 0)),"
    " lambda a, b, p: -p[2] * a[0] * b[0]]",
]


def game(d: Draft) -> None:
    kind = d.pick(_symmetric, _symmetric, _tables, _tables, _affine, _affine, _cournot, _own)
    d.finite, d.kinked = kind in (_symmetric, _tables), kind is _own
    d.sampled = d.verb == "play" and kind is _tables and d.maybe(0.6)
    d.bandit = d.sampled and d.maybe(0.6)
    d.baseline = d.bandit and d.maybe(0.5)
    if d.rng.random() < 0.5 and (d.baseline or not d.bandit):
        d.offset = d.scale * d.size(1, 1e6) * d.rng.choice([-1, 1])
    d.arguments["game"] = kind(d)
    d.free = isinstance(d.domain, reference.Reals) and not d.kinked
    d.noisy = not (d.sampled or d.kinked) and d.option(0.6 if d.free else 0.2)


def _symmetric(d: Draft) -> str:
    n, kind = d.pick(2, 3, 3, 4), d.rng.choice(["cycling", "cycling", "balanced", "any"])
    _place(d, [f"mj.Simplex({n})"])

    def payoffs(rng: Generator) -> ndarray:
        table, balance = rng.standard_normal((n, n)), np.eye(n) - d.rest
        if kind == "cycling":
            upper = np.triu(np.sign(table) + table / 2, 1)
            table = (upper - upper.T) @ balance.T
        return d.scale * (table if kind == "any" else balance @ table) + d.offset

    return f"mj.games.symmetric({_array(d, 'payoffs', payoffs, (n, n))})"


def _tables(d: Draft) -> str:
    zero_sum, balanced = d.maybe(0.4), d.rng.random() < 0.6
    sizes = d.pick((2, 2), (3, 3), (2, 3)) if zero_sum else d.pick((3, 2), (2, 4), (2, 3, 2))
    _place(d, [f"mj.Simplex({n})" for n in sizes])

    def payoffs(indifferent: list[int], rng: Generator) -> ndarray:
        table = rng.standard_normal(sizes)
        for player in indifferent if balanced else ():
            expected = table
            for rival, own in enumerate(d.layout.players):
                if rival != player:
                    expected = np.average(expected, rival, d.rest[own], keepdims=True)
            table = table - expected
        return d.scale * table + d.offset

    if zero_sum:
        return f"mj.games.zero_sum({_array(d, 'payoffs', partial(payoffs, [0, 1]), sizes)})"
    names = [_array(d, f"payoffs_{i}", partial(payoffs, [i]), sizes) for i in range(len(sizes))]
    return f"mj.games.normal_form({', '.join(names)})"


def _affine(d: Draft) -> str:
    text, sizes = d.pick(*_SETS), d.pick((2,), (1, 1), (2, 2), (1, 2))
    domains = _place(d, [text.format(n=n, low=[-1, 0.5][:n], high=[1.5, 2][:n]) for n in sizes])
    n, damping, made = sum(sizes), d.rng.choice([0, 0, 0.02, 0.5]), []

    def matrix(rng: Generator) -> ndarray:
        skew, root = rng.standard_normal((2, n, n))
        made.append(d.scale * ((skew - skew.T) / 2 + damping * root @ root.T))
        return made[-1]

    _array(d, "matrix", matrix, (n, n))
    _array(d, "offset", lambda rng: -made[rng.integers(len(made))] @ d.rest, (n,))
    return f"mj.games.affine(matrix, offset, {domains})"


def _cournot(d: Draft) -> str:
    firms, goods, nonnegative = d.pick(2, 3), d.pick(1, 2), d.maybe(0.6)
    _place(d, firms * [f"mj.{'Orthant' if nonnegative else 'Reals'}({goods})"])
    slope = d.scale * (np.eye(goods) + d.rng.uniform(-0.3, 0.3, (goods, goods))) / 3
    outputs, intercept = d.rest.reshape(firms, goods), np.full(goods, 4 * d.scale)
    costs, shock = intercept - slope @ outputs.sum(0) - outputs @ slope, d.rng.choice([0, 0.5])
    _array(d, "intercept", lambda _: intercept, (goods,))
    _array(d, "unit_costs", lambda rng: rng.normal(costs, shock * d.scale), (firms, goods))
    _array(d, "slope", lambda _: slope, (goods, goods))
    return f"mj.games.cournot(intercept, unit_costs, slope, nonnegative={nonnegative})"


def _own(d: Draft) -> str:
    domains, d.longest = _place(d, 2 * ["mj.Reals(1)"]), 20 if d.verb == "flow" else 300
    params = d.positive("params", d.scale, (3,), batchable=False)
    return f"mj.games.continuous({d.pick(*_COSTS)}, {domains}, {params})"


def _place(d: Draft, domains: list[str]) -> str:
    d.layout = reference.games.Game([eval(text, {"mj": reference}) for text in domains])
    d.domain, d.centre = d.layout.domains[0], d.rng.normal(0, 0.5, sum(d.layout.sizes))
    if isinstance(d.domain, reference.Reals) and d.rng.random() < 0.5:
        d.centre *= 0  # where small motions are not lost in rounding
    d.rest = interior(d, d.centre)
    return f"[{', '.join(domains)}]"


def _array(d: Draft, name: str, make: Make, shape: tuple) -> str:
    return d.number(name, make, direction=d.rng.normal(0, d.scale, shape))
