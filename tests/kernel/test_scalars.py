"""Each operation on scalars agrees with XLA, above all where C++ alone would not."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax import lax

from mirrorjax.batching._kernel import _elementwise
from tests.kernel.comparing import assert_same, check_against_vmap, on_the_kernel

pytestmark = [pytest.mark.default_backend, pytest.mark.jax_version]

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
ORDER = "eq ne lt le gt ge max min"
ONE_FLOAT = """abs acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erf_inv erfc exp exp2
    expm1 floor is_finite log log1p logistic neg rsqrt sign sin sinh sqrt square tan tanh"""
TWO_FLOATS = f"add sub mul div rem pow atan2 {ORDER}"
ONE_INTEGER = "neg population_count clz bitwise_not sign square"
TWO_INTEGERS = f"""add sub mul div rem shift_left shift_right_logical shift_right_arithmetic
    bitwise_and bitwise_or bitwise_xor {ORDER}"""


def pairs(values, dtype):
    return np.array(list(itertools.product(values, repeat=2)), dtype).T


def floats(dtype):
    sizes = [0.0, 1e-9, 0.3, 0.5, 0.999, 1, 1.5, 2.5, 7, 300.7, 2.0**31, 2.0**63, 1e30, np.inf]
    return pairs([np.nan, *sizes, *(-x for x in sizes)], dtype)


def integers(dtype):
    kind = np.iinfo(dtype)
    values = [0, 1, 2, 7, kind.bits - 1, kind.bits, kind.bits + 1, kind.max - 1, kind.max]
    return pairs([*values, *([-1, -2, -7, kind.min, kind.min + 1] if kind.min else [])], dtype)


def applied(names, *operands):
    return {name: getattr(lax, name)(*operands) for name in names.split()}


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_floats(dtype, rtol):
    def everything(x, y):
        return (
            applied(ONE_FLOAT, x)
            | applied(TWO_FLOATS, x, y)
            | {
                "powers": [lax.integer_pow(x, n) for n in (-3, -1, 0, 1, 2, 5)],
                "whole power": lax.pow(x, jnp.int32(3) + (y > 0)),
                "round": [lax.round(x, method) for method in lax.RoundingMethod],
                "zeros": [1 / lax.max(x, y), 1 / lax.min(x, y)],
                "clamp": lax.clamp(y, x, y + 1),
                "nextafter": lax.nextafter(jnp.where(x == 0, 1, x), y) - x,
                "convert": [x.astype(kind) for kind in (bool, np.float32, np.float64, *INTEGERS)],
                "bitcast": lax.bitcast_convert_type(x, f"i{x.dtype.itemsize}"),
                "select": lax.select_n((x > 0).astype(np.int32) + (y > 0), x, y, -x),
                "literals": jnp.where(y > 0, np.array([np.nan, -np.inf, 0.1, -0.0], dtype), x),
            }
        )

    check_against_vmap(everything, *floats(dtype), rtol=rtol, atol=np.finfo(dtype).tiny)


def test_the_log_of_gamma():
    x = np.unique(floats(np.float64))[1:]  # near its roots, XLA's own is too coarse to compare
    assert_same(on_the_kernel(lax.lgamma, x), scipy.special.gammaln(x))


def test_functions_that_jax_builds_from_others():
    names = """log2 log10 sinc arccos arcsin arctanh hypot logaddexp heaviside copysign fmax mod
        floor_divide nan_to_num signbit trunc reciprocal""".split()  # noqa: SIM905

    def everything(x, y):
        functions = {name: getattr(jnp, name) for name in names}
        two = {"hypot", "logaddexp", "heaviside", "copysign", "fmax", "mod", "floor_divide"}
        return {name: fn(x, y) if name in two else fn(x) for name, fn in functions.items()}

    check_against_vmap(
        everything, *pairs([-2.5, -0.3, 0, 0.7, 1, 9, np.inf, np.nan], float), atol=1e-15
    )


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint16, np.uint32, np.uint64])
def test_integers(dtype):
    def everything(x, y):
        return (
            applied(ONE_INTEGER, x)
            | applied(TWO_INTEGERS, x, y)
            | {
                "abs": jnp.abs(x),
                "power": lax.integer_pow(x, 3),
                "overflows": x + 1 > x,
                "convert": [x.astype(kind) for kind in (bool, np.float32, np.float64, *INTEGERS)],
                "literals": jnp.where(
                    y > 0, np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype), x
                ),
            }
        )

    check_against_vmap(everything, *integers(dtype))


def test_booleans():
    def everything(x, y):
        logic = applied(f"bitwise_and bitwise_or bitwise_xor {ORDER}", x, y)
        return logic, ~x, x * 2.5, jnp.where(x, y, True)

    check_against_vmap(everything, *pairs([False, True], bool))


def test_the_comparison_rejects_the_maximum_of_c(monkeypatch):
    monkeypatch.setitem(_elementwise._ANY_TYPE, "max", "MATH(fmax)({0}, {1})")
    x, y = floats(np.float64)
    with pytest.raises(AssertionError, match="nan location mismatch"):
        assert_same(on_the_kernel(lax.max, x, y), np.maximum(x, y))
