import jax
import numpy as np
import pytest
import scipy.stats

import mirrorjax as mj
from tests.checks import close
from tests.reference import case

DOMAINS = [
    mj.Simplex(1),
    mj.Simplex(5, 2.5),
    mj.Simplex(30),
    mj.Reals(3),
    mj.Orthant(3),
    mj.Box([-1, 0, 2], [1, 4, 3]),
    mj.Ball(3, 2),
]


def game_on(domain):
    return mj.games.variational(lambda y: y, domain)


def project(point, domain):
    return mj.Euclidean().choice(point, domain)


def test_simplex_projection_matches_reference():
    given, expected = case("simplex_projection")
    for point, projection in zip(given.x, expected.y, strict=True):
        close(project(point, mj.Simplex(len(point))), projection)


def test_projection_is_not_clipping():
    close(project([0.8, 0.6, -0.2], mj.Simplex(3)), [0.6, 0.4, 0])


def test_projection_of_large_float32_scores(float32):
    close(project([1.4e8, 1.6e8], mj.Simplex(2)), [0, 1], 0)
    close(project([3e30, 4e30], mj.Ball(2)), [0.6, 0.8], 1e-6)


@pytest.mark.parametrize("domain", DOMAINS, ids=lambda d: f"{type(d).__name__}{d.size}")
def test_projection_is_feasible_and_nearest(domain):
    points = np.random.default_rng(1).normal(size=(200, domain.size)) * 3
    others = np.asarray(game_on(domain).sample(jax.random.key(0), 200))
    nearest = np.asarray(project(points, domain))
    host = jax.tree.map(np.asarray, domain)
    assert host.contains(np, nearest).all()
    assert host.contains(np, others).all()
    assert np.einsum("pn,pqn->pq", points - nearest, others - nearest[:, None]).max() < 1e-12


@pytest.mark.parametrize(
    ("domain", "statistic", "law"),
    [
        (mj.Simplex(4, 2), lambda y: y[:, 0] / 2, scipy.stats.beta(1, 3)),
        (mj.Box([1, 0], [3, 1]), lambda y: y[:, 0], scipy.stats.uniform(1, 2)),
        (mj.Ball(3, 2), lambda y: np.linalg.norm(y / 2, axis=1) ** 3, scipy.stats.uniform()),
    ],
)
def test_samples_are_uniform(domain, statistic, law):
    samples = np.asarray(game_on(domain).sample(jax.random.key(0), 5000))
    assert scipy.stats.kstest(statistic(samples), law.cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: mj.Simplex(0), "`n` must be a positive whole"),
        (lambda: mj.Reals(2.5), "`n` must be a positive whole"),
        (lambda: mj.Simplex(2, -1), "`mass` must be positive"),
        (lambda: mj.Ball(2, np.nan), "`radius` must be positive"),
        (lambda: mj.Box(1, 0), "low < high"),
        (lambda: mj.Box(0, np.inf), "use Orthant or Reals"),
        (lambda: mj.Box([0, 0], [1, 1, 1]), "same shape"),
        (lambda: mj.Box("a", 1), "`low` must be a number"),
    ],
)
def test_bad_domains_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
