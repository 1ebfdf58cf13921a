"""Batches, records, continuation and failure."""

import chex
import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import PENNIES, RPS, RPS_START, close, decay, flows_compiled

GAME, ENTROPY, KEY = mj.games.rock_paper_scissors(), mj.Entropy(), jax.random.key(0)
STEPS = {
    "adaptive": {},
    "fixed": {"dt": 0.1},
    "noisy": {"dt": 0.1, "noise": mj.noise.Hessian(0.1), "key": KEY[None]},
}
every_kind_of_step = pytest.mark.parametrize("steps", STEPS.values(), ids=STEPS)


@every_kind_of_step
def test_a_member_equals_its_solo_run(steps):
    payoffs = RPS * np.array([1, 3])[:, None, None]
    games, starts = mj.games.zero_sum(payoffs)[:, None, None], GAME.sample(KEY, 301)
    batch = mj.flow(games, ENTROPY, starts, [1, 2.05], rate=[[0.5], [1], [2]], **steps)
    assert batch.strategies.shape == (2, 3, 301, 2, 6)
    solo_steps = steps | {"key": KEY}
    for game, rate, start in [(0, 0, 0), (1, 2, 300), (1, 0, 150)]:
        solo = mj.flow(
            mj.games.zero_sum(payoffs[game]),
            ENTROPY,
            starts[start],
            2.05,
            rate=[0.5, 1.0, 2.0][rate],
            **solo_steps,
        )
        close(
            batch.strategies[game, rate, start, 1],
            solo.strategies,
            1e-6 if "noise" in steps else 1e-7,
        )


def test_a_hard_member_leaves_an_easy_one_alone():
    games = mj.games.zero_sum(PENNIES * np.array([1, 1000])[:, None, None])
    start = [0.8, 0.2, 0.5, 0.5]
    with pytest.warns(
        RuntimeWarning, match=r"1 of 2 members failed \(1 max_steps_reached\)"
    ) as warned:
        run = mj.flow(games, ENTROPY, start, [0.001, 10], max_steps=1000)
    assert len(warned) == 1
    assert list(np.asarray(run.status)) == ["ok", "max_steps_reached"]
    assert run.ok.tolist() == [True, False]
    assert np.isfinite(run.strategies[1, 0]).all()
    assert np.isnan(run.strategies[1, 1]).all()
    close(run.strategies[0], mj.flow(games[0], ENTROPY, start, [0.001, 10]).strategies, 1e-9)


@pytest.mark.parametrize("steps", [{}, {"dt": 0.01}])
def test_a_blow_up_fails_from_then_on(steps):
    game = mj.games.variational(lambda y: -(y**2), mj.Reals(1))
    record = ["strategies", {"positive": lambda state: state.strategy[0] > 0}]
    with pytest.warns(RuntimeWarning, match="not_finite"):
        run = mj.flow(game, mj.Euclidean(), [[1], [-1]], [0.5, 2, 3], record=record, **steps)
    close(run.strategies[:, 0, 0], [2, -2 / 3], 1e-7)
    assert np.isnan(run.strategies[0, 1:]).all()
    assert np.isnan(run["positive"][0, 1:]).all()
    close(run.strategies[1, 2], -1 / 4, 1e-7)
    assert (run.status == "not_finite").tolist() == [True, False]


def test_an_implicit_step_that_cannot_be_solved_fails():
    game = mj.games.variational(lambda y: -(y**2), mj.Reals(1))
    with pytest.warns(RuntimeWarning, match="solver_failed"):
        run = mj.flow(game, mj.Euclidean(), [[1], [-0.01]], 1, dt=1, solver=diffrax.ImplicitEuler())
    close(run.strategies[1], (1 - 1.04**0.5) / 2, 1e-8)


def test_chattering_at_a_singularity_fails_rather_than_hangs():
    game = mj.games.variational(lambda y: 1 / y, mj.Reals(1))
    with pytest.warns(RuntimeWarning, match="step_too_small"):
        run = mj.flow(game, mj.Euclidean(), [1.0], [0.25, 1])
    close(run.strategies[0], 0.5**0.5, 1e-8)


def test_bad_traced_values_fail_their_own_member():
    def run(payoff, q, start, rate, times, magnet):
        game = mj.games.zero_sum(payoff * PENNIES)
        starts, magnets = (jnp.array([y, 1 - y, 0.5, 0.5]) for y in (start, magnet))
        return mj.flow(game, mj.Tsallis(q), starts, times, rate=rate, magnet=magnets, dt=0.1)

    good = np.tile([1, 0.5, 0.8, 1, 1, 0.5], (7, 1))
    good[np.arange(1, 7), np.arange(6)] = [np.inf, -1, 1.5, -1, -1, 0]
    result = jax.jit(jax.vmap(run))(*good.T)
    causes = [
        "ok",
        "invalid_game",
        "invalid_mirror",
        "start_outside_domain",
        "invalid_option",
        "invalid_option",
        "invalid_magnet",
    ]
    assert list(np.asarray(result.status)) == causes
    assert np.isfinite(result.strategies[0]).all()
    assert np.isnan(result.strategies[1:]).all()


def test_a_bad_map_built_under_vmap_fails_alone():
    maps = jax.vmap(mj.Quadratic)(jnp.array([[[1.0]], [[-1.0]]]))
    with pytest.warns(RuntimeWarning, match="invalid_mirror"):
        run = mj.flow(decay(), maps, [1.0], 1)
    close(run.strategies[0], np.exp(-1), 1e-8)


@pytest.mark.parametrize(
    "mirror", [ENTROPY, mj.Tsallis(0.5), mj.Regularizer(lambda y: jnp.sum(y * jnp.log(y)))]
)
def test_a_boundary_start_stays_on_its_face(mirror):
    starts = [[0, 0.5, 0.5, 0.2, 0.3, 0.5], [1, 0, 0, 0, 1, 0]]
    run = mj.flow(GAME, mirror, starts, 3, discount=0.1, record=["strategies", "scores", "gap"])
    face = mj.flow(mj.games.zero_sum(RPS[1:]), mirror, starts[0][1:], 3, discount=0.1)
    assert run.strategies[0, 0] == 0
    assert run.scores[0, 0] == -np.inf
    close(run.strategies[0, 1:], face.strategies, 1e-7)
    close(run.strategies[1], starts[1], 1e-12)
    close(run["gap"][1], 2)


def test_starts_on_the_sides_of_a_box():
    game = mj.games.affine(np.zeros((3, 3)), [1, 1, -1], mj.Box(np.zeros(3), 2))
    close(mj.flow(game, ENTROPY, [2, 1, 0], 1).strategies, [2, 2 * jax.nn.sigmoid(-1.0), 0], 1e-9)


@every_kind_of_step
def test_continuing_equals_not_stopping(steps):
    record = ["strategies", "average", "regret", "best_gap"]
    starts = np.stack([RPS_START, [0, 0.5, 0.5, 1, 0, 0]])
    whole = mj.flow(GAME, ENTROPY, starts, [1.55, 3], record=record, **steps)
    first = mj.flow(GAME, ENTROPY, starts, [0.5, 1.25], record=record, **steps)
    rest = mj.flow(GAME, ENTROPY, first, [1.55, 3], record=record, **steps | {"key": None})
    for name in record if steps else record[:3]:
        close(rest[name], whole[name], 1e-14 if steps else 1e-8)


def test_continuing_with_other_steps():
    first = mj.flow(decay(), mj.Euclidean(), [1.0], 0.25, dt=0.1)
    second = mj.flow(decay(), mj.Euclidean(), first, [0.26, 0.5], dt=0.03)
    close(second.strategies[:, 0], np.exp([-0.26, -0.5]), 1e-9)
    third = mj.flow(decay(), mj.Euclidean(), second, 1, rate=[1, 2])
    close(third.strategies[:, 0], np.exp([-1, -1.5]), 1e-8)


def test_linspace_times_land_on_the_grid(float32):
    run = mj.flow(
        decay(), mj.Euclidean(), [1.0], jnp.linspace(0, 10, 101), dt=0.1, solver=diffrax.Euler()
    )
    close(run.strategies[:, 0], 0.9 ** np.arange(101), 0, 1e-5)


def test_records_against_closed_forms():
    # Only the first action pays, so its share is a sigmoid of the time.
    game, times = mj.games.symmetric([[1, 1], [0, 0]]), np.array([0, 1, 1, 30])
    own = {
        "odds": lambda s: s.score[0] - s.score[1],
        "h": lambda s: s.mirror.value(s.strategy, s.game.domains[0]),
        "t": lambda s: s.time,
    }
    names = ["played", "costs", "gap", "residual", "average", "average_gap", "best_gap", "regret"]
    run = mj.flow(game, ENTROPY, None, times, record=[*names, own])
    share, total = jax.nn.sigmoid(times * 1.0), np.logaddexp(0, times) - np.log(2)
    average = np.append(0.5, total[1:] / times[1:])
    expected = [
        np.stack([share, 1 - share], 1),
        -share[:, None],
        1 - share,
        (1 - share) * 2**0.5,
        np.stack([average, 1 - average], 1),
        1 - average,
        1 - share,
        (times - total)[:, None],
    ]
    for name, values in zip(names, expected, strict=True):
        close(run[name], values, 1e-8)
    close(run["odds"], times, 1e-8)
    close(run["t"], times)
    close(run["h"][0], -np.log(2))
    with pytest.raises(KeyError, match="'strategies' was not recorded"):
        _ = run.strategies


def test_the_best_gap_covers_unrecorded_steps():
    options = {"dt": 0.1, "record": ["gap", "best_gap"]}
    dense = mj.flow(GAME, ENTROPY, RPS_START, np.arange(101) / 10, **options)
    close(mj.flow(GAME, ENTROPY, RPS_START, 10, **options)["best_gap"], dense["gap"].min())
    assert dense["gap"].min() < dense["gap"][-1] - 0.01


@pytest.mark.parametrize(("steps", "expected"), [({}, np.log(99)), ({"dt": 0.25}, 4.75)])
def test_first_times(steps, expected):
    record = {
        "soon": mj.FirstTime(lambda s: s.strategy[0] > 0.99),
        "at once": mj.FirstTime(lambda s: s.strategy[0] > 0),
        "never": mj.FirstTime(lambda s: s.strategy[0] > 2),
    }
    run = mj.flow(
        mj.games.symmetric([[1, 1], [0, 0]]), ENTROPY, None, [1, 100], record=[record], **steps
    )
    close(run["soon"], [np.inf, expected], 1e-7)
    close(run["at once"], 0)
    close(run["never"], np.inf)


def test_a_passing_visit_is_not_stepped_over():
    # Scores move in straight lines, so their error alone would allow one step for the whole run.
    between = mj.FirstTime(lambda s: (s.strategy[0] > 0.4) & (s.strategy[0] < 0.6))
    run = mj.flow(
        mj.games.symmetric([[1, 1], [0, 0]]),
        ENTROPY,
        mj.Scores([-5, 0]),
        100,
        record=[{"in": between}],
    )
    close(run["in"], 5 + np.log(2 / 3), 1e-7)


def test_precision():
    start = RPS_START.astype(np.float32)
    assert mj.flow(GAME, ENTROPY, start, np.arange(2.0), rate=0.5).strategies.dtype == np.float32
    assert mj.flow(mj.games.zero_sum(RPS), ENTROPY, start, 1).strategies.dtype == np.float64
    assert mj.flow(GAME, ENTROPY, None, 1).strategies.dtype == np.float64


@pytest.mark.parametrize("fixed", [False, True])
def test_new_values_never_recompile(fixed):
    def operator(y, slope):
        return slope * y

    def run(value):
        game = mj.games.variational(operator, mj.Box(-value, value), value)
        options = (
            {"dt": value / 7, "noise": mj.noise.Additive(value), "key": jax.random.key(int(value))}
            if fixed
            else {"rtol": 1e-6 * value}
        )
        mj.flow(
            game,
            mj.Tsallis(value),
            [value / 2],
            10 * value**3,
            rate=value,
            discount=value - 1,
            temperature=value,
            **options,
        )

    assert flows_compiled(lambda: run(1)) == 1
    assert flows_compiled(lambda: run(2.5)) == 0


def test_objects_cross_jit_as_pytrees():
    @jax.jit
    @chex.assert_max_traces(1)
    def end(game, mirror, noise):
        return mj.flow(game, mirror, [1.0], 1, dt=0.1, noise=noise, key=KEY)

    def quadratic(y, c):
        return c * y @ y

    for c in (1.0, 2.0):
        game = mj.games.continuous([quadratic], mj.Reals(1), c)
        close(end(game, mj.Quadratic([[c]]), mj.noise.Additive(0.0)).strategies, 0.8**10)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_progress_reaches_the_end_and_changes_nothing(wrap, capsys):
    starts = GAME.sample(KEY, 301)
    shown = wrap(lambda y: mj.flow(GAME, ENTROPY, y, [1, 5], progress=True).strategies)(starts)
    jax.effects_barrier()
    printed = capsys.readouterr().err
    assert printed.count("301 runs") == printed.count("100%") == 1
    close(shown, mj.flow(GAME, ENTROPY, starts, [1, 5]).strategies, 1e-9)


def test_xarray_and_repr():
    rates = np.array([[0.5], [1.0]])
    run = mj.flow(
        GAME,
        ENTROPY,
        GAME.sample(KEY, 3),
        [0, 1],
        rate=rates,
        record=["strategies", "costs", "gap"],
    )
    data = run.to_xarray(rate=rates, start=None)
    assert data.strategies.dims == ("rate", "start", "time", "coordinate")
    assert data.costs.dims[-1] == "player"
    assert list(data.action.values[:3]) == ["rock", "paper", "scissors"]
    close(data.gap.sel(rate=0.5, time=1), run["gap"][0, :, 1])
    assert (data.status == "ok").all()
    assert (
        repr(run)
        == "Run(to time 1; 6 ok; strategies=(2, 3, 2, 6), costs=(2, 3, 2, 2), gap=(2, 3, 2))"
    )
    with pytest.raises(ValueError, match="each batch axis"):
        run.to_xarray(start=range(3))


def test_players_of_one_name_get_labels_of_their_own():
    game = mj.games.zero_sum(np.eye(2), players=["firm", "firm"])
    data = mj.flow(game, mj.Entropy(), None, 1, record=["costs"]).to_xarray()
    close(data.costs.sel(player="firm 2"), 0.5)


@pytest.mark.parametrize("steps", [{}, {"dt": 0.0625}])
def test_a_float32_run_goes_on_in_float64_from_its_own_end(steps):
    with jax.enable_x64(False):
        first = mj.flow(decay(), mj.Euclidean(), [1.0], 0.1, **steps)  # which ends at 0.100000001
    later = mj.flow(decay(np.float64(1)), mj.Euclidean(), first, [0.1, 1], **steps)
    assert later.strategies.dtype == jnp.float64
    close(later.strategies[:, 0], np.exp([-0.1, -1]), 1e-6)
