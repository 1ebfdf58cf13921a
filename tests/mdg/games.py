"""Games and checks that several test modules share."""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import mirrorjax as mj
from tests.reference import case, cournot

KEY = jax.random.key(0)
COURNOT = case("cournot_flow")[0]
PAYOFFS = [[0.0, -1, 2], [2, 0, -1], [-1, 3, 0]]


@functools.cache
def cournot_mdg(horizon=2.0, eps=0.0):
    return mj.MirrorDifferentialGame(*cournot(COURNOT), horizon, eps=eps)


def _first(own, other):
    return jnp.sum(jnp.cosh(own - 1) + own * other / 2)


def _second(other, own):
    return jnp.sum(own**4 / 4 + own**2 / 2 + own * (1 - other / 2))


@functools.cache
def curved_mdg(eps=0.0):
    """A strongly monotone game whose costs are not quadratic."""
    game = mj.games.continuous([_first, _second], mj.Reals(2))
    return mj.MirrorDifferentialGame(game, mj.Euclidean(), 1.0, eps=eps)


def finite_mdg(mirror, eps=0.0):
    return mj.MirrorDifferentialGame(mj.games.zero_sum(PAYOFFS), mirror, 2.0, eps=eps)


class Deviation(eqx.Module):
    """`u = gain * mirror play + offset`. Its numbers are leaves, so new ones do not recompile."""

    mdg: mj.MirrorDifferentialGame
    gain: np.ndarray
    offset: np.ndarray

    def __init__(self, mdg, gain, offset):
        ones = np.ones(sum(mdg.game.sizes))
        self.mdg, self.gain, self.offset = mdg, ones * gain, ones * offset

    def __call__(self, t, scores):
        return self.gain * self.mdg.policy(t, scores) + self.offset


def assert_mean(samples, expected):
    """Within four standard errors."""
    error = np.std(samples, axis=0) / len(samples) ** 0.5
    assert np.all(np.abs(np.mean(samples, axis=0) - expected) < 4 * error)
