"""Games that several test modules share."""

import functools

import jax
import jax.numpy as jnp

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
