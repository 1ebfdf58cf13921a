"""Holding and calling users' pure functions.

A function may read variables from outside. It keeps the values that they had when it was given, and
is compiled again only if they, or it, have changed.
"""

import contextlib
import inspect
import types
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from mirrorjax._programs import Program, Signature

# While an object or a compiled program holds one, it may be worth using again.
_LATEST: weakref.WeakValueDictionary[Hashable, "_Held"] = weakref.WeakValueDictionary()


def as_function(fn: Any, name: str, *example: PyTree, params: PyTree = None) -> Callable[..., Any]:
    """Return `fn` as a pytree, so that the object holding it can cross `jit` and `vmap`.

    Given an `example` of its arguments, it is traced at once, and so cannot change any more.
    """
    if not callable(fn):
        raise ValueError(f"`{name}` must be a function, not {fn!r:.80}.")
    if isinstance(getattr(fn, "func", fn), _Held):
        return fn
    if inspect.ismethod(fn) and not jax.tree_util.all_leaves([fn.__self__]):
        fn = jax.tree_util.Partial(fn.__func__, fn.__self__)
    own = () if jax.tree_util.all_leaves([fn]) else (fn,)  # a pytree's numbers stay leaves
    held = _hold(jax.tree.structure(fn), _apply, name) if own else _hold(id(fn), fn, name)
    if example:
        with contextlib.suppress(Exception):  # a real fault shows again when it is used
            call(held.program_for, *own, *example, params=params)
    return jax.tree_util.Partial(held, fn) if own else held


def hold_functions(option: PyTree, name: str) -> PyTree:
    """`option` with its plain functions held, as they must be to key a compiled program."""

    def hold(leaf: Any) -> Any:
        return as_function(leaf, name) if callable(leaf) and not isinstance(leaf, type) else leaf

    return jax.tree.map(hold, option)


def has_functions(tree: PyTree) -> bool:
    """Whether `tree` has a user's function, which may hide tracers."""
    nodes = jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, _Held))
    return any(isinstance(node, _Held) for node in nodes)


def _hold(key: Hashable, fn: Callable[..., Any], name: str) -> "_Held":
    held = _LATEST.get(key)
    if held is None or not held.is_current():
        held = _LATEST[key] = _Held(fn, name)
    return held


def _apply(fn: Callable[..., Any], *args: Any) -> Any:
    return fn(*args)


@jax.tree_util.register_static
class _Held:
    """A function with no leaves, traced once for each kind of arguments."""

    def __init__(self, fn: Callable[..., Any], name: str) -> None:
        self._fn, self._name, self._variables = fn, name, _variables(fn)
        self._programs: dict[Signature, Program] = {}

    def is_current(self) -> bool:
        """Whether the function still does what it did."""
        if self._programs:
            return self._is_reproduced_by(self._fn)
        return not self._rebound()

    def program_for(self, *args: Any) -> Program:
        """What the function does with arguments like these."""
        signature = Signature.of(args)
        if signature not in self._programs:
            self._programs[signature] = self._trace(signature)
        return self._programs[signature]

    def __call__(self, *args: Any) -> Any:
        return self.program_for(*args)(*args)

    def __deepcopy__(self, _: Any) -> "_Held":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.is_current():
            raise ValueError(_changed(self._name))
        return _Held, (self._fn, self._name)

    def __repr__(self) -> str:
        return getattr(self._fn, "__name__", repr(self._fn))

    def _trace(self, signature: Signature) -> Program:
        fn = _with_variables(self._fn, self._variables) if self._rebound() else self._fn
        if not self._programs or self._is_reproduced_by(fn):
            return Program.trace(fn, signature)
        for known, program in self._programs.items():
            if known.shapes() == signature.shapes() and known.x64 == signature.x64:
                return program
        raise ValueError(_changed(self._name))

    def _is_reproduced_by(self, fn: Callable[..., Any]) -> bool:
        latest = next(reversed(self._programs.values()))
        try:
            return Program.trace(fn, latest.signature).equals(latest)
        except Exception:  # it no longer takes those arguments
            return False

    def _rebound(self) -> bool:
        now = _variables(self._fn)
        return any(now.get(name) is not value for name, value in self._variables.items())


def _changed(name: str) -> str:
    return (
        f"`{name}` reads something from outside that has changed since it was given. Give it "
        "again, or pass those numbers as `params`."
    )


def _variables(fn: Callable[..., Any]) -> dict[str, Any]:
    """The outer variables that `fn` itself names."""
    if not isinstance(fn, types.FunctionType):
        return {}
    found = {name: fn.__globals__[name] for name in fn.__code__.co_names if name in fn.__globals__}
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it has no value yet
            found[name] = cell.cell_contents
    return found


def _with_variables(fn: Any, variables: dict[str, Any]) -> Callable[..., Any]:
    """A copy of `fn` that reads these `variables`."""
    cells = tuple(
        types.CellType(variables[name]) if name in variables else cell
        for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True)
    )
    copy = types.FunctionType(fn.__code__, fn.__globals__ | variables, None, fn.__defaults__, cells)
    copy.__kwdefaults__ = fn.__kwdefaults__
    return copy


def call(fn: Callable[..., Any], *args: Any, params: PyTree) -> Any:
    """Call `fn`, from `as_function`, with `params` as its last argument if there are any."""
    return fn(*args) if params is None else fn(*args, params)


def expect_shape(result: Any, shape: tuple[int, ...], name: str) -> Array:
    """What the user's function `name` returned, as an array of `shape`."""
    array = jnp.asarray(result)
    if array.shape != shape and not (shape == () and array.size == 1):
        wanted = "one number" if shape == () else f"an array of shape {shape}"
        raise ValueError(f"`{name}` must return {wanted}, but returned shape {array.shape}.")
    return array.reshape(shape)
