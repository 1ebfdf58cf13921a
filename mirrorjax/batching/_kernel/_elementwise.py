"""Operations on scalars, as C++ that does what XLA does. Its helpers are in `frame.cu`."""

from typing import Any

import numpy as np

from mirrorjax.batching._kernel._code import BOOL, Code, NoKernelError, Scalar, c_type, literal

_MATH = {
    name: name
    for name in """acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh erf erfc exp exp2 expm1
    floor fma lgamma log log1p log2 nextafter pow sin sinh sqrt tan tanh""".split()  # noqa: SIM905
} | {"abs": "fabs", "rem": "fmod", "fmuladd": "fma"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ANY_TYPE = {
    **{name: f"{{0}} {symbol} {{1}}" for name, symbol in _COMPARISONS.items()},
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "max": "maximum({0}, {1})",
    "min": "minimum({0}, {1})",
    "clamp": "minimum(maximum({1}, {0}), {2})",
    "sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : {0}",
}
_BY_KIND = {
    "b": {"not": "!{0}", "add": "{0} | {1}", "mul": "{0} & {1}"},
    "f": {
        "add": "{0} + {1}",
        "sub": "{0} - {1}",
        "mul": "{0} * {1}",
        "div": "{0} / {1}",
        "neg": "-{0}",
        "one_minus_square": "(1 - {0}) * (1 + {0})",
        "is_finite": "is_finite({0})",
        "rsqrt": "inverse_root({0})",
        "erf_inv": "inverse_erf({0})",
        "eq_to": "ordered({0}) == ordered({1})",
        "lt_to": "ordered({0}) < ordered({1})",
        "le_to": "ordered({0}) <= ordered({1})",
    },
    # Unsigned arithmetic wraps around, where signed overflow would be undefined.
    "i": {
        "add": "wrapping({0}) + wrapping({1})",
        "sub": "wrapping({0}) - wrapping({1})",
        "mul": "wrapping({0}) * wrapping({1})",
        "neg": "-wrapping({0})",
        "abs": "{0} < 0 ? -wrapping({0}) : wrapping({0})",
        "not": "~{0}",
        "div": "quotient({0}, {1})",
        "rem": "rest({0}, {1})",
        "shift_left": "shift_left({0}, {1})",
        "shift_right_logical": "shift_right_logical({0}, {1})",
        "shift_right_arithmetic": "shift_right_arithmetic({0}, {1})",
        "population_count": "count_ones({0})",
        "clz": "leading_zeros({0})",
        "eq_to": "{0} == {1}",
        "lt_to": "{0} < {1}",
        "le_to": "{0} <= {1}",
    },
}
_BY_KIND["u"] = _BY_KIND["i"]
_WITH_OWN_RULES = """add_any convert_element_type integer_pow logistic round select_n
    square""".split()  # noqa: SIM905

OPERATIONS = frozenset([*_MATH, *_ANY_TYPE, *_WITH_OWN_RULES]).union(*_BY_KIND.values())


def operate(code: Code, name: str, dtype: np.dtype, *xs: Scalar, **params: Any) -> Scalar:
    """One of the `OPERATIONS`, with a result of this `dtype`."""
    match name:
        case "convert_element_type":
            return convert(code, xs[0], dtype)
        case "select_n":
            tests = "".join(f"{{0}} == {i} ? {{{i + 1}}} : " for i in range(len(xs) - 2))
            template = "{0} ? {2} : {1}" if xs[0].dtype == BOOL else f"{tests}{{{len(xs) - 1}}}"
            return xs[1] if len({x.text for x in xs[1:]}) == 1 else code.let(dtype, template, *xs)
        case "add_any":
            return operate(code, "add", dtype, *xs)
        case "square":
            return _power(code, xs[0], 2)
        case "integer_pow":
            return _power(code, xs[0], params["y"])
        case "logistic":
            return code.let(dtype, f"1 / (1 + {_math('exp', dtype)}(-{{}}))", *xs)
        case "round":
            function = _math("rint" if params["rounding_method"] else "round", dtype)
            return code.let(dtype, f"{function}({{}})", *xs)
    if name in ("mul", "pow"):  # whose operands may have other types than the result
        xs = tuple(convert(code, x, dtype) for x in xs)
    kind = xs[0].dtype.kind
    if kind == "f" and name in _MATH:
        return code.let(dtype, f"{_math(_MATH[name], dtype)}({', '.join(['{}'] * len(xs))})", *xs)
    if (template := _BY_KIND[kind].get(name) or _ANY_TYPE.get(name)) is None:
        raise NoKernelError(f"the kernel has no rule for `{name}` of {xs[0].dtype}")
    return code.let(dtype, template, *xs)


def convert(code: Code, x: Scalar, dtype: np.dtype) -> Scalar:
    """`x` as a `dtype`."""
    if x.dtype == dtype:
        return x
    if x.dtype.kind == "f" and dtype.kind in "iu":
        return code.let(dtype, f"truncated<{c_type(dtype)}>({{}})", x)
    return code.let(dtype, f"{c_type(dtype)}({{}})", x)


def _math(function: str, dtype: np.dtype) -> str:
    return f"MATH({function}{'f' if dtype == np.float32 else ''})"


def _power(code: Code, x: Scalar, exponent: int) -> Scalar:
    one = literal(1, x.dtype)
    if exponent < 0:
        return operate(code, "div", x.dtype, one, _power(code, x, -exponent))
    if exponent < 2:
        return x if exponent else one
    even = _power(code, operate(code, "mul", x.dtype, x, x), exponent // 2)
    return operate(code, "mul", x.dtype, even, x) if exponent % 2 else even
