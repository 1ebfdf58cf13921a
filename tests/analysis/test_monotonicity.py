import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mirrorjax as mj
from mirrorjax._degree import degree
from mirrorjax.analysis import monotonicity
from tests.reference import case, cournot


def assert_counterexample(game, result):
    y, z = result.counterexample
    assert not result.monotone
    assert jnp.vdot(game.pseudogradient(y) - game.pseudogradient(z), y - z) < 0


def test_reference_moduli():
    given, expected = case("strong_monotonicity")
    game, mirror = cournot(given.cournot)
    skewed = mj.games.affine(given.nonsymmetric.G, [0, 0], mj.Reals(2))
    results = [
        monotonicity(game, mirror),
        monotonicity(game, mj.Euclidean()),
        monotonicity(skewed, mj.Quadratic(given.nonsymmetric.A)),
    ]
    moduli = [expected.cournot, expected.cournot_identity_maps, expected.nonsymmetric]
    assert_allclose([float(result) for result in results], moduli, rtol=1e-13)
    assert all(result.exact and result.counterexample is None for result in results)


def test_only_directions_along_the_simplex_count():
    # The matrix is indefinite, but is twice the identity along the simplex.
    game = mj.games.symmetric(5 - 2 * np.eye(3))
    assert str(monotonicity(game, mj.Euclidean())) == "monotone, mu = 4 (exact)"
    assert str(monotonicity(game, mj.Entropy())) == "monotone, mu = 0 (exact)"
    # Tsallis 2 is Euclidean in disguise, which only a search sees.
    searched = monotonicity(game, mj.Tsallis(2))
    assert not searched.exact
    assert_allclose(searched.mu, 4, rtol=1e-6)


def test_finite_games_in_a_batch():
    payoffs = np.array([[2.0, 0], [0, 1]])
    games = mj.games.normal_form(payoffs, np.stack([3 - payoffs, payoffs]))
    result = monotonicity(games, mj.Entropy())
    assert result.monotone.tolist() == result.exact.tolist() == [True, False]
    assert result.mu[0] == 0
    assert np.isnan(result.counterexample[0]).all()
    assert_counterexample(games[1], jax.tree.map(lambda x: x[1], result))


def test_a_search_says_so_and_finds_a_narrow_failure():
    def operator(y, dip):
        # The slope is at least 1, but along one direction in twelve it falls to 1 - dip near 0.
        return y + y**3 / 1000 - dip * jnp.tanh(y.mean())

    def search(dip):
        game = mj.games.variational(operator, mj.Reals(12), dip)
        return game, monotonicity(game, mj.Euclidean(), jax.random.key(0))

    result = search(0.5)[1]
    assert not result.exact
    assert "by search" in str(result)
    assert result.counterexample is None
    assert 1 <= result.mu < 1.001
    assert_counterexample(*search(1.05))


def test_a_stiff_direction_does_not_hide_a_failure(float32):
    games = mj.games.affine([np.diag([1e6, -1]), np.diag([1e6, 1])], [0, 0], mj.Reals(2))
    result = monotonicity(games, mj.Euclidean())
    assert result.monotone.tolist() == [False, True]
    assert_allclose(result.mu, [-2, 2], rtol=1e-6)


def test_derivative():
    def modulus(slope):
        return monotonicity(
            mj.games.affine(slope * jnp.eye(2), [0, 0], mj.Reals(2)), mj.Euclidean()
        ).mu

    assert_allclose(jax.grad(modulus)(3.0), 2)


@pytest.mark.parametrize(
    ("fn", "expected"),
    [
        (lambda y: jnp.exp(jnp.ones(2)) * y[::-1] / 3, 1),
        (lambda y: jnp.where(jnp.arange(2) > 0, y**2, y @ y), 2),
        (lambda y: jnp.zeros(3).at[np.array([2, 0])].set(y) * jnp.square(y[0]), 3),
        (lambda y: jnp.where(y > 0, y, 0), np.inf),
        (lambda y: y.astype(int), np.inf),
        (lambda y: 1 / y, np.inf),
        (jnp.abs, np.inf),
    ],
)
def test_degree_is_never_too_low(fn, expected):
    assert degree(fn, jnp.ones(2)) == expected
