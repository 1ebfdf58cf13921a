"""The HJB residual of noisy Cournot competition, beside a plain `vmap` of the same autodiff."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import mirrorjax as mj
from benchmarks.workloads import Workload

HORIZON, EPS = 2.0, 0.1
INTERCEPT, UNIT_COSTS = np.array([10.0, 8]), np.array([[1.0, 2], [2, 1]])
MATRICES = np.array([[[2, 0.5], [0.5, 1]], [[1, -0.3], [-0.3, 1.5]]])
EQUILIBRIUM = (INTERCEPT + UNIT_COSTS[::-1] - 2 * UNIT_COSTS) / 3


def plain_residual(t: Array, scores: Array) -> Array:
    """Both firms' residuals at one state, without mirrorjax. Matrices are inverted beforehand."""

    def choice(x: Array) -> Array:
        return jnp.einsum("pij,pj->pi", np.linalg.inv(MATRICES), x)

    def value(t: Array, x: Array) -> Array:
        apart = choice(x) - EQUILIBRIUM
        return jnp.einsum("pi,pij,pj->p", apart, MATRICES, apart) / 2 + 2 * EPS * (HORIZON - t)

    def costs(own: Array, profile: Array) -> Array:
        return ((own + profile[::-1] + UNIT_COSTS - INTERCEPT) * own).sum(1)

    x, firms = scores.reshape(2, 2), jnp.eye(2)
    ageing, slopes = jax.jacrev(value, (0, 1))(t, x)
    strategy, aim = choice(x), EQUILIBRIUM + jnp.einsum("ppi->pi", slopes)
    control = -jax.grad(lambda own: costs(own, strategy).sum())(aim)
    others = jnp.einsum("pq,pqi,qi->p", 1 - firms, slopes, control)
    noise = EPS * jnp.einsum("pqiqj,qij->p", jax.hessian(value, 1)(t, x), MATRICES)
    return ageing + costs(strategy, strategy) - costs(aim, strategy) + others + noise


def hjb_residual(count: int = 1_000_000) -> Workload:
    """The exact residual is zero, so the error is its root mean square."""
    random = np.random.default_rng(0)
    times = jnp.asarray(random.uniform(0, HORIZON, count))
    scores = jnp.asarray(3 * random.normal(size=(count, 4)))
    mdg = mj.MirrorDifferentialGame(
        mj.games.cournot(INTERCEPT, UNIT_COSTS),
        mj.PerPlayer(*map(mj.Quadratic, MATRICES)),
        HORIZON,
        eps=EPS,
    )
    baseline = jax.jit(jax.vmap(plain_residual))
    return Workload(
        lambda: mdg.hjb_residual(times, scores),
        lambda: baseline(times, scores),
        lambda result: float(np.sqrt(np.mean(np.square(np.asarray(result, np.float64))))),
    )
