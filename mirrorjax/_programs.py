"""What a function computes, fixed as a traced program with the numbers that it closes over."""

import contextlib
import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer, eval_jaxpr
from jax.extend.core import (
    ClosedJaxpr,  # pyright: ignore[reportPrivateImportUsage]
    Jaxpr,
    Literal,
    jaxprs_in_params,
)
from jaxtyping import Array, PyTree

_PLAIN = (bool, int, float, str, enum.Enum, np.dtype, type(None))


class Signature(NamedTuple):
    """All of a function's arguments but the values of their arrays."""

    structure: Any
    leaves: tuple[Any, ...]
    x64: bool

    @classmethod
    def of(cls, arguments: PyTree) -> "Signature":
        """That of `arguments`, under the present setting of precision."""
        leaves, structure = jax.tree.flatten(arguments)
        types = [
            jax.ShapeDtypeStruct(x.shape, jax.typeof(x).dtype) if eqx.is_array(x) else x
            for x in leaves
        ]
        return cls(structure, tuple(types), jax.enable_x64.value)

    def shapes(self) -> tuple[Any, ...]:
        """All but the precision."""
        return self.structure, *(x.shape if _is_type(x) else x for x in self.leaves)


class Program(NamedTuple):
    """A function as it was when it was traced."""

    signature: Signature
    jaxpr: Jaxpr
    constants: list[Any]
    results: Any  # their structure
    derivative: ClosedJaxpr | None = (
        None  # if it has rules of its own, which may read other numbers
    )

    @classmethod
    def trace(cls, fn: Callable[..., PyTree], signature: Signature) -> "Program":
        """Read `fn` now, past any cache."""

        def flat(*arrays: Array) -> PyTree:
            rest = iter(arrays)
            leaves = [next(rest) if _is_type(x) else x for x in signature.leaves]
            return fn(*signature.structure.unflatten(leaves))

        # The user's own matrix products get full precision too.
        with jax.enable_x64(signature.x64), jax.default_matmul_precision("highest"):
            traced = jax.make_jaxpr(flat, return_shape=True)
            closed, shapes = traced(*filter(_is_type, signature.leaves))
        constants = [x.copy() if isinstance(x, np.ndarray) else x for x in closed.consts]
        program = cls(signature, closed.jaxpr, constants, jax.tree.structure(shapes))
        if _has_own_rules(closed.jaxpr):
            with contextlib.suppress(Exception), jax.enable_x64(signature.x64):  # it may have none
                return program._replace(derivative=program._pull_back())
        return program

    def __call__(self, *arguments: PyTree) -> PyTree:
        arrays = [
            x if x.dtype == kind.dtype else x.astype(kind.dtype)
            for x, kind in zip(jax.tree.leaves(arguments), self.signature.leaves, strict=True)
            if _is_type(kind)
        ]
        return self.results.unflatten(eval_jaxpr(self.jaxpr, self.constants, *arrays))

    def equals(self, other: "Program") -> bool:
        """Whether both do the same to the same numbers."""
        ours, theirs = list(self.constants), list(other.constants)
        return (
            self.results == other.results
            and _form((self.jaxpr, self.derivative), ours)
            == _form((other.jaxpr, other.derivative), theirs)
            and len(ours) == len(theirs)
            and all(map(_same_numbers, ours, theirs))
        )

    def _pull_back(self) -> ClosedJaxpr:
        def total(arrays: list[Array]) -> Array:
            results = eval_jaxpr(self.jaxpr, self.constants, *arrays)
            return jnp.asarray(sum(x.sum() for x in results if eqx.is_inexact_array(x)))

        return jax.make_jaxpr(eqx.filter_grad(total))(list(filter(_is_type, self.signature.leaves)))


def _has_own_rules(jaxpr: Jaxpr) -> bool:
    return any(
        "custom_" in eqn.primitive.name or any(map(_has_own_rules, jaxprs_in_params(eqn.params)))
        for eqn in jaxpr.eqns
    )


def _form(part: Any, numbers: list[Any]) -> Any:
    """A program or a parameter as nested tuples. Its arrays are added to `numbers`."""
    if isinstance(part, Jaxpr | ClosedJaxpr):
        numbers.extend(getattr(part, "consts", ()))
        return _equations(part.jaxpr if isinstance(part, ClosedJaxpr) else part, numbers)
    if isinstance(part, tuple | list):
        return tuple(_form(each, numbers) for each in part)
    if eqx.is_array(part):
        numbers.append(part)
    return part if isinstance(part, _PLAIN) else type(part)


def _equations(jaxpr: Jaxpr, numbers: list[Any]) -> tuple[Any, ...]:
    made = [*jaxpr.constvars, *jaxpr.invars, *(var for eqn in jaxpr.eqns for var in eqn.outvars)]
    names = {var: name for name, var in enumerate(made)}

    def read(atoms: Sequence[Any]) -> list[Any]:
        return [np.asarray(x.val).tobytes() if isinstance(x, Literal) else names[x] for x in atoms]

    steps = [
        (eqn.primitive, read(eqn.invars), _form(list(eqn.params.values()), numbers))
        for eqn in jaxpr.eqns
    ]
    return steps, read(jaxpr.outvars), [var.aval for var in made]


def _same_numbers(a: Any, b: Any) -> bool:
    if a is b or isinstance(a, Tracer) or isinstance(b, Tracer):
        return a is b
    if jnp.issubdtype(jax.typeof(a).dtype, jax.dtypes.prng_key):
        with jax.ensure_compile_time_eval():
            a, b = jax.random.key_data(a), jax.random.key_data(b)
    return np.array_equal(a, b, equal_nan=True)


def _is_type(leaf: Any) -> bool:
    return isinstance(leaf, jax.ShapeDtypeStruct)
