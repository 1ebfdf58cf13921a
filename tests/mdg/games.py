"""Games and checks that several test modules share."""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import scipy.optimize

import mirrorjax as mj
from tests.reference import case, cournot

KEY = jax.random.key(0)
COURNOT = case("cournot_flow")[0]
PAYOFFS = [[0.0, -1, 2], [2, 0, -1], [-1, 3, 0]]


@functools.cache
def cournot_mdg(horizon=2.0, eps=0.0):
    equilibrium = case("cournot_equilibrium")[1].ybar
    return mj.MirrorDifferentialGame(*cournot(COURNOT), horizon, equilibrium, eps)


def _first(own, other):
    return jnp.sum(jnp.cosh(own - 1) + own * other / 2)


def _second(other, own):
    return jnp.sum(own**4 / 4 + own**2 / 2 + own * (1 - other / 2))


@functools.cache
def curved_mdg(eps=0.0):
    """A strongly monotone game whose costs are not quadratic."""
    game = mj.games.continuous([_first, _second], mj.Reals(2))

    def slopes(a, b):
        return np.sinh(a - 1) + b / 2, b**3 + b + 1 - a / 2

    equilibrium = scipy.optimize.fsolve(lambda y: slopes(*y), [0, 0]).repeat(2)
    return mj.MirrorDifferentialGame(game, mj.Euclidean(), 1.0, equilibrium, eps)


def finite_mdg(mirror, eps=0.0):
    # Each player leaves the other indifferent.
    weights = [np.linalg.solve(matrix, np.ones(3)) for matrix in (np.transpose(PAYOFFS), PAYOFFS)]
    equilibrium = np.hstack([own / own.sum() for own in weights])
    return mj.MirrorDifferentialGame(mj.games.zero_sum(PAYOFFS), mirror, 2.0, equilibrium, eps)


def gan_mdg():
    """A game whose costs are linear on `Reals`."""
    return mj.MirrorDifferentialGame(
        mj.games.gaussian_gan([1, -2]), mj.Euclidean(), 2, [1, -2, 0, 0]
    )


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
    samples = np.asarray(samples)
    error = np.std(samples, axis=0) / len(samples) ** 0.5
    assert np.all(np.abs(np.mean(samples, axis=0) - expected) < 4 * error)
