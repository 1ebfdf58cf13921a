"""Saving and loading a tuned learner.

An object is stored as the name of its class and the arguments that build it. Loading calls only
the package's own constructors, so a file runs no code, and its numbers are checked as a user's are.
"""

import dataclasses
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from mirrorjax import dynamics, mirrors
from mirrorjax.domains import PerPlayer
from mirrorjax.dynamics import AbstractSchedule
from mirrorjax.tuning._document import decode_array, encode_array, read_document, write_document
from mirrorjax.tuning._result import Tuned

_FORMAT = "mirrorjax tuned learner"
_STORABLE = mirrors.AbstractMirror | AbstractSchedule | dynamics.AdaptiveStep
_CLASSES: dict[str, type] = {
    name: export
    for name, export in (vars(mirrors) | vars(dynamics)).items()
    if inspect.isclass(export) and issubclass(export, _STORABLE)
}


def save(tuned: Tuned, path: str | os.PathLike[str]) -> None:
    """Write `tuned`, with its history and baseline, as JSON.

    It replaces an earlier tuned learner at `path`, and no other file. A function of yours, such as
    the `h` of a `Regularizer`, is stored by name only, and `load` asks for it.
    """
    if not isinstance(tuned, Tuned):
        raise ValueError(f"`tuned` must be the result of `mj.tune`, not {tuned!r:.80}.")
    write_document(Path(path), _FORMAT, _encode_tuned(tuned))


def load(path: str | os.PathLike[str], **functions: Callable[..., Any]) -> Tuned:
    """Read what `save` wrote. Give any `functions` that it names, as in `load(path, h=h)`."""
    stored = read_document(Path(path), _FORMAT)
    try:
        return _decode_tuned(stored, functions)
    except (ArithmeticError, AttributeError, KeyError, RecursionError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error!r:.200}.") from error
    except ValueError as error:
        raise ValueError(f"{path} cannot be loaded: {error}") from error


def _encode_tuned(tuned: Tuned) -> dict[str, Any]:
    return {
        "mirror": _encode(tuned.mirror, "mirror"),
        "options": {name: _encode(value, name) for name, value in tuned.options.items()},
        "loss": tuned.loss,
        "held_out_loss": tuned.held_out_loss,
        "history": {name: encode_array(column) for name, column in tuned.history.items()},
        "baseline": tuned.baseline and _encode_tuned(tuned.baseline),
    }


def _decode_tuned(stored: dict[str, Any], functions: dict[str, Any]) -> Tuned:
    mirror, held_out = _decode(stored["mirror"], functions), stored["held_out_loss"]
    maps = mirror if isinstance(mirror, PerPlayer) else [mirror]
    if not all(isinstance(each, mirrors.AbstractMirror) for each in maps):
        raise ValueError("it holds no mirror map.")
    return Tuned(
        mirror,
        {name: _decode(value, functions) for name, value in stored["options"].items()},
        float(stored["loss"]),
        None if held_out is None else float(held_out),
        {name: decode_array(column) for name, column in stored["history"].items()},
        None if stored["baseline"] is None else _decode_tuned(stored["baseline"], functions),
    )


def _encode(value: Any, name: str) -> Any:
    kind = type(value).__name__
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if eqx.is_array(value):
        return {"kind": "array"} | encode_array(value)
    if isinstance(value, PerPlayer) or type(value) in (list, tuple):
        return {"kind": kind, "items": [_encode(item, name) for item in value]}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"kind": "dict", "items": {key: _encode(x, name) for key, x in value.items()}}
    if isinstance(value, eqx.Module) and _CLASSES.get(kind) is type(value):
        fields = [field.name for field in dataclasses.fields(value) if field.name != "marker"]
        return {"kind": kind, "arguments": {x: _encode(getattr(value, x), x) for x in fields}}
    if isinstance(value, AbstractSchedule) and value.steady is not None:  # as in an AdaptiveStep
        return _encode(value.steady, name)
    if callable(value) and not any(map(eqx.is_array, jax.tree.leaves(value))):
        return {"kind": "function", "argument": name, "name": repr(value)}
    raise ValueError(
        f"`{name}` holds a {kind}, which cannot be stored without its code. Keep your numbers in "
        "dicts, lists and arrays, or save them with `equinox.tree_serialise_leaves`."
    )


def _decode(stored: Any, functions: dict[str, Any]) -> Any:
    if not isinstance(stored, dict):
        return stored
    kind = stored["kind"]
    if kind == "array":
        return jnp.asarray(decode_array(stored))
    if kind in ("PerPlayer", "list", "tuple"):
        items = [_decode(item, functions) for item in stored["items"]]
        return PerPlayer(*items) if kind == "PerPlayer" else items if kind == "list" else (*items,)
    if kind == "dict":
        return {key: _decode(item, functions) for key, item in stored["items"].items()}
    if kind == "function":
        return _function(stored, functions)
    if kind not in _CLASSES:
        raise ValueError(f"it holds a {kind!r:.80}, which this release does not know.")
    return _CLASSES[kind](**{k: _decode(x, functions) for k, x in stored["arguments"].items()})


def _function(stored: dict[str, Any], functions: dict[str, Any]) -> Any:
    """The function given under its own name, or else under that of its argument."""
    for name in (stored["name"], stored["argument"]):
        if name in functions:
            return functions[name]
    raise ValueError(
        f"files hold no code, so give the function {stored['name']!r:.80} that it was tuned "
        f"with, as in `load(path, {stored['argument']}=...)`."
    )
