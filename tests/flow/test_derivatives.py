import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import PENNIES, RPS, RPS_START, check_derivatives, close, decay, gradient
from tests.reference import case, cournot

KEY = jax.random.key(0)


@pytest.mark.parametrize("steps", [{}, {"dt": 0.01}])
def test_gradient_matches_reference(steps):
    given, expected = case("tuning_gradient")
    game, maps = cournot(given)
    rest = game.split(case("cournot_equilibrium")[1].ybar)

    def loss(eta, x0):
        run = mj.flow(game, maps, mj.Scores(x0), given.T, rate=mj.PerPlayer(*eta), **steps)
        return sum(
            m.coupling(p, x, mj.Reals(2))
            for m, p, x in zip(maps, rest, game.split(run.scores), strict=True)
        )

    value, gradients = jax.value_and_grad(loss, (0, 1))(given.eta, given.x0)
    close(value, expected.loss, 1e-8)
    close(gradients[0], expected.grad_eta, 1e-7)
    close(gradients[1], expected.grad_x0, 1e-7)


@pytest.mark.parametrize(
    "steps",
    [{"rtol": 1e-11, "atol": 1e-11}, {"dt": 0.1}, {"dt": 0.1, "key": KEY}],
    ids=["adaptive", "fixed", "noisy"],
)
def test_every_number_has_its_derivative(steps):
    def loss(p):
        game = mj.games.zero_sum(RPS + p[0] * np.eye(3))
        start = mj.Scores(p[1] * np.stack([RPS_START, -RPS_START]))
        magnet = mj.Entropy().choice(p[2] * RPS_START.reshape(2, 3), mj.Simplex(3)).ravel()
        noise = mj.noise.Hessian(p[7]) if "key" in steps else None
        options = {
            "rate": p[3],
            "temperature": p[4],
            "discount": p[5],
            "magnet": magnet,
            "noise": noise,
        }
        run = mj.flow(
            game,
            mj.Entropy(),
            start,
            (0.63 if noise else p[6]) * np.array([1, 2]),
            record=["strategies", "average"],
            **options,
            **steps,
        )
        return run.strategies[..., 0].sum() + run["average"][..., 4].sum()

    check_derivatives(loss, [0.3, 1.0, 0.7, 1.2, 0.8, 0.2, 0.63, 0.05])


@pytest.mark.parametrize("steps", [{}, {"dt": 0.1}])
def test_the_derivative_in_time_is_the_velocity_even_on_the_grid_or_at_zero(steps):
    times = np.array([0.0, 0.5, 0.5, 0.73])

    def ends(times):
        return mj.flow(decay(), mj.Euclidean(), [1.0], times, **steps).strategies[:, 0]

    close(jax.jit(jax.jacrev(ends))(times), np.diag(-np.exp(-times)), 1e-7)


def end_of_decay(rate, **steps):
    return mj.flow(decay(), mj.Euclidean(), [1.0], 1.0, rate=rate, **steps).strategies[..., 0]


def forward(fn):
    return lambda x: jax.jvp(fn, (x,), (jnp.ones_like(x),))[1]


@pytest.mark.parametrize(
    ("transform", "sign"),
    [
        (lambda f: jax.jit(jax.vmap(f)), 1),
        (lambda f: jax.vmap(jax.jit(jax.grad(f))), -1),
        (lambda f: jax.grad(lambda x: jax.jit(jax.vmap(f))(x).sum()), -1),
        (lambda f: forward(jax.vmap(jax.jit(f))), -1),
        (lambda f: jax.vmap(jax.grad(jax.grad(f))), 1),
        (lambda f: jax.jit(jax.vmap(forward(jax.grad(f)))), 1),
        (lambda f: jax.vmap(jax.grad(forward(f))), 1),
        (lambda f: lambda x: jax.vmap(jax.vmap(f), 1, 1)(jnp.tile(x, (2, 1)))[1], 1),
        (lambda f: lambda x: jax.lax.map(jax.checkpoint(jax.grad(f)), x), -1),
    ],
)
def test_transformations_in_any_order(transform, sign):
    rates = jnp.array([0.5, 1.0, 2.0])
    close(transform(end_of_decay)(rates), sign * np.exp(-rates), 1e-7)


def test_a_closed_over_value_has_its_derivative():
    def end(slope):
        game = mj.games.variational(lambda y: slope * y, mj.Reals(1))
        return mj.flow(game, mj.Euclidean(), [[1.0], [2.0]], 1).strategies.sum()

    close(jax.jit(jax.grad(end))(2.0), -3 * np.exp(-2), 1e-7)
    close(jax.vmap(end)(jnp.array([1.0, 2.0])), 3 * np.exp([-1, -2]), 1e-7)


def test_derivatives_through_maps():
    def end(p):
        maps = mj.PerPlayer(
            mj.Tsallis(p[0]), mj.Regularizer(lambda y, c: jnp.sum(y**2 + c * y**4), p[1])
        )
        return mj.flow(
            mj.games.matching_pennies(),
            maps,
            [0.6, 0.4, 0.7, 0.3],
            1,
            dt=0.1,
            solver=diffrax.Euler(),
        ).strategies[0]

    check_derivatives(end, [1.0, 0.5])


def test_derivatives_through_a_stiff_solver():
    options = {"solver": diffrax.Kvaerno3(), "rtol": 1e-6, "atol": 1e-6, "max_steps": 64}
    for transform in (jax.grad, forward):
        slope = jax.jit(transform(lambda rate: end_of_decay(rate, **options)))
        close(slope(1.0), -np.exp(-1), 1e-4)


def test_derivatives_through_a_continued_run():
    def end(rate):
        first = mj.flow(decay(), mj.Euclidean(), [1.0], 0.55, rate=rate, dt=0.1)
        return mj.flow(decay(), mj.Euclidean(), first, 1.0, rate=rate, dt=0.1).strategies[0]

    close(gradient(end)(1.0), -np.exp(-1), 1e-7)


@pytest.mark.parametrize("mirror", [mj.Entropy(), mj.Tsallis(0.5)])
def test_derivatives_at_a_boundary_start_are_along_its_face(mirror):
    def end(payoffs, start, temperature):
        return mj.flow(
            mj.games.zero_sum(payoffs), mirror, start, 1, dt=0.25, temperature=temperature
        ).strategies[-1]

    start = np.array([0, 0.5, 0.5, 0.2, 0.3, 0.5])
    whole = gradient(end, (0, 1, 2))(RPS, start, 1.0)
    face = gradient(end, (0, 1, 2))(RPS[1:], start[1:], 1.0)
    close(whole[0], np.vstack([np.zeros(3), face[0]]))
    close(whole[1], np.append(0, face[1]))
    close(whole[2], face[2])


def test_too_many_steps_to_differentiate_fail_that_member_alone():
    def ends(rates):
        run = mj.flow(
            mj.games.zero_sum(PENNIES), mj.Entropy(), [0.8, 0.2, 0.5, 0.5], 10, rate=rates
        )
        return run.strategies[:, 0], run.ok

    rates = jnp.array([1.0, 1000.0])
    assert jax.jit(ends)(rates)[1].all()
    slopes, ok = jax.jit(jax.jacrev(ends, has_aux=True))(rates)
    assert ok.tolist() == [True, False]
    assert np.isfinite(slopes[0]).all()
    assert np.isnan(slopes[1, 1])


def test_fixed_steps_are_not_bounded_when_differentiated():
    slope = jax.jit(jax.grad(lambda rate: end_of_decay(rate, dt=1e-4, solver=diffrax.Euler())))
    close(slope(1.0), -((1 - 1e-4) ** 9999), 1e-10)


def test_a_first_time_has_no_silent_zero_derivative():
    def run(rate):
        record = ["strategies", {"half": mj.FirstTime(lambda s: s.strategy[0] < 0.5)}]
        return mj.flow(decay(), mj.Euclidean(), [1.0], 1, rate=rate, record=record)

    assert np.isnan(gradient(lambda rate: run(rate)["half"])(1.0))
    close(gradient(lambda rate: run(rate).strategies[0])(1.0), -np.exp(-1), 1e-7)


def test_a_noisy_path_has_no_derivative_in_time_but_has_one_in_its_start():
    def end(start, time):
        options = {"dt": 0.5, "noise": mj.noise.Additive(1), "key": KEY}
        return mj.flow(decay(), mj.Euclidean(), start[None], time, **options).strategies[0]

    times = np.array([0.75, 1])
    in_start, in_time = (jax.vmap(jax.jacfwd(end, i), (None, 0)) for i in range(2))
    close(jax.jit(in_start)(1.0, times), [0.5 * 0.75, 0.5 * 0.5])
    assert np.isnan(jax.jit(in_time)(1.0, times)).all()


@mj.backend("lanes")
def test_gradient_memory_grows_like_the_square_root_of_the_steps():
    def memory(steps):
        gradient = jax.jit(
            jax.grad(lambda rates: end_of_decay(rates, dt=1 / steps, solver=diffrax.Euler()).sum())
        )
        return gradient.lower(np.ones(256)).compile().memory_analysis().temp_size_in_bytes

    assert memory(1_000_000) < 11 * memory(10_000)


def test_derivatives_at_a_rest_point():
    rotation = mj.games.affine([[0, 1], [-1, 0]], [0, 0], mj.Reals(2))
    jacobian = jax.jit(jax.jacrev(lambda y: mj.flow(rotation, mj.Euclidean(), y, 20).strategies))
    close(jacobian(jnp.zeros(2)), [[np.cos(20), -np.sin(20)], [np.sin(20), np.cos(20)]], 1e-7)


def test_derivatives_long_after_convergence_and_off_a_symmetric_path(float32):
    matrix = np.array([[25.5, -24.5], [-24.5, 25.5]], np.float32)

    def ends(offset):
        game = mj.games.affine(matrix, offset, mj.Reals(2))
        return mj.flow(game, mj.Euclidean(), [1, 1], [5, 100]).strategies[:, 0]

    for time, slopes in zip([5, 100], jax.jit(jax.jacfwd(ends))(jnp.zeros(2)), strict=True):
        close(slopes, -(1 - np.exp(-time)) / 2 - np.array([0.01, -0.01]), 1e-5)


def test_a_first_time_has_no_zero_derivative_in_its_own_threshold():
    def time(level):
        record = [{"below": mj.FirstTime(lambda s: s.strategy[0] < level)}]
        return mj.flow(
            decay(), mj.Euclidean(), [1.0], 1, dt=0.1, solver=diffrax.Euler(), record=record
        )["below"]

    assert np.isnan(gradient(time)(0.5))


def test_a_custom_vjp_in_a_cost_is_resolved_at_a_rest_point():
    @jax.custom_vjp
    def same(y):
        return y

    same.defvjp(lambda y: (same(y), None), lambda _, cotangent: (cotangent,))
    costs = [lambda a, b: same(a) @ same(b), lambda a, b: -same(a) @ same(b)]
    rotation = mj.games.continuous(costs, mj.Reals(1))
    slopes = gradient(lambda y: mj.flow(rotation, mj.Euclidean(), y, 20).strategies[0])
    close(slopes(jnp.zeros(2)), [np.cos(20), -np.sin(20)], 1e-7)


@pytest.mark.parametrize("steps", [{}, {"dt": 0.25}])
def test_the_average_sets_out_at_half_the_speed(steps):
    def averages(numbers):
        start, times = numbers[:1], numbers[1:]
        run = mj.flow(decay(), mj.Euclidean(), start, times, record=["average"], **steps)
        return run["average"][:, 0]

    expected = [[1, -3 / 2, 0], [1 - np.exp(-1), 0, 3 * (2 * np.exp(-1) - 1)]]
    close(jax.jit(jax.jacfwd(averages))(jnp.array([3.0, 0, 1])), expected, 1e-6)
