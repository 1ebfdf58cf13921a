"""Which values of a member's program differ between members, and so need lanes."""

import functools
from collections.abc import Callable, Sequence

from jax.extend.core import JaxprEqn, Literal

from mirrorjax.batching._jaxprs import ClosedJaxpr, called_jaxpr, split_scan, split_while

Flags = Sequence[bool]


def reduces_over_members(eqn: JaxprEqn) -> bool:
    """Whether `eqn` is one of equinox's `unvmap` reductions, which its loops need to be shared."""
    return eqn.primitive.name.startswith("unvmap")


def varying_outputs(closed: ClosedJaxpr, inputs: Flags) -> tuple[bool, ...]:
    """Which outputs vary, given which inputs do."""
    return _varying_outputs(closed.jaxpr, tuple(inputs))


@functools.lru_cache(maxsize=1024)
def _varying_outputs(jaxpr, inputs: tuple[bool, ...]) -> tuple[bool, ...]:  # noqa: ANN001
    varying = {var for var, flag in zip(jaxpr.invars, inputs, strict=True) if flag}

    def flags(atoms: Sequence) -> list[bool]:
        return [not isinstance(atom, Literal) and atom in varying for atom in atoms]

    for eqn in jaxpr.eqns:
        if any(given := flags(eqn.invars)):
            results = varying_results(eqn, given)
            varying.update(var for var, flag in zip(eqn.outvars, results, strict=True) if flag)
    return tuple(flags(jaxpr.outvars))


def varying_results(eqn: JaxprEqn, inputs: Flags) -> Flags:
    """Which results of one equation vary, given which of its inputs do."""
    if (called := called_jaxpr(eqn)) is not None:
        return varying_outputs(called, inputs)
    match eqn.primitive.name:
        case "scan":
            consts, carry, xs = split_scan(eqn, inputs)
            return _settle(lambda c: varying_outputs(eqn.params["jaxpr"], consts + c + xs), carry)
        case "while":
            test_consts, body_consts, carry = split_while(eqn, inputs)
            body = eqn.params["body_jaxpr"]
            carry = _settle(lambda c: varying_outputs(body, body_consts + c), carry)
            [stops_apart] = varying_outputs(eqn.params["cond_jaxpr"], test_consts + carry)
            return [flag or stops_apart for flag in carry]
        case "cond" if not inputs[0]:
            branches = [varying_outputs(branch, inputs[1:]) for branch in eqn.params["branches"]]
            return [any(flags) for flags in zip(*branches, strict=True)]
        case _:
            return [any(inputs) and not reduces_over_members(eqn)] * len(eqn.outvars)


def _settle(body: Callable[[list[bool]], Flags], carry: list[bool]) -> list[bool]:
    """The flags of a loop's outputs once those of its carry stop spreading."""
    while True:
        outputs = body(carry)
        spread = [before or after for before, after in zip(carry, outputs, strict=False)]
        if spread == carry:
            return [*carry, *outputs[len(carry) :]]
        carry = spread
