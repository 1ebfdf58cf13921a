"""A call as text. What the audit runs is the script that it prints."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import ndarray

from audit import reference

MEMBERS = 7  # a larger batch repeats this many, so that its script stays short

_IMPORTS = "import jax, jax.numpy as jnp, mirrorjax as mj\n"


@dataclass
class Call:
    verb: str  # "flow" or "play"
    arguments: dict[str, str]  # the text of each, and of the record "first", in terms of `numbers`
    numbers: dict[str, ndarray]  # in the call's precision; "times" is among them
    records: list[str]
    float64: bool
    batch: int | None
    batched: list[str]  # the numbers with a leading axis of members
    members: list[int]  # those that are checked
    continued: bool
    transformation: str | None
    jitted: bool
    directions: dict[str, ndarray]  # along which the numbers move in a derivative

    def __str__(self) -> str:
        words = [self.verb, f"float{64 if self.float64 else 32}", self.transformation]
        words += [self.jitted and "jit", self.batch and f"batch {self.batch}"]
        return ", ".join(dict.fromkeys(word for word in words if word))

    @property
    def times(self) -> ndarray:
        return np.atleast_1d(self.numbers["times"])

    def weights(self, size: int) -> ndarray:
        """A derivative is that of the first record at the last time, summed with these."""
        return np.cos(np.arange(size))

    def numbers_of(self, member: int) -> dict[str, ndarray]:
        numbers = self.numbers.items()
        return {k: v[member % MEMBERS] if k in self.batched else v for k, v in numbers}

    def script(self) -> str:
        switch = f'jax.config.update("jax_enable_x64", {self.float64})\n'
        show = f"print(slopes, [[run[name] for name in {self.records}] for run in runs])\n"
        return "\n".join([_IMPORTS, switch, self._definitions(), self._invocation() + show])

    def run(self) -> tuple[list[Any], dict[str, Any]]:
        """The package's runs, a second continuing the first, and its derivative in each mode."""
        namespace = dict(_defined(self._definitions()))
        exec(self._invocation(), namespace)
        return namespace["runs"], namespace["slopes"]

    def reference(self, member: int, ensemble: reference.Ensemble, chance: Any) -> Any:
        namespace: dict[str, Any] = {"mj": reference, "jnp": np}
        for name, value in self.numbers_of(member).items():
            namespace[name] = ensemble.spread(value.astype(float), self.directions.get(name, 0.0))
        texts = {k: v for k, v in self.arguments.items() if k not in ("key", "derivative")}
        arguments = {name: eval(text, namespace) for name, text in texts.items()}
        first = [arguments.pop(name) for name in ("game", "mirror", "start")]
        times = self.times.astype(float if self.verb == "flow" else int)
        with np.errstate(all="ignore"):
            return getattr(reference, self.verb)(*first, times, ensemble, chance, **arguments)

    def _definitions(self) -> str:
        """The part of the script that has no numbers."""
        options = dict(self.arguments, record=str(self.records))
        if first := options.pop("first", None):
            options["record"] = options["record"].replace("'first'", f"{{'first': {first}}}")
        game, mirror, start = (options.pop(name) for name in ("game", "mirror", "start"))
        key = f", key={options.pop('key')}" if "key" in options else ""
        times = "times[:2]" if self.continued else "times"
        lines = [
            f"def call({', '.join(self.numbers)}):",
            f"    game = {game}",
            f"    mirror = {mirror}",
            "    options = dict(",
            *(f"        {name}={text}," for name, text in options.items()),
            "    )",
            f"    run = mj.{self.verb}(game, mirror, {start}, {times}{key}, **options)",
            f"    return [run, mj.{self.verb}(game, mirror, run, times[2:], **options)]"
            if self.continued
            else "    return [run]",
            "",
        ]
        if self.transformation == "vmap":
            axes = tuple(0 if name in self.batched else None for name in self.numbers)
            lines.append(f"call = jax.vmap(call, {axes})")
        functions = {"call": "call"}
        if self.directions:
            last = f'runs[-1]["{self.records[0]}"]' + "[..., -1, :]" * self.numbers["times"].ndim
            lines += [
                "def loss(nudge, numbers, directions, members):",
                "    moved = {k: numbers[k] + nudge * directions[k] for k in directions}",
                "    runs = call(**numbers | moved)",
                f"    last = jnp.atleast_2d({last})[members]",
                "    return (last * jnp.cos(jnp.arange(last.shape[-1]))).sum(), runs",
                "",
            ]
            functions = {mode: f"jax.{mode}(loss, has_aux=True)" for mode in self._modes()}
        for name, text in functions.items():
            if self.jitted or name != text:
                lines.append(f"{name} = jax.jit({text})" if self.jitted else f"{name} = {text}")
        return "\n".join(lines) + "\n"

    def _invocation(self) -> str:
        def table(name: str, arrays: dict[str, ndarray], tiled: list[str]) -> list[str]:
            tiles = dict.fromkeys(tiled, f"[jnp.arange({self.batch}) % {MEMBERS}]")
            rows = [f"    {k}={_literal(v)}{tiles.get(k, '')}," for k, v in arrays.items()]
            return [f"{name} = dict(", *rows, ")"]

        lines = table("numbers", self.numbers, self.batched * ((self.batch or 1) > MEMBERS))
        lines += ["slopes = {}"]
        if not self.directions:
            lines.append("runs = call(*numbers.values())")
        else:
            lines += table("directions", self.directions, [])
            lines.append(f"members = {_literal(np.array(self.members))}")
            lines += [
                f'slopes["{mode}"], runs = {mode}(0.0, numbers, directions, members)'
                for mode in self._modes()
            ]
        return "\n".join(lines) + "\n"

    def _modes(self) -> list[str]:
        return ["jacfwd", "grad"] if self.transformation == "grad" else ["jacfwd"]


@lru_cache(maxsize=1)
def _defined(definitions: str) -> dict[str, Any]:
    namespace: dict[str, Any] = {}
    exec(_IMPORTS + definitions, namespace)
    return namespace


def _literal(array: ndarray) -> str:
    """With the fewest digits that give the same numbers."""
    if array.dtype.kind == "f":
        return f"jnp.array({array.astype(str).astype(float).tolist()}, float)"
    return f'jnp.array({array.tolist()}, "{array.dtype.name.replace("64", "32")}")'
