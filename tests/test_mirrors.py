import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import xlogy

import mirrorjax as mj
from mirrorjax.domains import _interior_point
from mirrorjax.mirrors import _tsallis, _weighted_entropy
from tests.checks import central_difference, check_derivatives, close
from tests.reference import case

SIMPLEX, ORTHANT, BOX = mj.Simplex(3, 1.5), mj.Orthant(3), mj.Box([-1, 0, 2], [1, 4, 3])
BALL, REALS = mj.Ball(3, 2), mj.Reals(3)
QUADRATIC = mj.Quadratic([[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 1.5]])
QUARTIC = mj.Regularizer(
    lambda y, weight: jnp.sum(y**2 + weight * y**4) + jnp.cosh(y[0] - y[1]), 0.5
)
DIAGONAL, WEIGHTED = mj.DiagonalQuadratic([2, 0.3, 1]), mj.WeightedEntropy([2, 0.3, 1])
NETWORK = mj.ConvexNetwork(3, 4, scale=0.7, bias=[0.5, -1, 0, 2], outer=[3, 1, 0.2, 5])
PAIRINGS = [
    *((mj.Euclidean(), domain) for domain in (SIMPLEX, ORTHANT, BOX, BALL, REALS)),
    *((mj.Entropy(), domain) for domain in (SIMPLEX, ORTHANT, BOX)),
    *((mj.LogBarrier(), domain) for domain in (SIMPLEX, ORTHANT, BOX, BALL)),
    *((mj.Tsallis(0.3), domain) for domain in (SIMPLEX, ORTHANT, BOX)),
    (mj.Tsallis(1.7), ORTHANT),
    (QUADRATIC, REALS),
    (QUADRATIC, SIMPLEX),
    (QUARTIC, BALL),
    *((DIAGONAL, domain) for domain in (SIMPLEX, BOX)),
    *((WEIGHTED, domain) for domain in (SIMPLEX, ORTHANT, BOX)),
    *((NETWORK, domain) for domain in (SIMPLEX, REALS)),
]


def samples(domain, seed):
    return mj.games.variational(lambda y: y, domain).sample(jax.random.key(seed), 40)


@pytest.mark.parametrize(("mirror", "domain"), PAIRINGS, ids=lambda x: type(x).__name__)
def test_the_methods_are_one_convex_duality(mirror, domain):
    @jax.jit
    @jax.vmap
    def identities(p, y):
        x, h = mirror.score(y, domain), lambda y: mirror.value(y, domain)
        conjugate, slope = jax.value_and_grad(mirror.conjugate)(x, domain)
        divergence = h(p) - h(y) - jax.grad(h)(y) @ (p - y)
        errors = [
            mirror.choice(x, domain) - y,
            slope - y,
            conjugate - (x @ y - h(y)),
            mirror.bregman(p, y, domain) - divergence,
            mirror.coupling(p, x, domain) - (h(p) + conjugate - x @ p),
        ]
        return jnp.hstack(errors), divergence

    errors, divergences = identities(samples(domain, 0), samples(domain, 1))
    close(errors, 0, 1e-9)
    assert (divergences > 0).all()


def test_tsallis_matches_reference():
    given, expected = case("tsallis_choice_maps")
    maps, simplex = mj.Tsallis(given.q), mj.Simplex(4)
    close(maps.choice(given.x, simplex), expected.y)
    close(maps.conjugate(given.x, simplex), expected.conjugate)
    close(maps.coupling(given.p, given.x, simplex), expected.fenchel_p_x)
    for derivative in (jax.jacfwd, jax.jacrev):
        close(jax.jit(derivative(maps.choice))(given.x, simplex), expected.jacobian)


@pytest.mark.parametrize(
    ("mirror", "row"), [(mj.LogBarrier(), 0), (mj.Entropy(), 2), (mj.Euclidean(), 4)]
)
def test_named_maps_are_their_tsallis_cases(mirror, row):
    given, expected = case("tsallis_choice_maps")
    close(mirror.choice(given.x, mj.Simplex(4)), expected.y[row])
    close(mirror.coupling(given.p, given.x, mj.Simplex(4)), expected.fenchel_p_x[row])
    close(jax.jacrev(mirror.choice)(given.x, mj.Simplex(4)), expected.jacobian[row])


def test_tsallis_is_smooth_in_q():
    x, p = np.array([0.5, 0.2, -0.3]), np.array([0.5, 0.3, 0.2])

    @jax.jit
    def both(q):
        mirror, simplex = mj.Tsallis(q), mj.Simplex(3)
        return jnp.append(mirror.choice(x, simplex), mirror.coupling(p, x, simplex))

    slope = jax.jit(jax.jacrev(both))
    for q in (1e-4, 0.5, 0.999, 1.0, 1 + 1e-9, 1.01, 2.0, 2.5):
        close(slope(q), central_difference(both, q), 1e-8)
    close(both(1e-12), both(0.0), 1e-11)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tsallis_solves_its_conditions_at_any_scale(dtype):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(2000, 7)) * 10 ** rng.uniform(-3, 6, (2000, 1))).astype(dtype)
    q = rng.uniform(0, 2, 2000).astype(dtype)
    y = np.asarray(mj.Tsallis(q).choice(x, mj.Simplex(7)))
    assert y.dtype == dtype
    # Independently: bisect for the level in float64.
    x, q = (x - x.max(1, keepdims=True)).astype(float), q.astype(float)[:, None]
    low, high = np.zeros_like(q), np.full_like(q, 7.0)
    for _ in range(60):
        level = (low + high) / 2
        with np.errstate(divide="ignore"):
            exact = np.exp(np.log1p(np.maximum((q - 1) * (x - level), -1)) / (q - 1))
        heavy = exact.sum(1, keepdims=True) > 1
        low, high = np.where(heavy, level, low), np.where(heavy, high, level)
    close(y, exact, 30 * np.finfo(dtype).eps)


@pytest.mark.parametrize("q", [0, 0.5, 2, 3, 6])
def test_tsallis_is_accurate_at_any_mass_and_near_the_boundary(q):
    # Shares and slopes are known where the scores are built from the shares.
    y = np.array([[0.5, 0.3, 0.2], [0.6, 0.39, 0.01]])[:, None]
    mass = np.array([1e-4, 1, 1e6])
    x = (mass[:, None] * y) ** (q - 1) / (q - 1)
    x = np.float32(x - x.max(-1, keepdims=True))
    with jax.enable_x64(False):
        found = mj.Tsallis(q).choice(x, mj.Simplex(3, mass))
        slopes = jax.jacrev(mj.Tsallis(q).choice)(x[1, 1], mj.Simplex(3))
    close(found / mass[:, None] - y, 0, 1e-5)
    ease = y[1, 0] ** (2 - q)
    close(slopes, np.diag(ease) - np.outer(ease, ease) / ease.sum(), 1e-5, 1e-3)


def test_weighted_entropy_with_weights_far_apart(float32):
    weights, y = np.array([1e-8, 1, 10]), np.array([1.0, 1.5, 0.5])
    x = weights * np.log(y) + 1
    close(mj.WeightedEntropy(weights).choice(x, mj.Simplex(3, 3))[1:], y[1:], 1e-5)


@pytest.mark.parametrize(
    ("mirror", "module", "cap"),
    [
        (mj.Tsallis(0.3), _tsallis, "_MOST_ITERATIONS"),
        (mj.Tsallis(3.0), _tsallis, "_MOST_ITERATIONS"),
        (WEIGHTED, _weighted_entropy, "_MOST_ITERATIONS"),
        (QUADRATIC, _interior_point, "_MOST_STEPS"),
    ],
)
def test_a_choice_that_runs_out_of_iterations_is_nan(mirror, module, cap, monkeypatch):
    monkeypatch.setattr(module, cap, 1)
    assert np.isnan(jax.jit(lambda x: mirror.on(SIMPLEX).choice(x))(np.array([0.3, 0, 0.1]))).all()


def half_square(y):
    return jnp.sum(y**2) / 2


@pytest.mark.parametrize(
    ("h", "mirror", "domain"),
    [
        (lambda y: xlogy(y, y).sum(), mj.Entropy(), SIMPLEX),
        (lambda y: jnp.sum(y * jnp.log(y) - y), mj.Entropy(), ORTHANT),
        (lambda y: -jnp.log(4 - y @ y), mj.LogBarrier(), BALL),
        (half_square, mj.Euclidean(), mj.Simplex(10)),
        (half_square, mj.Euclidean(), mj.Box(-np.ones(10), np.arange(10) + 1)),
        (half_square, mj.Euclidean(), BALL),
    ],
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 2e-5)])
def test_a_numerical_choice_matches_the_closed_form(h, mirror, domain, dtype, tolerance):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, domain.size)) * 10 ** rng.uniform(-2, 2.5, (500, 1))
    x = np.minimum(x, 10).astype(dtype)
    exact = mirror.choice(x.astype(float), domain)
    close(mj.Regularizer(h).choice(x, domain), exact, tolerance, tolerance)


def test_a_numerical_choice_where_the_regularizer_is_flat(float32):
    x = np.random.default_rng(0).normal(size=(500, 3)) * np.geomspace(0.01, 1e5, 500)[:, None]
    found = mj.Regularizer(lambda y: jnp.sum(y**4) / 12).choice(x, mj.Simplex(3))
    close(found, mj.Tsallis(4.0).choice(x, mj.Simplex(3)), 2e-5)


@pytest.mark.parametrize(("low", "high", "tolerance"), [(0, 1e6, 1e-4), (1000, 1001, 2e-3)])
def test_a_numerical_choice_in_a_wide_or_distant_box(low, high, tolerance, float32):
    x = np.float32(low + np.random.default_rng(0).normal(size=(500, 3)))
    found = mj.Regularizer(half_square).choice(x, mj.Box(np.full(3, low), high))
    close(found, np.clip(x, low, high), tolerance)


def test_a_numerical_choice_has_implicit_derivatives():
    x, simplex = np.array([0.5, 0.2, -3.0]), mj.Simplex(3)
    entropy = mj.Regularizer(lambda y: xlogy(y, y).sum())
    curvatures = jax.jit(jax.hessian(lambda x: (entropy.choice(x, simplex), jax.nn.softmax(x))))(x)
    close(*curvatures, 1e-10)
    on_a_face = jax.jit(jax.jacrev(mj.Regularizer(half_square).choice))(x, simplex)
    close(on_a_face, [[0.5, -0.5, 0], [-0.5, 0.5, 0], [0, 0, 0]], 1e-10)
    check_derivatives(
        lambda p: mj.Regularizer(QUARTIC.h, p[0]).choice(9 * x, mj.Ball(3, p[1]))[0], [0.5, 1.0]
    )


def test_a_numerical_choice_whose_start_is_already_centred():
    close(mj.Regularizer(half_square).choice([[-1.0], [0.5]], mj.Orthant(1)), [[0], [0.5]], 1e-11)


def test_a_numerical_choice_without_a_maximiser_is_nan():
    bounded_slope = mj.Regularizer(lambda y: jnp.sqrt(1 + y @ y))
    found = bounded_slope.choice([[0.6], [2.0]], mj.Reals(1))
    close(found[0], 0.75)
    assert np.isnan(found[1]).all()


def test_closed_forms_of_entropy():
    x = np.array([-2.0, 0.0, 3.0])
    close(mj.Entropy().choice(x, mj.Box(np.zeros(3), 1)), jax.nn.sigmoid(x))
    close(mj.Entropy().conjugate(x, mj.Box(np.zeros(3), 1)), jax.nn.softplus(x).sum())
    close(mj.Entropy().conjugate(x, ORTHANT), np.exp(x).sum())
    close(mj.Entropy().bregman([0, 0.5, 0.5], [0.5, 0.25, 0.25], mj.Simplex(3)), np.log(2))
    close(mj.Entropy().bregman([0, 0.5, 0.5], [0, 0.5, 0.5], mj.Simplex(3)), 0)
    assert mj.Entropy().bregman([0.5, 0.5], [0, 1], mj.Simplex(2)) == np.inf


def test_maps_index_and_broadcast_like_arrays():
    maps = jax.vmap(mj.Tsallis)(jnp.array([0.5, 1.0, 2.0]))
    assert (maps.batch_shape, maps[:, None].batch_shape, maps[1].batch_shape) == ((3,), (3, 1), ())
    x = np.random.default_rng(0).normal(size=(5, 3))
    close(maps[:, None].choice(x, mj.Simplex(3))[1], jax.nn.softmax(x))


def test_a_bad_traced_map_is_nan_alone():
    maps = jax.vmap(mj.Quadratic)(jnp.array([[[2.0]], [[-1.0]]]))
    chosen = maps.choice([1.0], mj.Reals(1))
    assert chosen[0, 0] == 0.5
    assert np.isnan(chosen[1, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mj.Entropy().choice([0, 0, 0], REALS), "Entropy is not defined on Reals"),
        (lambda: mj.Tsallis(0.5).choice([0, 0, 0], BALL), "Tsallis is not defined on Ball"),
        (lambda: mj.LogBarrier().choice([0, 0, 0], REALS), "LogBarrier is not defined on Reals"),
        (lambda: mj.Tsallis(-0.1), "`q` must be finite and not negative"),
        (lambda: mj.Quadratic([[1, 2], [2, 1]]), "`matrix` must be positive definite"),
        (lambda: mj.Quadratic([[1, 1], [1, 1]]), "`matrix` must be positive definite"),
        (lambda: jax.jit(lambda: mj.Quadratic([[-1.0]]))(), "`matrix` must be positive definite"),
        (lambda: mj.Quadratic([[1, 1], [0, 1]]), "`matrix` must be symmetric"),
        (lambda: mj.Quadratic([1, 2]), "`matrix` has shape"),
        (lambda: mj.WeightedEntropy([1, 0]), "`weights` must be positive"),
        (lambda: DIAGONAL.choice([0, 0], mj.Reals(2)), "for 3 coordinates, but its player has 2"),
        (lambda: mj.ConvexNetwork(2, 1, outer=[-1]), "`outer` must be finite and not negative"),
        (lambda: NETWORK.choice([0, 0, 0], BOX), "ConvexNetwork is not defined on Box"),
        (lambda: QUADRATIC.choice([0, 0], mj.Reals(2)), "its player has 2 coordinates"),
        (lambda: mj.Entropy().choice([0, 0], SIMPLEX), "`score` has shape"),
        (lambda: mj.Regularizer(lambda y: y).value([1, 1, 1], REALS), "`h` must return one number"),
    ],
)
def test_what_makes_no_sense_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("mirror", "h"),
    [
        (DIAGONAL, lambda y: jnp.sum(DIAGONAL.weights * y**2) / 2),
        (WEIGHTED, lambda y: jnp.sum(WEIGHTED.weights * (xlogy(y, y) - y))),
        (NETWORK, lambda y: NETWORK.on(SIMPLEX).potential(y)),
    ],
    ids=["diagonal", "weighted", "network"],
)
def test_tunable_maps_agree_with_the_interior_point_method(mirror, h):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 3)) * 10 ** rng.uniform(-2, 2, (500, 1))
    x[0, 1] = -np.inf
    expected = mj.Regularizer(h).choice(x, SIMPLEX)
    close(mirror.choice(x, SIMPLEX), expected, 1e-10)
    with jax.enable_x64(False):
        close(
            jax.tree.map(np.float32, mirror).choice(np.float32(x), mj.Simplex(3, 1.5)),
            expected,
            1e-4,
        )


def test_weights_of_one_give_entropy():
    x, ones = np.array([0.3, -1.0, 2.0]), mj.WeightedEntropy(np.ones(3))
    for domain in (SIMPLEX, ORTHANT, BOX):
        close(ones.conjugate(x, domain), mj.Entropy().conjugate(x, domain))


@pytest.mark.parametrize(
    "mirror", [WEIGHTED, NETWORK, mj.Tsallis(0.6)], ids=lambda x: type(x).__name__
)
def test_hand_written_derivatives_hold_to_second_order(mirror):
    def chosen(z):
        return mirror.choice(z[:3], mj.Simplex(3, z[3]))[0]

    z, direction = np.array([0.5, 0.2, -0.3, 1.5]), np.array([1, -2, 0.5, 1])
    both = jax.jit(lambda z: (chosen(z), jax.grad(chosen)(z), jax.hessian(chosen)(z)))
    for order in (0, 1):
        expected = central_difference(lambda z, order=order: both(z)[order], z, direction)
        close(both(z)[order + 1] @ direction, expected, 1e-8)


@pytest.mark.parametrize(
    "mirror",
    [QUADRATIC, DIAGONAL, WEIGHTED, NETWORK, mj.Tsallis(0.0)],
    ids=lambda x: type(x).__name__,
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_move_gives_a_valid_map(mirror, dtype):
    rng, mirror = np.random.default_rng(0), jax.tree.map(lambda x: jnp.asarray(x, dtype), mirror)
    sizes = 10 ** rng.uniform(-2, 8, 200)
    moves = jax.tree.map(lambda x: (rng.normal(size=(*x.shape, 200)) * sizes).astype(dtype), mirror)
    moved = jax.jit(jax.vmap(mirror.moved, -1))(moves)
    assert (moved.marker == 0).all()


def test_a_dilation_multiplies_the_regularizer_by_e():
    y = np.array([0.5, 0.2, 0.8])
    for mirror in (QUADRATIC, DIAGONAL, WEIGHTED, NETWORK):
        larger = mirror.moved(mirror.dilation())
        close(larger.on(SIMPLEX).potential(y), np.e * mirror.on(SIMPLEX).potential(y))


def test_a_coupling_is_never_negative_and_keeps_its_curvature():
    y = samples(SIMPLEX, 0)
    for mirror in (mj.Entropy(), mj.Euclidean()):
        assert (mirror.coupling(y, mirror.score(y, SIMPLEX) + 300, SIMPLEX) >= 0).all()
    curvature = jax.vmap(jax.hessian(lambda x, p: mj.Entropy().coupling(p, x, SIMPLEX)))
    close(curvature(jnp.log(y), y), jax.vmap(lambda y: jnp.diag(y) - jnp.outer(y, y) / 1.5)(y))


def test_steepness_follows_the_numbers():
    maps = [mj.Tsallis(1.0), mj.Tsallis(1.1), WEIGHTED, DIAGONAL]
    assert [bool(m.on(SIMPLEX).is_steep()) for m in maps] == [True, False, True, False]
