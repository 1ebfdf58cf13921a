"""What `kind = "..."` may name. The lists come from the packages' exports."""

import inspect
from collections.abc import Callable
from types import ModuleType, UnionType
from typing import Any

import diffrax

from mirrorjax import domains, dynamics, games, mirrors
from mirrorjax.batching import AbstractBatched
from mirrorjax.experiment._schema import is_expressible, parameters
from mirrorjax.experiment._toml import kind_name

Kinds = dict[str, Callable[..., Any]]


def kinds_of(argument: str) -> Kinds:
    """The constructors that can give the argument of this name. Numbers may be schedules."""
    module, base = _FAMILIES.get(argument, (dynamics, AbstractBatched))
    exports = {name: getattr(module, name) for name in module.__all__}
    return {
        kind_name(name): export
        for name, export in exports.items()
        if not name.startswith(("Abstract", "as_"))
        and _builds(export, base)
        and is_expressible(export)
        and "marker" not in parameters(export)  # such a class is built by a function
    }


def solvers() -> Kinds:
    """The solvers of diffrax that need no argument, by their names in lower case."""
    return {
        name.lower(): export
        for name, export in vars(diffrax).items()
        if _builds(export, diffrax.AbstractSolver)
        and not name.startswith("Abstract")
        and not issubclass(export, diffrax.AbstractWrappedSolver)
    }


def _builds(export: Any, base: type | UnionType) -> bool:
    if inspect.isfunction(export):
        export = inspect.signature(export).return_annotation
    return inspect.isclass(export) and issubclass(export, base)


_FAMILIES: dict[str, tuple[ModuleType, type | UnionType]] = {
    "game": (games, games.AbstractGame),
    "network": (games, games.RoadNetwork),
    "domains": (domains, domains.AbstractDomain),
    "mirror": (mirrors, mirrors.AbstractMirror),
    "noise": (dynamics.noise, object),
    "oracle": (dynamics.oracles, dynamics.oracles.AbstractOracle),
    "rule": (dynamics.rules, dynamics.rules.AbstractRule),
    "step_size": (dynamics, AbstractBatched | dynamics.AdaptiveStep),
    "start": (dynamics, dynamics.Scores),
}
