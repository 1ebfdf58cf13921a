"""A call while it is drawn.

Its text comes from `form`, a generator that `FAMILY` consecutive draws share, so that they share a
compiled program. Its numbers come from `rng`. No choice of text may depend on a number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from audit.call import MEMBERS
from audit.reference.domains import Domain
from audit.reference.games import Game

FAMILY = 5

Make = Callable[[Generator], Any]  # one member's numbers


class Draft:
    # What the game sets
    layout: Game  # only its players and domains
    domain: Domain  # the first player's; all are of one kind
    centre: ndarray  # the scores of `rest`
    rest: ndarray  # an interior profile, where the game often has a rest point
    offset = 0.0  # of a finite game's payoffs
    longest: float = 1000  # horizon
    finite = kinked = free = False  # `free` is smooth, and on `Reals`
    sampled = bandit = baseline = noisy = False
    # What the map, start and times set
    steep: bool
    on_boundary: bool
    horizon: float

    def __init__(self, seed: int, index: int) -> None:
        self.form = np.random.default_rng([seed, index // FAMILY, 0])
        self.rng = np.random.default_rng([seed, index, 1])
        self.arguments: dict[str, str] = {}
        self.numbers: dict[str, ndarray] = {}
        self.batched: list[str] = []
        self.directions: dict[str, ndarray] = {}

        self.verb, self.plain = self.pick("flow", "play"), self.maybe(0.3)
        self.float64 = self.option(0.45)
        self.batch = self.pick(1, 3, 3, 530, 530) if self.option(0.65) else None
        self.transformation = self.pick(None, None, None, "jit", "vmap", "grad", "grad", "jacfwd")
        if self.transformation == "vmap":
            self.batch = self.batch or 3
        self.differentiated = self.transformation in ("grad", "jacfwd")
        self.jitted = self.transformation == "jit" or bool(self.transformation and self.maybe(0.5))
        # Concrete times shape a derivative's program, so the family then shares them.
        shared = self.differentiated and not self.jitted
        self.clock = self.form.spawn(1)[0] if shared else self.rng

        # The scales of payoffs and of scores. The rate or step size undoes them.
        self.paced, self.tempered = self.verb == "play" or self.maybe(0.75), self.option(0.3)
        self.scale = self.size(1e-4, 1e4) if self.paced and self.rng.random() < 0.5 else 1.0
        self.warmth = self.size(0.01, 100) if self.paced and self.tempered else 1.0

    def pick(self, *choices: Any) -> Any:
        return choices[self.form.integers(len(choices))]

    def maybe(self, probability: float) -> bool:
        return self.form.random() < probability

    def option(self, probability: float) -> bool:
        """Whether to give an option. Plain calls, as people first write them, have few."""
        return self.maybe(probability / 4 if self.plain else probability)

    def size(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def number(self, name: str, make: Make, batches: float = 0.4, direction: Any = None) -> str:
        """Adds an input, which in a batch has an axis of members with probability `batches`.

        Given a `direction`, a derivative may be taken along it. Returns the name.
        """
        if self.maybe(batches) and self.batch:
            self.batched.append(name)
            value = [make(self.rng) for _ in range(min(self.batch, MEMBERS))]
        else:
            value = make(self.rng)
        self.numbers[name] = self._rounded(value)
        if direction is not None:
            self.directions[name] = self._rounded(direction)
        return name

    def shared(self, name: str, value: Any, direction: Any = None) -> str:
        return self.number(name, lambda _: value, 0, direction)

    def positive(self, name: str, typical: float, shape: tuple = (), batchable: bool = True) -> str:
        """Numbers near `typical`. Only `vmap` batches those that are not `batchable`."""
        batches = 0.4 if batchable or self.transformation == "vmap" else 0
        direction = typical * self.rng.uniform(0.2, 1, shape)
        return self.number(name, lambda r: typical * r.uniform(0.5, 1.5, shape), batches, direction)

    def _rounded(self, value: Any) -> ndarray:
        value = np.asarray(value)
        return value.astype(np.float32) if value.dtype == float and not self.float64 else value
