"""Reading and building jaxprs. What differs between JAX versions is here."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import jax
from jax.core import ShapedArray, Tracer, eval_context, eval_jaxpr
from jax.extend import core
from jax.extend.core import (
    Jaxpr,
    JaxprEqn,
    Literal,
    get_opaque_trace_state,
    jaxprs_in_params,
)
from jax.interpreters import partial_eval
from jaxtyping import Array, PyTree

# In jax 0.12 this is another name for `Jaxpr`.
ClosedJaxpr: TypeAlias = core.ClosedJaxpr  # pyright: ignore[reportPrivateImportUsage]

LONG_LOOP = "mirrorjax_steps"
"""The name of the scope around a loop over the steps of a run."""

ELEMENTWISE = frozenset(
    """abs acos acosh add add_any and asin asinh atan atan2 atanh cbrt ceil clamp
    convert_element_type copy cos cosh div eq erf erf_inv erfc exp exp2 expm1 floor ge gt
    integer_pow is_finite le log log1p logistic lt max min mul name ne neg nextafter not or pow
    reduce_precision rem round rsqrt select_n shift_left shift_right_arithmetic shift_right_logical
    sign sin sinh sqrt square stop_gradient sub tan tanh xor""".split()  # noqa: SIM905
)

# Primitives that only call a jaxpr, with the parameter that holds it. Derivatives are taken before
# members are laid out, so custom derivative rules have done their work by then.
_CALLS = {
    "jit": "jaxpr",
    "remat2": "jaxpr",
    "closed_call": "call_jaxpr",
    "eval_jaxpr": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}


@functools.lru_cache(maxsize=256)
def expanded(program: ClosedJaxpr) -> ClosedJaxpr:
    """`program` in basic operations.

    From jax 0.11, `custom_root` and others are single equations.
    """
    return partial_eval.lower_jaxpr2(program) if program.is_high else program  # pyright: ignore[reportAttributeAccessIssue]


@functools.lru_cache(maxsize=4096)
def pruned(jaxpr: Jaxpr) -> Jaxpr:
    """`jaxpr` with the same inputs and outputs, less the equations that nothing needs."""
    return partial_eval.dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars), instantiate=True)[0]


def called_jaxpr(eqn: JaxprEqn) -> ClosedJaxpr | None:
    """The jaxpr that `eqn` merely calls, if it is such a call."""
    if eqn.primitive.name == "members" and not eqn.params["batch"]:
        return expanded(eqn.params["program"])
    if eqn.primitive.name not in _CALLS:
        return None
    jaxpr = eqn.params[_CALLS[eqn.primitive.name]]
    return jaxpr if isinstance(jaxpr, ClosedJaxpr) else ClosedJaxpr(jaxpr, ())


def shape_of(atom: Any) -> tuple[int, ...]:
    """The shape of a variable or literal, for one member."""
    return atom.aval.shape


def shaped(avals: Sequence[Any]) -> Sequence[ShapedArray]:
    """The types of a program's inputs or outputs, all of which are arrays."""
    return avals


def all_equations(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    """The needed equations of `jaxpr` and of every jaxpr inside it."""
    for eqn in pruned(jaxpr).eqns:
        yield eqn
        called = called_jaxpr(eqn)
        for inner in jaxprs_in_params(eqn.params) if called is None else [called.jaxpr]:
            yield from all_equations(inner)


def split_scan(eqn: JaxprEqn, inputs: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
    """A scan's inputs as constants, carry and sequences."""
    if "ft_in" in eqn.params:  # jax 0.11 and later
        consts, carry, xs = eqn.params["ft_in"].update(inputs).unpack()
        return list(consts), list(carry), list(xs)
    return _split(inputs, eqn.params["num_consts"], eqn.params["num_carry"])


def split_while(eqn: JaxprEqn, inputs: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
    """A while loop's inputs as the test's constants, the body's constants and the carry."""
    return _split(inputs, eqn.params["cond_nconsts"], eqn.params["body_nconsts"])


def counts_down(eqn: JaxprEqn) -> bool:
    """Whether a while loop takes 1 from its first carried value for as long as that is above 0."""

    def result_is(jaxpr: Jaxpr, first: int, name: str, constant: int) -> bool:
        return any(
            inner.primitive.name == name
            and inner.outvars[0] is jaxpr.outvars[0]
            and inner.invars[0] is jaxpr.invars[first]
            and isinstance(inner.invars[1], Literal)
            and inner.invars[1].val == constant
            for inner in jaxpr.eqns
        )

    test, body = (
        (eqn.params[f"{part}_jaxpr"].jaxpr, eqn.params[f"{part}_nconsts"])
        for part in ("cond", "body")
    )
    return result_is(*test, "gt", 0) and result_is(*body, "sub", 1)


def is_long_loop(eqn: JaxprEqn) -> bool:
    """Whether a while loop goes over the steps of a run."""
    return str(eqn.source_info.name_stack).rstrip(")").endswith(LONG_LOOP)


def _split(items: Sequence[Any], first: int, second: int) -> tuple[list[Any], list[Any], list[Any]]:
    return list(items[:first]), list(items[first : first + second]), list(items[first + second :])


def bind(eqn: JaxprEqn, *inputs: Any) -> Any:
    """Apply one equation to new inputs."""
    with eqn.ctx.manager:
        return eqn.primitive.bind(*inputs, **eqn.primitive.get_bind_params(eqn.params))


def traced_in_place_of(eqn: JaxprEqn, fn: Callable[..., Any]) -> ClosedJaxpr:
    """`fn` of the inputs of `eqn`, under the settings that `eqn` was traced with."""
    inputs, outputs = (shaped([x.aval for x in atoms]) for atoms in (eqn.invars, eqn.outvars))
    wide = any(str(x.dtype).endswith("64") for x in (*inputs, *outputs))
    with eqn.ctx.manager, jax.enable_x64(wide or jax.enable_x64.value):
        return expanded(jax.make_jaxpr(fn)(*inputs))


def is_portable(lowering: Any) -> bool:
    """Whether the context of a `lowering` makes a program that may run in another process."""
    module = lowering.module_context
    return module.lowering_parameters.for_export or len(module.platforms) > 1


def trace_needed(fn: Callable[..., Sequence[Array]], *avals: Any) -> ClosedJaxpr:
    """The jaxpr of `fn`, without what its outputs do not need."""
    closed = jax.make_jaxpr(fn)(*avals)
    keep = [False] * len(closed.consts) + [True] * len(avals)
    used = [True] * len(closed.out_avals)
    jaxpr, needed, _ = partial_eval.dce_jaxpr_consts(closed.jaxpr, used, instantiate=keep)
    return ClosedJaxpr(jaxpr, list(itertools.compress(closed.consts, needed)))


def hoist(fn: Callable[..., PyTree], *args: PyTree) -> tuple[Callable[..., PyTree], list[Array]]:
    """Split `fn` into the tracers it closes over and a function `pure(tracers, *args)`."""
    closed, shapes = jax.make_jaxpr(fn, return_shape=True)(*args)
    pure, tracers = open_closure(closed)
    structure = jax.tree.structure(shapes)
    return lambda held, *args: structure.unflatten(pure(*held, *jax.tree.leaves(args))), tracers


def open_closure(closed: ClosedJaxpr) -> tuple[Callable[..., list[Array]], list[Array]]:
    """The tracers among a jaxpr's constants, and the jaxpr as a function of them and its inputs."""
    jaxpr = closed.jaxpr
    tracers: list[Any] = [const for const in closed.consts if isinstance(const, Tracer)]
    known = [None if isinstance(const, Tracer) else const for const in closed.consts]

    def pure(*inputs: Array) -> list[Array]:
        rest = iter(inputs)
        consts = [next(rest) if const is None else const for const in known]
        return eval_jaxpr(jaxpr, consts, *rest)

    return pure, tracers


def is_eager() -> bool:
    """Whether the caller runs outside every JAX transformation."""
    current = get_opaque_trace_state()
    with eval_context():
        return current == get_opaque_trace_state()
