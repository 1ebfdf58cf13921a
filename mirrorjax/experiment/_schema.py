"""Checking a table of a config, with one clear line for what is wrong."""

import difflib
import inspect
import types
import typing
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

import pydantic

from mirrorjax.experiment._toml import Table, quote

Model = TypeVar("Model", bound=pydantic.BaseModel)

STRICT = pydantic.ConfigDict(extra="forbid", strict=True, frozen=True)


def suggest(word: Any, known: Iterable[str]) -> str:
    """The nearest of `known`, or else all of them."""
    known = list(known)
    if close := difflib.get_close_matches(str(word)[:100], known, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(known)}." if known else "Remove it."


def validate(model: type[Model], table: Table, where: str) -> Model:
    """`table` as a `model`. `where` is the table's dotted name, and empty at the top."""
    try:
        return model.model_validate(table)
    except pydantic.ValidationError as failure:
        # A mistyped key is also a missing one, and the typing is what needs the fix.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    key = str(error["loc"][0])
    name = f"{where}.{key}" if where else key
    if error["type"] == "extra_forbidden":
        raise ValueError(f"`{name}` is not a known key. {suggest(key, model.model_fields)}")
    if error["type"] == "missing":
        raise ValueError(f"`{name}` is missing.")
    reason = error["msg"].removeprefix("Input ").replace("valid dictionary", "table")
    reason = reason.replace("a valid boolean", "true or false").replace("a valid string", "text")
    raise ValueError(f"`{name}` {reason}, not {quote(error['input'])}.")


def check_arguments(
    function: Callable[..., Any], table: Table, where: str, supplied: Collection[str] = ()
) -> None:
    """Raise unless `table` holds arguments of `function`, apart from those `supplied` elsewhere."""
    fields: dict[str, Any] = {
        name: (_field_type(parameter), ... if _is_required(parameter) else None)
        for name, parameter in parameters(function).items()
        if name not in supplied and not needs_code(parameter)
    }
    validate(pydantic.create_model("Arguments", __config__=STRICT, **fields), table, where)


def parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters of a function or class, by name."""
    if isinstance(function, type):
        _, *listed = inspect.signature(function.__init__).parameters.values()
    else:
        listed = inspect.signature(function).parameters.values()
    return {each.name: each for each in listed if each.kind is not each.VAR_KEYWORD}


def is_expressible(function: Callable[..., Any]) -> bool:
    """Whether a config can give all that `function` requires."""
    return not any(needs_code(x) and _is_required(x) for x in parameters(function).values())


def needs_code(parameter: inspect.Parameter) -> bool:
    """Whether only a function, or a list of them, will do."""
    annotation = parameter.annotation
    choices = typing.get_args(annotation) or (annotation,)
    return typing.get_origin(annotation) is Callable or all(
        typing.get_origin(choice) is Callable for choice in choices
    )


def is_static(parameter: inspect.Parameter) -> bool:
    """Whether it takes counts, flags, names or one plain number, each a program of its own."""
    return _leaves(parameter.annotation) <= {int, bool, str, float, types.NoneType}


def takes_flag(parameter: inspect.Parameter) -> bool:
    """Whether it takes true or false."""
    return is_static(parameter) and float not in _leaves(parameter.annotation)


def takes_text(parameter: inspect.Parameter) -> bool:
    """Whether it takes a name, or lists of them."""
    return str in _leaves(parameter.annotation)


def _leaves(annotation: Any) -> set[Any]:
    parts = [part for part in typing.get_args(annotation) if part is not Ellipsis]
    if typing.get_origin(annotation) is Callable:
        return {Callable}
    if typing.get_origin(annotation) is typing.Literal:
        return set(map(type, parts))
    return set().union(*map(_leaves, parts)) if parts else {annotation}


def _is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty


def _field_type(parameter: inspect.Parameter) -> Any:
    if parameter.kind is parameter.VAR_POSITIONAL:
        return list
    # The API checks its own numbers, with better messages than a type could give.
    return parameter.annotation if parameter.annotation in (bool, int, str) else Any
