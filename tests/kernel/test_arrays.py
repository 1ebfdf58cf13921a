"""Each array operation agrees with XLA: written out for a small array, and as loops for a large."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.kernel.comparing import check_against_vmap

pytestmark = [pytest.mark.default_backend, pytest.mark.jax_version]

RNG = np.random.default_rng(0)
ROWS = pytest.mark.parametrize("rows", [4, 130])
FAR = np.array([0, 1, 3, 4, 129, 130, -1, -4, -5, -131, 2**31 - 1, -(2**31)], np.int32)


def tables(rows):
    """With ties, both zeros, infinities and NaN in some members."""
    members = len(FAR)
    x = RNG.normal(size=(members, rows, 3)).round(1)
    odd = RNG.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], x.shape)
    return np.where((RNG.random(x.shape) < 0.2) & (np.arange(members) % 2)[:, None, None], odd, x)


@ROWS
def test_rearranging(rows):
    def everything(x):
        return (
            x.T.reshape(2, -1),
            lax.reshape(x, (x.size,), (1, 0)),
            x[::-1, 1:],
            x[1::2, ::2],
            jnp.tile(x, (2, 2)),
            jnp.concatenate([x, x[:0], 2 * x[:1], x]),
            jnp.stack([x, -x], 1),
            jnp.unstack(x, axis=1),
            jnp.split(x, [1, 3]),
            lax.pad(x, 7.0, [(2, -1, 1), (-1, 3, 0)]),
            lax.pad(x[:0], x[0, 0], [(1, 1, 1), (0, 0, 0)]),
            x[:, None] + jnp.arange(2.0)[:, None] * np.linspace(0, 1, rows)[:, None, None],
        )

    check_against_vmap(everything, tables(rows))


@ROWS
def test_sums_and_order(rows):
    def everything(x):
        counts = (10 * x).astype(np.int32)
        return (
            [fn(x, axis) for fn in (jnp.sum, jnp.prod) for axis in (0, 1, None)],
            [fn(x, axis) for fn in (jnp.max, jnp.min) for axis in (0, 1)],
            [fn(x, axis) for fn in (jnp.argmax, jnp.argmin, jnp.all, jnp.any) for axis in (0, 1)],
            [fn(x, 0, reverse=True) for fn in (lax.cumsum, lax.cumprod, lax.cummax, lax.cummin)],
            (
                jnp.cumsum(x, 1),
                lax.cumlogsumexp(jnp.tanh(x)),
                x[:0].sum(0),
                x[:0].prod(),
                x[:0].all(),
            ),
            [(y[:0].max(initial=-9), y[:0].min(initial=9), y.min(0)) for y in (x, counts)],
            [fn(counts, (0,)) for fn in (lax.reduce_and, lax.reduce_or, lax.reduce_xor)],
            (x.T @ x, x @ x[0], jnp.einsum("ij,ij->j", x, x), counts.T @ counts, x[:0].T @ x[:0]),
            (jnp.sort(x, 0), jnp.argsort(x, 0), jnp.argsort(x[:, 0], descending=True)),
            lax.sort((counts[:, 0] // 9, x[:, 1], x[:, 2]), num_keys=2),
            lax.top_k(x.T, 2),
            jnp.searchsorted(jnp.sort(x[:, 0]), x[0]),
        )

    check_against_vmap(everything, tables(rows), atol=1e-12)


@ROWS
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_indices_out_of_range(rows, dtype):
    shared = RNG.normal(size=(rows, 9))

    def everything(x, i):
        several, doubled = jnp.stack([i, 1, 1, i // 2]), 2 * x
        raw = {"allow_negative_indices": False}
        return (
            [x.at[several].get(mode=mode) for mode in ("clip", "fill")],
            (
                doubled[i],
                doubled.ravel()[i],
                x[i, i],
                jnp.asarray(shared)[i],
                jnp.sin(shared)[i, i],
            ),
            (jnp.take_along_axis(x, several[:3][None], 0), (x > 0).at[i].get(mode="fill")),
            lax.dynamic_slice(doubled, (i, i), (2, 2), **raw),
            lax.dynamic_update_slice(x, x[:2, :2] + 1, (i, i), **raw),
            [x.at[i].set(5.0, mode=mode) for mode in ("clip", "drop")],
            [getattr(x.at[several, 1:], op)(x[0, 1:]) for op in ("add", "subtract", "multiply")],
            (x.at[several].max(0.5), x.at[several, several].min(-0.5), x.at[:, 1].set(x[:, 0])),
            jax.vmap(lambda row, j: row.at[j].add(row[j]))(x.T, several[:3]),
        )

    check_against_vmap(everything, tables(rows), FAR.astype(dtype) * (1 + (dtype == np.int64)))


@pytest.mark.parametrize("partitionable", [True, False])
def test_random_draws(partitionable):
    def everything(key):
        keys = jax.random.split(key, 3)
        chosen = keys[jax.random.randint(keys[0], (), 0, 3)]
        return (
            keys,
            jax.random.fold_in(jax.random.key(7), jax.random.bits(key, (), np.uint32)),
            jax.random.bits(chosen, (150,), np.uint32),
            jax.vmap(jax.random.uniform)(keys),
            jax.random.normal(key, (2,)),
            jax.random.permutation(key, 5),
        )

    with jax.threefry_partitionable(partitionable):
        check_against_vmap(everything, jax.random.split(jax.random.key(0), 9))


def test_factorisations():
    def everything(a, b):
        solves = [
            lax.linalg.triangular_solve(
                a, b if left else b.T, left_side=left, lower=lower, transpose_a=turned
            )
            for left in (True, False)
            for lower in (True, False)
            for turned in (True, False)
        ]
        lower = jnp.tril(jnp.linalg.cholesky(a + 2 * jnp.eye(3)))  # NaN for some
        return (
            solves,
            lower,
            jnp.linalg.solve(a[:0, :0], b[:0]),
            lax.linalg.lu(b),
            lax.linalg.lu(b.T),
            jnp.linalg.solve(a, b),
        )

    matrices = RNG.normal(size=(20, 3, 3)), RNG.normal(size=(20, 3, 2))
    check_against_vmap(everything, *matrices, rtol=1e-9)
