"""Each back end gives what plain `vmap` gives."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optimistix
import pytest
from jax import lax

from mirrorjax.batching import backend, isolated, leading, map_members, repeat
from tests.checks import close

pytestmark = [pytest.mark.optimized, pytest.mark.jax_version]

RNG = np.random.default_rng(0)
SHARED = RNG.normal(size=(6, 6))


@pytest.fixture(autouse=True, params=["lanes", "kernel"])
def each_backend(request):
    with backend(request.param):
        yield


@functools.cache
def plain_values(fn):
    x = RNG.normal(size=(301, 6))
    return x, jax.jit(jax.vmap(fn, (0, None)))(x, SHARED)


@functools.cache
def plain_gradients(fn):
    x = RNG.normal(size=(37, 6))
    # Not jitted: XLA can then lose part of the gradient of a maximum, as in `ties`.
    return x, jax.grad(lambda x, a: total(jax.vmap(fn, (0, None))(x, a)), (0, 1))(x, SHARED)


@jax.custom_vjp
def halved_gradient(x):
    return x


halved_gradient.defvjp(lambda x: (x, None), lambda _, cotangent: (cotangent / 2,))


def shapes(x, a):
    block = x.reshape(2, 3)
    parts = [
        block.T.ravel(),
        jnp.tile(x[::2], 2),
        jnp.pad(x[1:5], 1),
        x[::-1],
        jnp.roll(x, 2),
        a[0],
    ]
    return (
        jnp.stack(parts) + jnp.concatenate(jnp.unstack(block)),
        jnp.split(x, [1, 4]),
        lax.reshape(block, (6,), (1, 0)),
    )


def reductions(x, a):
    table = jnp.outer(x, x) + a
    short = x.sum(), x.prod(), table.max(0), table.min(1), table.reshape(2, 3, 6).sum((0, 2))
    return (
        short,
        table.sum(),
        jnp.cumsum(x),
        lax.cumsum(x, reverse=True),
        jnp.cumsum(table),
        (x > 0).all(),
        (x > 1).any(),
        jnp.argmax(x),
        jnp.sort(x),
    )


def products(x, a):
    table, long = jnp.outer(x, a[1]), jnp.tile(x, 3)
    longer = jnp.tile(x, 12) * jnp.linspace(0, 1, 72)
    paired = jnp.einsum("pij,pj->pi", a.reshape(2, 6, 3), x.reshape(2, 3))
    return (
        a @ x,
        x @ a,
        table @ a,
        a @ table,
        jnp.vdot(table, table),
        paired,
        jnp.tile(a, (2, 3)) @ long,
        jnp.tile(a, (2, 12)) @ longer,
        longer @ jnp.tile(a, (12, 1)),
        jnp.tile(table, (1, 12)) @ longer,
        longer @ jnp.tile(table, (12, 1)),
        jnp.einsum("ijk,kj->i", a.reshape(6, 2, 3), x.reshape(3, 2)),
    )


def indexing(x, a):
    i = jnp.argmin(x)
    return (
        a[i],
        x[i],
        x[np.array([4, 0, 4])],
        x.at[i].set(7.0),
        a.at[2].add(x),
        jnp.diag(x),
        jnp.clip(x, -0.5, x[0] ** 2),
    )


def branches(x, a):
    index = jnp.int32(jnp.abs(3 * x[0])) % 3
    by_member = lax.switch(index, [lambda: x, lambda: jnp.sin(a @ x), lambda: a[0]])
    return (
        by_member,
        lax.cond(a[0, 0] > 0, lambda: x, lambda: a[1]),
        lax.cond(x[0] > 99, lambda: jnp.exp(x), lambda: x),
    )


def scans(x, a):
    (_, count), rows = lax.scan(
        lambda c, row: ((jnp.tanh(c[0] + row * x), c[1] + 1), c[0]), (a[0], 0), a, reverse=True
    )
    return rows, count, lax.fori_loop(0, 3, lambda i, y: y * x[i], a[2])


def custom_rules(x, a):
    return (
        jax.nn.relu(x),
        jax.nn.softplus(x),
        jax.checkpoint(jnp.sin)(x),
        halved_gradient(x),
        lax.stop_gradient(x) * x,
    )


def linear_algebra(x, a):
    matrix = a @ a.T + jnp.diag(x**2 + 1)
    return jnp.linalg.solve(matrix, x), jnp.linalg.cholesky(matrix), jnp.linalg.det(a + x)


def ties(x, a):
    return (jnp.outer(x, x) + a).max(0), jnp.maximum(x * x[0] + a[0], x[1] * x + a[1])


def loop_under_own_vmap(x, a):
    grow = jax.vmap(lambda v: lax.while_loop(lambda v: jnp.abs(v).sum() < 9, lambda v: 2 * v, v))
    return grow(x.reshape(2, 3)), grow(a)


def whiles(x, a):
    doubled = lax.while_loop(
        lambda s: jnp.abs(s[0]).sum() < 50, lambda s: (2 * s[0], s[1] + 1), (x, 0)
    )
    return doubled, lax.while_loop(lambda s: s[1] < 3, lambda s: (a @ s[0], s[1] + 1), (x, 0))


def another_library(x, a):
    newton = optimistix.Newton(1e-12, 1e-12)
    return optimistix.root_find(lambda y, _: y**3 + y - x, newton, a[0], throw=False).value


def draws(x, a):
    key = jax.random.fold_in(jax.random.key(0), jnp.int32(1000 * x[0] ** 2))
    return jax.random.normal(key, (3,)), jax.random.categorical(jax.random.split(key)[1], x)


DIFFERENTIABLE = [
    shapes,
    reductions,
    ties,
    products,
    indexing,
    branches,
    scans,
    custom_rules,
    linear_algebra,
]


def total(tree):
    return sum(jnp.sin(leaf).sum() for leaf in jax.tree.leaves(tree) if leaf.dtype.kind == "f")


@pytest.mark.parametrize(
    "fn", [*DIFFERENTIABLE, whiles, loop_under_own_vmap, another_library, draws]
)
def test_values_match_vmap(fn):
    x, expected = plain_values(fn)
    jax.tree.map(
        lambda a, b: close(a, b, 1e-11), map_members(fn, x=leading(x, 1), a=SHARED), expected
    )


@pytest.mark.parametrize("fn", DIFFERENTIABLE)
def test_gradients_match_vmap(fn):
    x, expected = plain_gradients(fn)
    ours = jax.grad(lambda x, a: total(map_members(fn, x=leading(x, 1), a=a)), (0, 1))
    jax.tree.map(lambda a, b: close(a, b, 1e-9), jax.jit(ours)(x, SHARED), expected)


def product(x, a):
    return x * a


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((), ()),
        ((1,), ()),
        ((0,), ()),
        ((17,), (17,)),
        ((5, 1), (7,)),
        ((3, 1, 2), (1, 701, 2)),
        ((20_001,), ()),
    ],
)
@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_batch_axes_broadcast(first, second, wrap):
    x, a = RNG.normal(size=(*first, 2)), RNG.normal(size=(*second, 2))
    result = wrap(lambda x, a: map_members(product, x=leading(x, 1), a=leading(a, 1)))(x, a)
    assert result.shape == (x * a).shape
    close(result, x * a)


def test_a_broadcast_operand_sums_its_gradient():
    x, a = RNG.normal(size=(5, 1, 2)), RNG.normal(size=(7, 2))
    gradient = jax.grad(lambda x: map_members(product, x=leading(x, 1), a=leading(a, 1)).sum())(x)
    close(gradient, np.broadcast_to(a.sum(0), x.shape))


@backend("lanes")
def test_threads_with_batched_lapack_do_not_deadlock():
    def invert(x):
        return lax.fori_loop(0, 4, lambda _, m: jnp.linalg.inv(m), jnp.eye(24) * x)[0, 0]

    x = RNG.uniform(1, 2, 1024)
    close(map_members(invert, x=leading(x)), x)


def test_threads_keep_the_callers_precision(float32):
    x = np.ones((4096, 2), np.float32)
    with jax.enable_x64(True):
        result = map_members(product, x=leading(x.astype(float), 1), a=np.float64(1 + 1e-12))
    assert np.all(np.asarray(result) == 1 + 1e-12)


def test_a_bounded_loop_has_derivatives_of_every_order():
    def power(x, n):
        return repeat(
            lambda s: s[1] < n, lambda s: (isolated(lambda: s[0] * x), s[1] + 1), (1.0, 0), bound=9
        )[0]

    powers = np.array([0, 2, 5, 9])

    def summed(x):
        return map_members(power, x=x, n=leading(powers)).sum()

    close(jax.grad(summed)(2.0), (powers * 2.0 ** (powers - 1)).sum())
    second = (powers * (powers - 1) * 2.0 ** (powers - 2)).sum()
    close(jax.grad(jax.grad(summed))(2.0), second)
    close(jax.hessian(summed)(2.0), second)
    close(jax.grad(jax.jacfwd(summed))(2.0), second)


def test_an_ignored_nan_member_leaves_a_shared_gradient_alone():
    x = np.array([4.0, -1.0])

    def roots(a):
        return map_members(lambda x, a: jnp.sqrt(a * x), x=leading(x), a=a)

    close(jax.grad(lambda a: roots(a)[0])(1.0), 1.0)
    assert np.isnan(jax.grad(lambda a: roots(a).sum())(1.0))
