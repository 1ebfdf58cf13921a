"""Draws a call: the text of each argument, and the numbers that the text names.

The text comes from `form`, a generator that `FAMILY` consecutive draws share, so that they share a
compiled program. The numbers come from `rng`. No choice of text may depend on a number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from audit import reference
from audit.call import MEMBERS, Call

FAMILY = 5

_SYMMETRIC = ["mj.Simplex(2)", "mj.Simplex(3)", "mj.Simplex(3)", "mj.Simplex(4)"]
_SETS = ["mj.Reals({n})", "mj.Orthant({n})", "mj.Box({low}, {high})", "mj.Ball({n}, 1.5)"]
_MAPS = {  # the last of each reaches every interior point from unbounded scores
    reference.Simplex: ["Euclidean", "LogBarrier", "Tsallis", "Entropy", "Entropy", "Entropy"],
    reference.Box: ["Euclidean", "Euclidean", "LogBarrier", "Tsallis", "Entropy"],
    reference.Orthant: ["Euclidean", "Tsallis", "Entropy"],
    reference.Ball: ["Euclidean", "LogBarrier"],
    reference.Reals: ["Quadratic", "Euclidean", "Euclidean"],
}
_COSTS = [  # motion crosses each kink, and never slides along it
    "[lambda a, b, p: jnp.maximum(p[0] * a[0], (p[0] + p[1]) * a[0]),"
    " lambda a, b, p: p[2] * (jnp.maximum(b[0] - a[0], 0) ** 2 + b[0] ** 2) / 2]",
    "[lambda a, b, p: a[0] * (p[0] * b[0] + jnp.where(b[0] > 0.5, p[1], 0)),"
    " lambda a, b, p: -p[2] * a[0] * b[0]]",
]


def draw(seed: int, index: int) -> Call:
    return _Drawer(seed, index).call()


class _Drawer:
    def __init__(self, seed: int, index: int) -> None:
        self.form = np.random.default_rng([seed, index // FAMILY, 0])
        self.rng = np.random.default_rng([seed, index, 1])
        self.arguments: dict[str, str] = {}
        self.numbers: dict[str, ndarray] = {}
        self.batched: list[str] = []
        self.directions: dict[str, ndarray] = {}

        self.verb = self.pick("flow", "play")
        self.float64 = self.maybe(0.35)
        self.batch = self.pick(None, None, None, 1, 3, 530)
        self.transformation = self.pick(None, None, None, "jit", "vmap", "grad", "grad", "jacfwd")
        if self.transformation == "vmap":
            self.batch = self.batch or 3
        self.differentiated = self.transformation in ("grad", "jacfwd")
        self.jitted = self.transformation == "jit" or (self.transformation and self.maybe(0.5))
        # Concrete times shape a derivative's program, so the family then shares them.
        shared = self.differentiated and not self.jitted
        self.clock = self.form.spawn(1)[0] if shared else self.rng

        # The scales of payoffs and of scores. The rate or step size undoes them.
        self.paced, self.tempered = self.verb == "play" or self.maybe(0.7), self.maybe(0.3)
        self.scale = self.size(1e-4, 1e4) if self.paced and self.rng.random() < 0.5 else 1.0
        self.warmth = self.size(0.01, 100) if self.paced and self.tempered else 1.0
        self.longest, self.offset, self.sampled, self.noisy = 1000, 0.0, False, False

    def call(self) -> Call:
        family = self.pick(*2 * [self.symmetric, self.tables, self.affine], self.cournot, self.own)
        self.finite, self.kinked = family in (self.symmetric, self.tables), family == self.own
        self.sampled = self.verb == "play" and family == self.tables and self.maybe(0.5)
        self.noisy = not (self.sampled or self.kinked) and self.maybe(0.17)
        self.bandit = self.sampled and self.maybe(0.6)
        self.baseline = self.bandit and self.maybe(0.5)
        if self.rng.random() < 0.5 and (self.baseline or not self.bandit):
            self.offset = self.scale * self.size(1, 1e6) * self.rng.choice([-1, 1])
        self.arguments["game"] = family()
        self.mirror()
        self.start()
        self.flow() if self.verb == "flow" else self.play()
        self.regularization()
        if self.sampled or self.noisy:
            key = self.number("key", lambda rng: rng.integers(2**32, size=2, dtype=np.uint32), 1)
            self.arguments["key"] = f"jax.random.wrap_key_data({key})"
        records, names, last = self.records(), list(self.directions), (self.batch or 1) - 1
        moved = self.form.permutation(names)[: self.pick(1, 2)] if self.differentiated else []
        return Call(
            verb=self.verb,
            arguments=self.arguments,
            numbers=self.numbers,
            records=records,
            float64=self.float64,
            batch=self.batch,
            batched=self.batched,
            members=[int(self.rng.integers(last)), last] if last else [0],
            continued=self.numbers["times"].size > 1 and self.maybe(0.2),
            transformation=self.transformation,
            jitted=bool(self.jitted),
            directions={str(name): self.directions[name] for name in moved},
        )

    # Choices and numbers

    def pick(self, *choices: Any) -> Any:
        return choices[self.form.integers(len(choices))]

    def maybe(self, probability: float) -> bool:
        return self.form.random() < probability

    def size(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def rounded(self, value: Any) -> ndarray:
        value = np.asarray(value)
        return value.astype(np.float32) if value.dtype == float and not self.float64 else value

    def number(
        self,
        name: str,
        make: Callable[[Generator], Any],
        batches: float = 0.4,
        direction: Any = None,
    ) -> str:
        """Adds an input, which has a batch axis with probability `batches`. Returns its name.

        A derivative may be taken along `direction`; by default there is none.
        """
        if self.maybe(batches) and self.batch:
            self.batched.append(name)
            value = np.array([make(self.rng) for _ in range(min(self.batch, MEMBERS))])
        else:
            value = make(self.rng)
        self.numbers[name] = self.rounded(value)
        if direction is not None:
            self.directions[name] = self.rounded(direction)
        return name

    def positive(self, name: str, typical: float, shape: tuple = (), plain: bool = True) -> str:
        """Numbers near `typical`. Those that are not `plain` options batch only under `vmap`."""
        batches = 0.4 if plain or self.transformation == "vmap" else 0
        direction = typical * self.rng.uniform(0.2, 1, shape)
        return self.number(name, lambda r: typical * r.uniform(0.5, 1.5, shape), batches, direction)

    def array(self, name: str, make: Callable[[Generator], ndarray], shape: tuple) -> str:
        """Numbers of a game, at the payoffs' scale."""
        return self.number(name, make, direction=self.scale * self.rng.standard_normal(shape))

    # Games. Each has a rest point at `self.rest`, or for finite games may have.

    def place(self, domains: list[str]) -> str:
        self.shape = reference.games.Game([eval(text, {"mj": reference}) for text in domains])
        self.centre = 0.5 * self.rng.standard_normal(sum(self.shape.sizes))
        self.centre *= self.rng.integers(2) if isinstance(self.domain, reference.Reals) else 1
        self.rest = self.interior(self.centre)
        return f"[{', '.join(domains)}]"

    @property
    def domain(self) -> Any:
        return self.shape.domains[0]

    def interior(self, x: ndarray) -> ndarray:
        mirror = getattr(reference, _MAPS[type(self.domain)][-1])()
        return self.shape.each(lambda domain, own: mirror.choice(own, domain), x[None])[0]

    def symmetric(self) -> str:
        self.place([self.pick(*_SYMMETRIC)])
        n, kind = self.domain.n, self.rng.choice(["cycling", "cycling", "balanced", "any"])

        def payoffs(rng: Generator) -> ndarray:
            table, balance = rng.standard_normal((n, n)), np.eye(n) - self.rest
            if kind == "cycling":
                table = (table - table.T) @ balance.T
            return self.scale * (table if kind == "any" else balance @ table) + self.offset

        return f"mj.games.symmetric({self.array('payoffs', payoffs, (n, n))})"

    def tables(self) -> str:
        zero_sum = self.maybe(0.4)
        sizes = (
            self.pick((2, 2), (3, 3), (2, 3)) if zero_sum else self.pick((3, 2), (2, 4), (2, 3, 2))
        )
        self.place([f"mj.Simplex({n})" for n in sizes])
        rests, balanced = [self.rest[own] for own in self.shape.players], self.rng.random() < 0.6

        def payoffs(*players: int) -> Callable[[Generator], ndarray]:
            def make(rng: Generator) -> ndarray:
                table = rng.standard_normal(sizes)
                for player in players if balanced else ():
                    expected = table
                    for rival in set(range(len(sizes))) - {player}:
                        expected = np.average(expected, rival, rests[rival], keepdims=True)
                    table = table - expected
                return self.scale * table + self.offset

            return make

        if zero_sum:
            return f"mj.games.zero_sum({self.array('payoffs', payoffs(0, 1), sizes)})"
        names = [self.array(f"payoffs_{i}", payoffs(i), sizes) for i in range(len(sizes))]
        return f"mj.games.normal_form({', '.join(names)})"

    def affine(self) -> str:
        text, sizes = self.pick(*_SETS), self.pick((2,), (1, 1), (2, 2), (1, 2))
        bounds = [dict(n=n, low=[-1.0, 0.5][:n], high=[1.5, 2.0][:n]) for n in sizes]
        domains, n = self.place([text.format(**own) for own in bounds]), sum(sizes)
        damping, matrices = self.rng.choice([0, 0, 0.02, 0.5]), []

        def matrix(rng: Generator) -> ndarray:
            skew, root = rng.standard_normal((2, n, n))
            matrices.append(self.scale * ((skew - skew.T) / 2 + damping * root @ root.T))
            return matrices[-1]

        self.array("matrix", matrix, (n, n))
        self.array("offset", lambda rng: -matrices[rng.integers(len(matrices))] @ self.rest, (n,))
        return f"mj.games.affine(matrix, offset, {domains})"

    def cournot(self) -> str:
        firms, goods, nonnegative = self.pick(2, 3), self.pick(1, 2), self.maybe(0.6)
        self.place(firms * [f"mj.{'Orthant' if nonnegative else 'Reals'}({goods})"])
        slope = self.scale * (np.eye(goods) + self.rng.uniform(-0.3, 0.3, (goods, goods))) / 3
        outputs, intercept = self.rest.reshape(firms, goods), np.full(goods, 4 * self.scale)
        costs = intercept - slope @ outputs.sum(0) - outputs @ slope
        shock = self.scale * self.rng.choice([0, 0.5])
        self.array("intercept", lambda _: intercept, (goods,))
        self.array("unit_costs", lambda rng: rng.normal(costs, shock), (firms, goods))
        self.array("slope", lambda _: slope, (goods, goods))
        return f"mj.games.cournot(intercept, unit_costs, slope, nonnegative={nonnegative})"

    def own(self) -> str:
        domains, self.longest = self.place(2 * ["mj.Reals(1)"]), 20 if self.verb == "flow" else 300
        params = self.positive("params", self.scale, (3,), plain=False)
        return f"mj.games.continuous({self.pick(*_COSTS)}, {domains}, {params})"

    # What flow and play share

    def mirror(self) -> None:
        def one(name: str, n: int | None) -> tuple[str, bool]:
            kind = self.pick(*_MAPS[type(self.domain)])
            if kind == "Tsallis":
                steep = self.maybe(0.5)
                low = 0.2 if steep else 1.2
                q = self.number(f"q{name}", lambda rng: low + 0.7 * rng.random(), direction=1.0)
                return f"mj.Tsallis({q})", steep
            if kind == "Quadratic" and n:
                metric = self.number(f"metric{name}", lambda rng: np.eye(n) + rng.uniform(-0.3, 1))
                return f"mj.Quadratic({metric})", False
            kind = "Euclidean" if kind == "Quadratic" else kind
            return f"mj.{kind}()", kind != "Euclidean"

        sizes = self.shape.sizes
        if len(sizes) > 1 and self.maybe(0.2):
            texts, steep = zip(*(one(f"_{i}", n) for i, n in enumerate(sizes)), strict=True)
            self.arguments["mirror"], self.steep = f"mj.PerPlayer({', '.join(texts)})", all(steep)
        else:
            self.arguments["mirror"], self.steep = one("", sizes[0] * (len(set(sizes)) == 1))
        if self.verb == "flow" and not (self.steep or isinstance(self.domain, reference.Reals)):
            self.longest = 100  # each kink costs the reference dozens of steps

    def start(self) -> None:
        kind = self.pick("inside", "inside", "inside", "inside", "boundary", "scores", "none")
        n, self.on_boundary = len(self.rest), kind == "boundary"
        distance = self.size(1e-6, 1e-2) if self.rng.random() < 0.25 else 0.8
        direction = self.shape.each(
            lambda domain, v: v - v.mean() * self.finite, self.rng.normal(0, 0.2, (1, n))
        )[0]

        def inside(rng: Generator) -> ndarray:
            return self.interior(rng.normal(self.centre, distance))

        def boundary(rng: Generator) -> ndarray:
            far = rng.normal(self.rest, 1, (1, n))
            return self.shape.each(lambda domain, x: domain.project(x), far)[0]

        if kind == "none" and not self.batch:
            self.arguments["start"] = "None"
        elif kind == "scores":
            self.number(
                "scores", lambda r: self.warmth * r.normal(0, 0.4, n), 1, self.warmth * direction
            )
            self.arguments["start"] = "mj.Scores(scores)"
        elif self.on_boundary and not isinstance(self.domain, reference.Ball):
            self.arguments["start"] = self.number("start", boundary, 1)
        else:
            self.arguments["start"] = self.number("start", inside, 1, direction)

    def times(self, longest: float) -> None:
        self.horizon = longest ** min(1.0, self.clock.uniform(0.1, 1.15))
        times = self.horizon * np.append(np.sort(self.clock.uniform(0.1, 1, 3)) ** 2, 1)
        if self.verb == "play":
            times = np.ceil(times).astype(np.int32)
        if self.sampled:  # every round's actions are needed
            times = np.minimum(np.arange(longest + 1, dtype=np.int32), times[-1])
        self.numbers["times"] = self.rounded(
            times if self.sampled or self.maybe(0.75) else times[-1]
        )

    def schedule(
        self, name: str, typical: float, pauses: bool = False, shared: bool = False
    ) -> str:
        """A schedule near `typical`. If it `pauses`, it may be 0 for a while, or fall far."""
        kinds = ["number", "number", "number", "power"]
        kinds += [] if self.noisy and self.verb == "flow" else ["piecewise", "switch", "pulse"]
        kinds += [] if shared or len(self.shape.sizes) == 1 else ["per player"]
        kind, whole = self.pick(*kinds), self.verb == "play"

        def moments(label: str, shares: Any) -> str:
            times = self.horizon * np.asarray(shares)
            if whole or ("dt" in self.numbers and self.rng.random() < 0.5):
                step = 1.0 if whole else float(self.numbers["dt"])
                times = step * (np.ceil(times / step) + np.arange(times.size).reshape(times.shape))
            direction = None if whole else np.minimum(times, 1)
            return self.number(f"{name}_{label}", lambda _: times, 0, direction)

        def values(count: int) -> str:
            self.positive(f"{name}_values", typical, (count,), plain=False)
            if pauses and self.rng.random() < 0.4:
                self.numbers[f"{name}_values"][..., 1] = self.directions[f"{name}_values"][1] = 0
            return f"{name}_values"

        match kind:
            case "number":
                return self.positive(name, typical)
            case "power":
                power = self.positive(f"{name}_power", 0.5 if pauses else 0.1)
                return f"mj.PowerLaw({self.positive(name, typical)}, {power})"
            case "per player":
                players = range(len(self.shape.sizes))
                parts = [self.schedule(f"{name}_{i}", typical, pauses, True) for i in players]
                return f"mj.PerPlayer({', '.join(parts)})"
            case "piecewise":
                span = self.rng.uniform(0.15, 0.5) if (periodic := self.maybe(0.4)) else 1
                times = moments("times", span * self.rng.uniform([0.1, 0.5], [0.4, 0.8]))
                if periodic:
                    period = np.ceil(self.numbers[times][-1] * 4 + 1) / (1 if whole else 2)
                    times = f"{times}, period={self.number(f'{name}_period', lambda _: period, 0)}"
                return f"mj.Piecewise(values={values(3)}, times={times})"
            case "switch":
                condition = f"t < {moments('switch', self.rng.uniform(0.1, 0.9))}"
            case _:
                period = self.rng.uniform(0.1, 0.5)
                width = moments("width", period * self.size(0.02, 0.7))
                condition = f"t % {moments('period', period)} < {width}"
        pair = values(2)
        return f"lambda t: jnp.where({condition}, {pair}[..., 0], {pair}[..., 1])"

    def regularization(self) -> None:
        if self.tempered:
            self.arguments["temperature"] = self.schedule("temperature", 1.3 * self.warmth)
        if self.maybe(0.25):
            typical = self.size(0.01, 0.2) * self.scale / self.warmth
            self.arguments["discount"] = self.schedule("discount", typical, pauses=True)
            if not self.kinked and self.maybe(0.5):
                magnet = self.number("magnet", lambda r: self.interior(r.normal(self.centre, 0.5)))
                self.arguments["magnet"] = magnet

    def records(self) -> list[str]:
        """The first is the one that a derivative is taken of."""
        names = ["costs", "residual", "scores", "played"] + ["gap"] * self.domain.bounded
        if not (self.noisy and self.verb == "flow"):
            names += ["average"] + ["average_gap", "regret"] * self.domain.bounded
            names += ["best_gap"] * (self.domain.bounded and self.verb == "play")
        chosen = [str(name) for name in self.form.permutation(names)[: self.pick(0, 1, 2, 4)]]
        smooth = [name for name in chosen if name in ("costs", "played", "average")]
        first = self.pick("strategies", "strategies", *smooth)
        return list(dict.fromkeys([first, "strategies", *chosen, *["actions"] * self.sampled]))

    # Continuous time

    def flow(self) -> None:
        longest = self.longest
        if self.noisy or self.maybe(0.3):
            dt = 2.0 ** -self.clock.integers(3, 7) if self.noisy else self.clock.uniform(0.02, 0.2)
            self.arguments["dt"], longest = (
                self.number("dt", lambda _: dt, 0),
                min(longest, 1000 * dt),
            )
        self.times(longest)
        if self.noisy and self.maybe(0.6):
            self.numbers["times"] = self.rounded(np.ceil(self.numbers["times"] * 8) / 8)
        if self.paced:
            self.arguments["rate"] = self.schedule("rate", self.warmth / self.scale, pauses=True)
        if self.noisy:
            plain = self.arguments["mirror"] == "mj.Euclidean()"
            if plain and isinstance(self.domain, reference.Reals) and self.maybe(0.5):
                noise = f"Hessian({self.schedule('eps', self.size(1e-3, 0.1) * self.warmth)})"
            else:
                noise = f"Additive({self.schedule('sigma', self.size(0.01, 0.3) * self.warmth)})"
            self.arguments["noise"] = f"mj.noise.{noise}"

    # Discrete time

    def play(self) -> None:
        """Rules and turns that draw actions which no record shows cannot be replayed."""
        arguments, refused = self.arguments, self.maybe(0.08)
        rules = (
            ["Plain"] * 2
            + ["Optimistic"] * 2
            + ["Extragradient"]
            + ["Clairvoyant"] * (not self.kinked)
        )
        rule = ("Clairvoyant" if refused else "Plain") if self.sampled else self.pick(*rules)
        single = rule in ("Plain", "Optimistic")
        self.times(min(self.longest, 100 if rule == "Clairvoyant" else 1000))
        arguments["rule"] = f"mj.rules.{rule}()"
        if (
            len(self.shape.sizes) > 1
            and not self.sampled
            and (single or refused)
            and self.maybe(0.4)
        ):
            arguments["alternate"] = "True"
        if self.maybe(0.25):
            arguments["lazy"] = "False"

        oracle = self.oracle(refused)
        if single and self.maybe(0.15):
            oracle = f"mj.oracles.Delayed({oracle}, {self.pick(1, 3)})"
        arguments["oracle"] = oracle
        if self.sampled and self.differentiated:
            arguments["derivative"] = '"path"'

        exact = oracle == "mj.oracles.Exact()" and rule != "Clairvoyant" and not self.on_boundary
        if exact and "alternate" not in arguments and self.maybe(0.3):
            arguments["step_size"] = f"mj.AdaptiveStep({self.positive('reach', 0.5 * self.warmth)})"
        else:
            step = min(0.2, self.size(0.1, 2) / self.horizon**0.5) * (0.2 if self.bandit else 1)
            arguments["step_size"] = self.schedule("step", step * self.warmth / self.scale, True)

    def oracle(self, refused: bool) -> str:
        if self.bandit:
            options = []
            if not (self.steep or refused) or self.maybe(0.7):
                options.append(self.schedule("exploration", 0.2))
            if self.baseline:
                baseline = self.number("baseline", lambda r: r.normal(self.offset, self.scale))
                options.append(f"baseline={baseline}")
            return f"mj.oracles.Bandit({', '.join(options)})"
        if self.noisy:
            sigma = self.schedule("sigma", 0.3 * self.scale)
            return f"mj.oracles.Noisy({sigma}, {self.positive('bias', 0.05 * self.scale)})"
        return "mj.oracles.PureActions()" if self.sampled else "mj.oracles.Exact()"
