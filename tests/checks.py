"""Assertions and small games that several test files use."""

import jax
import numpy as np

import mirrorjax as mj
from mirrorjax.batching import _backends

RPS = np.array([[0.0, -1, 1], [1, 0, -1], [-1, 1, 0]])
RPS_START = np.array([0.5, 0.3, 0.2, 0.2, 0.35, 0.45])
PENNIES = np.array([[1.0, -1], [-1, 1]])


def close(actual, expected, atol=1e-12, rtol=0.0):
    """Unlike NumPy's check, this never takes NaN for a match."""
    np.testing.assert_allclose(actual, expected, atol=atol, rtol=rtol, equal_nan=False)


def central_difference(fn, point, direction=1.0, step=1e-5):
    return (fn(point + step * direction) - fn(point - step * direction)) / (2 * step)


def gradient(fn, argnums=0):
    """Under `jit`, the program for the value is never compiled."""
    return jax.jit(jax.grad(fn, argnums))


def check_derivatives(fn, point, atol=1e-6):
    """Both modes of differentiating the scalar `fn`, against a finite difference."""
    point = np.asarray(point, float)
    direction = np.random.default_rng(0).normal(size=point.shape)
    expected = central_difference(jax.jit(fn), point, direction)
    assert abs(expected) > 100 * atol, "the check could not tell a derivative from zero"
    close(jax.jit(lambda x, v: jax.jvp(fn, (x,), (v,))[1])(point, direction), expected, atol)
    close(np.vdot(gradient(fn)(point), direction), expected, atol)


def within_error(samples, expected, bias=0.0):
    """The sample mean lies within 4.5 standard errors, and the method's `bias`, of `expected`."""
    samples = np.asarray(samples)
    margin = 4.5 * samples.std(0) / np.sqrt(len(samples)) + bias
    assert np.all(np.abs(samples.mean(0) - expected) <= margin), (samples.mean(0), expected, margin)


def flows_compiled(call):
    """How many new programs the eager single runs in `call()` compile."""
    before = _backends._choose.cache_info().misses
    call()
    return _backends._choose.cache_info().misses - before


def decay(rate=1.0, target=0.0):
    """One player on the line with `F(y) = rate y - target`."""
    return mj.games.affine([[rate]], [-target], mj.Reals(1))


def centred(scores, sizes):
    """Scores less each player's mean, which on a simplex is all that they determine."""
    parts = np.split(np.asarray(scores), np.cumsum(sizes)[:-1], axis=-1)
    return np.concatenate([part - part.mean(-1, keepdims=True) for part in parts], axis=-1)
