"""Schedules that jump, games with kinks and jumps, and motions that are very small."""

import functools

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from scipy.linalg import expm

import mirrorjax as mj
from mirrorjax.batching import find_switches
from tests.checks import close, decay, gradient, within_error

EUCLIDEAN, KEY = mj.Euclidean(), jax.random.key(0)


def clock():
    """Its strategy is the integral of the rate."""
    return mj.games.affine([[0]], [-1], mj.Reals(1))


@pytest.mark.jax_version
@pytest.mark.parametrize(
    "fn",
    [
        lambda x: jnp.where(x < 1.25, 1.0, x),
        lambda x: jnp.maximum(2 * x, 2.5),
        lambda x: jnp.abs(x - 1.25),
        lambda x: jnp.sign(x - 1.25),
        lambda x: jnp.clip(x, 0, 1.25),
        lambda x: x % 1.25,
        lambda x: jnp.floor(x / 1.25),
        lambda x: jnp.ceil(x - 0.25),
        lambda x: jnp.round(x + 0.25),
        lambda x: jnp.array([3.0, 4, 5])[(x + 0.75).astype(int)],
        lambda x: lax.cond(x > 0, lambda: jax.nn.relu(x - 1.25), lambda: jnp.abs(x - 1.15)),
    ],
)
def test_a_switch_is_found_with_a_margin_that_vanishes_there(fn):
    switches = find_switches(fn, jnp.ones(()))
    modes, margins, _ = jax.jit(jax.vmap(switches))(jnp.array([1.1, 1.2499, 1.2501, 1.4]))
    assert modes[0] == modes[1] != modes[2] == modes[3]
    assert np.abs(margins[1]).min() < 3e-4 < 0.1 < np.abs(margins[0]).min()


@pytest.mark.jax_version
def test_smooth_functions_have_no_switches_and_searches_have():
    for fn in (
        jnp.sin,
        jax.nn.softmax,
        jax.nn.softplus,
        lambda x: jnp.where(jnp.arange(2) > 0, x, x**2),
    ):
        assert find_switches(fn, jnp.ones(2)) is None
    switches = find_switches(lambda x: jnp.searchsorted(jnp.array([1.0, 2]), x), jnp.ones(()))
    assert switches(jnp.array(1.2)).mode == switches(jnp.array(1.9)).mode
    assert switches(jnp.array(1.9)).mode != switches(jnp.array(2.1)).mode


def test_fixed_steps_keep_their_order_across_a_jump():
    def run(jump):
        def rate(t):
            return jnp.where(t < jump, 1, 0)

        return mj.flow(decay(), EUCLIDEAN, [1], [0.98, 1.06, 2], dt=0.1, rate=rate).strategies[:, 0]

    jumps = np.array([1, 1.03, 0.95, 0])
    close(jax.vmap(run)(jumps), np.exp(-np.minimum([0.98, 1.06, 2], jumps[:, None])), 1e-9)


def test_no_pulse_is_missed_in_a_year(float32):
    rates = mj.PerPlayer(
        lambda t: jnp.where(t % 24 < 1, 1, 0),
        mj.Piecewise([1, 3], [0, 0.5, 0], period=24),
        lambda t: jnp.exp(-4 * (t - 5000) ** 2),
        lambda t: jnp.sin(t) > 0.99,
    )
    clocks = mj.games.affine(np.zeros((4, 4)), [-1] * 4, [mj.Reals(1)] * 4)
    run = mj.flow(clocks, EUCLIDEAN, None, 365 * 24, rate=rates)
    close(run.strategies[np.array([0, 1, 3])], [365, 365, 1394 * 2 * np.arccos(0.99)], 0, 1e-4)
    # The bump sees a rounded time, so its area is known to about one unit of that rounding.
    close(run.strategies[2], np.sqrt(np.pi) / 2, np.spacing(np.float32(5000)))


def test_the_derivative_in_the_time_of_a_jump(float32):
    def end(jump):
        run = mj.flow(decay(), EUCLIDEAN, [1], 2, rate=lambda t: jnp.where(t < jump, 1, 0.1))
        return run.strategies[0]

    close(jax.jit(jax.grad(end))(1.0), -0.9 * np.exp(-1.1), 1e-5)


def test_a_piecewise_schedule_has_exact_derivatives_in_all_its_numbers():
    def end(rate):
        return mj.flow(decay(), EUCLIDEAN, [1], 5.5, rate=rate, dt=0.05).strategies[0]

    value, slope = jax.jit(jax.value_and_grad(end))(mj.Piecewise([1.0, 1.52], [1, 0, 0.5], 2.0))
    close(value, np.exp(-3.48), 1e-10)
    close(slope.times / value, [-3, 1], 1e-7)
    close(slope.values / value, [-3, -1.54, -0.96], 1e-7)
    close(slope.period / value, -1, 1e-7)


def test_jumps_at_one_time_that_may_move_apart_have_no_derivative():
    def end(jump):
        rates = mj.PerPlayer(mj.Piecewise(jump[None], [1, 0]), mj.Piecewise([1], [1, 0]))
        clocks = mj.games.affine(np.zeros((2, 2)), [-1, -1], [mj.Reals(1)] * 2)
        options = {"rate": rates, "dt": 0.25, "solver": diffrax.Euler()}
        return mj.flow(clocks, EUCLIDEAN, None, 2, **options).strategies

    apart, together = jax.jit(jax.vmap(jax.jacfwd(end)))(np.array([1.1, 1]))
    close(apart, [1, 0])
    assert np.isnan(together).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [1, 2]), "3 entries"),
        ((1, [1, 2]), r"\[time\]"),
        (([2, 1], [1, 2, 3]), "never decreasing"),
        (([1, 3], [1, 2, 3], 2), "between 0 and `period`"),
        (([1], [1, np.nan]), "finite"),
        (([1], [1, -1]), "`rate` must be finite and not negative"),
    ],
)
def test_a_bad_piecewise_schedule_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        mj.flow(decay(), EUCLIDEAN, [1], 1, rate=mj.Piecewise(*arguments))


def test_in_play_a_piecewise_schedule_counts_updates():
    steps = mj.Piecewise([[2], [1]], [1, 0.25], period=3)
    run = mj.play(clock(), EUCLIDEAN, None, [1, 2, 3, 4], step_size=steps)
    close(run.strategies[..., 0], [[1, 2, 2.25, 3.25], [1, 1.25, 1.5, 2.5]])


@pytest.mark.parametrize("dt", [None, 0.01])
def test_a_derivative_is_nan_across_a_jump_and_right_across_a_kink(dt, float32):
    def cost(x, jump):
        return jnp.sum(x + jump * jnp.maximum(0, x) + jnp.where(x > 0, x**2 / 2, 0) * (jump == 0))

    def end(start, jump, time):
        game = mj.games.continuous([cost], mj.Reals(1), jump)
        return mj.flow(game, EUCLIDEAN, start[None], time, dt=dt).strategies[0]

    both = jax.jit(jax.vmap(jax.value_and_grad(end)))
    values, slopes = both(np.full(3, 3.0), np.array([2.0, 2, 0]), np.array([0.5, 2, 2]))
    close(values, [1.5, -1, np.log(4) - 2], 0.02 if dt else 3e-6)
    close(slopes[::2], [1, 1 / 4], 3e-3 if dt else 1e-4)
    assert np.isnan(slopes[1])


def test_a_jump_is_found_behind_many_kinks_in_one_step():
    def operator(y, jump):
        return 1e-3 * jnp.abs(y - jnp.linspace(0.1, 0.5, 30)).sum() - 1 + jump * (y > 0.7)

    def end(start, jump):
        game = mj.games.variational(operator, mj.Reals(1), jump)
        run = mj.flow(game, EUCLIDEAN, start[None], 1, dt=1, solver=diffrax.Euler())
        return run.strategies[0]

    smooth, jumping = jax.jit(jax.vmap(jax.grad(end)))(np.zeros(2), np.array([0, 0.5]))
    close(smooth, 1.03)
    assert np.isnan(jumping)


def test_a_jump_that_nothing_moves_leaves_a_gradient():
    def operator(y, p):
        return -jnp.stack([1.0, p[(2 * y[0]).astype(int)] * y[1]])

    def end(p):
        game = mj.games.variational(operator, mj.Reals(2), p)
        return mj.flow(game, EUCLIDEAN, [0, 1], 0.8).strategies[1]

    close(gradient(end)(np.array([1.0, -2])), np.exp(-0.1) * np.array([0.5, 0.3]), 1e-7)


def test_a_jump_is_seen_far_from_the_origin_behind_a_kink_and_in_a_norm(float32):
    def far(y):
        return jnp.sum((y - 999) ** 2 / 2 + jax.nn.relu(y - 1000))

    def behind(y):
        return jnp.sum(jnp.maximum(y, 3 * y) + 1e-3 * jax.nn.relu(y - 0.01) ** 2)

    def end(start):
        game = mj.games.continuous(costs, mj.Reals(1))
        return mj.flow(game, EUCLIDEAN, start, 2, dt=0.1, solver=diffrax.Euler()).strategies.sum()

    costs = [
        lambda a, b, c: far(a),
        lambda a, b, c: behind(b),
        lambda a, b, c: jnp.linalg.norm(c) + 2 * c[0],
    ]
    starts = np.float32([[1001, 9, 9], [999, 3.05, 9], [999, 9, 3.05], [999, 9, 9]])
    slopes = jax.jit(jax.vmap(jax.grad(end)))(starts)
    assert np.isnan(slopes).any(1).tolist() == [True, True, True, False]


def test_second_derivatives_are_nan_across_a_kink():
    def score(start, onset):
        game = mj.games.affine([[1]], [1], mj.Box([0], [5]))
        options = {"rate": lambda t: 1 + jnp.maximum(t - onset, 0), "dt": 0.05}
        return mj.flow(game, EUCLIDEAN, start[None], 1, **options).scores[0]

    curvature = jax.jit(jax.vmap(jax.jacfwd(jax.jacfwd(lambda x: score(*x)))))
    smooth, bound, onset = curvature(np.array([[4.0, 2], [1, 2], [4, 0.52]]))
    close(smooth, 0)
    assert np.isnan(bound[0, 0])
    assert np.isnan(onset[1, 1])


@pytest.mark.parametrize("dt", [None, 0.1])
def test_a_run_may_be_continued_on_a_jump_or_beside_it(dt):
    def end(jump, pause):
        options = {"rate": mj.Piecewise(jump[None], [1, 0.1]), "dt": dt}
        first = mj.flow(decay(), EUCLIDEAN, [1], pause, **options)
        return mj.flow(decay(), EUCLIDEAN, first, 2, **options).strategies[0]

    jumps, pauses = np.array([[1, 0.3, 1, 1.03, 1.03], [1, 0.3, 1.03, 1.03, 1.07]])
    slopes = jax.jit(jax.vmap(jax.jacfwd(end)))(jumps, pauses)
    close(slopes, -0.9 * np.exp(-0.2 - 0.9 * jumps), 1e-7)


def test_a_narrow_band_of_strategies_is_not_stepped_over(float32):
    def cost(y, toll):
        return jnp.sum(toll * jnp.clip(y, 5, 5.5) - y)

    run = mj.flow(mj.games.continuous([cost], mj.Reals(1), 0.9), EUCLIDEAN, [0], 20)
    close(run.strategies, 15.5, 2e-3)


def test_a_noise_function_may_jump_in_time():
    options = {"dt": 0.1, "rate": 0, "key": jax.random.split(KEY, 2000)}
    run = mj.flow(clock(), EUCLIDEAN, None, 10, noise=lambda s: s.time % 1 < 0.05, **options)
    within_error(run.strategies**2, 0.5)


def test_a_path_may_slide_along_a_jump(float32):
    game = mj.games.continuous([lambda y: jnp.abs(y[0]) + y[1]], mj.Reals(2))
    close(mj.flow(game, EUCLIDEAN, [1, 0], 2).strategies, [0, -2], 1e-3)


def exact_projection_dynamics(start, end):
    """In two-player RPS. While the supports stay the same, the scores follow a linear equation."""
    payoffs = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0.0]])
    gains, halves = np.kron([[0, 1], [1, 0]], payoffs), 2.0 ** -np.arange(4, 24)

    def supports(x):
        ranked = -np.sort(-x[:6].reshape(2, 3))
        levels = ((ranked.cumsum(1) - 1) / [1, 2, 3]).max(1)
        return (x[:6] > np.repeat(levels, 3)).tobytes()

    @functools.cache
    def propagators(key):
        used = np.frombuffer(key, bool).astype(float)
        share = used / np.repeat(used.reshape(2, 3).sum(1), 3)
        choice = np.diag(used) - np.outer(share, used) * np.kron(np.eye(2), np.ones((3, 3)))
        strategy = np.column_stack([choice, share])
        return strategy, expm(halves[:, None, None] * np.vstack([gains @ strategy, np.zeros(7)]))

    x, time = np.array([*start, 1], float), 0.0
    while True:
        key = supports(x)
        strategy, steps = propagators(key)
        for half, step in zip(halves, steps, strict=True):
            while time + half <= end and supports(ahead := step @ x) == key:
                x, time = ahead, time + half
        if time + halves[-1] > end:
            return strategy @ x
        x, time = steps[-1] @ x, time + halves[-1]


def test_projection_dynamics_stay_accurate_through_many_kinks(float32):
    game = mj.games.rock_paper_scissors()
    starts = np.random.default_rng(0).dirichlet(np.ones(3), (9, 2)).reshape(-1, 6).astype("f4")
    exact = [exact_projection_dynamics(start, 100) for start in starts]
    errors = np.abs(mj.flow(game, EUCLIDEAN, starts, 100).strategies - np.array(exact)).max(1)
    assert np.median(errors) < 3e-5


def test_a_small_orbit_keeps_its_radius(float32):
    rotation, radii = mj.games.affine([[0, 1], [-1, 0]], [0, 0], mj.Reals(2)), [1e-3, 1e-6, 1e-12]
    run = mj.flow(rotation, EUCLIDEAN, np.outer(radii, [1, 0]), 100)
    close(run.strategies / np.array(radii)[:, None], [[np.cos(100), np.sin(100)]] * 3, 1e-3)

    # The last action loses, and its score runs off while the others circle.
    game = mj.games.zero_sum([[1, -1], [-1, 1], [-3, -3]])
    starts = [[0.5001, 0.4999, lost, 0.5, 0.5] for lost in (0, 1e-9)]
    ends = mj.flow(game, mj.Entropy(), starts, 1000).strategies
    close(np.hypot(ends[:, 0] - 0.5, ends[:, 3] - 0.5), 1e-4, 0, 0.02)


def test_records_off_the_grid_lie_on_one_brownian_path():
    times, keys = np.array([0.3, 0.5, 0.75, 1, 1.1, 2]), jax.random.split(KEY, 4000)

    def path(times, sigma):
        options = {"dt": 1, "rate": 0, "noise": mj.noise.Additive(sigma), "key": keys}
        return np.asarray(mj.flow(clock(), EUCLIDEAN, None, times, **options).strategies[..., 0])

    steady = path(times, 1)
    increments = np.diff(steady, prepend=0)
    within_error(increments[:, None] * increments[..., None], np.diag(np.diff(times, prepend=0)))
    close(path(times[[2] * 6], 1)[:, 0], steady[:, 2])
    paused = path(times, mj.Piecewise([0.5, 1.1], [1, 0, 2]))
    close(np.diff(paused, prepend=0), increments * [1, 1, 0, 0, 0, 2], 1e-6)
