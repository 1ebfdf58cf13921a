"""Batches, records, continuation, loops of one's own, derivatives and errors."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import RPS, RPS_START, check_derivatives, close, decay

GAME, ENTROPY, KEY = mj.games.rock_paper_scissors(), mj.Entropy(), jax.random.key(0)
EVERYTHING = {
    "step_size": mj.AdaptiveStep(0.5),
    "oracle": mj.oracles.Delayed(mj.oracles.Bandit(mj.PowerLaw(0.2, 0.25)), 2),
    "rule": mj.rules.Optimistic(),
    "lazy": False,
    "discount": 0.1,
}


def test_a_member_equals_its_solo_run():
    starts, sizes = GAME.sample(KEY, 301), np.array([[0.01], [0.1]])
    options = {"oracle": mj.oracles.Bandit(0.05), "record": ["strategies", "actions"]}
    batch = mj.play(GAME, ENTROPY, starts, [10, 50], step_size=sizes, key=KEY, **options)
    solo = mj.play(
        GAME,
        ENTROPY,
        starts[300],
        50,
        step_size=0.1,
        key=jax.random.split(KEY, (2, 301))[1, 300],
        **options,
    )
    close(batch.strategies[1, 300, 1], solo.strategies)
    assert batch["actions"][1, 300, 1].tolist() == solo["actions"].tolist()
    assert batch.to_xarray(step_size=sizes, start=None).actions.dims == (
        "step_size",
        "start",
        "time",
        "player",
    )


def test_records_cover_every_round():
    steps = 0.5 / np.sqrt(np.arange(40) + 1)
    below = mj.FirstTime(lambda state: state.strategy[0] < 0.3)
    options = {"step_size": mj.PowerLaw(0.5, 0.5), "rule": mj.rules.Optimistic()}
    dense = mj.play(
        GAME, ENTROPY, RPS_START, range(41), record=["strategies", "played", "gap"], **options
    )
    record = ["average", "average_gap", "best_gap", "regret", {"below": below}]
    sparse = mj.play(GAME, ENTROPY, RPS_START, [0, 40], record=record, **options)
    played = np.asarray(dense["played"][:40])
    average = steps @ played / steps.sum()
    close(sparse["average"], [RPS_START, average])
    close(sparse["average_gap"][1], GAME.gap(average))
    close(sparse["best_gap"][1], dense["gap"].min())
    close(sparse["below"], [np.inf, np.argmax(dense.strategies[:, 0] < 0.3)])
    earned = np.einsum("ka,ab,kb->", played[:, :3], RPS, played[:, 3:])
    best = [(RPS @ played[:, 3:].sum(0)).max(), (-played[:, :3].sum(0) @ RPS).max()]
    close(sparse["regret"], [[0, 0], [best[0] - earned, best[1] + earned]])
    assert np.abs(played - dense.strategies[:40]).max() > 0.01


def test_memory_does_not_grow_with_the_rounds():
    def memory(rounds):
        run = jax.jit(
            lambda y: mj.play(GAME, ENTROPY, y, rounds, step_size=0.1, record=["average_gap"])[
                "average_gap"
            ]
        )
        return run.lower(np.ones((1000, 6))).compile().memory_analysis().temp_size_in_bytes

    assert memory(10**8) == memory(100)


def test_continuing_and_stepping_by_hand_equal_not_stopping():
    starts, record = GAME.sample(KEY, 3), ["strategies", "average", "regret", "best_gap"]
    whole = mj.play(GAME, mj.Euclidean(), starts, 20, key=KEY, record=record, **EVERYTHING)
    first = mj.play(GAME, mj.Euclidean(), starts, 7, key=KEY, record=record, **EVERYTHING)
    rest = mj.play(GAME, mj.Euclidean(), first, 20, record=record, **EVERYTHING)
    for name in record:
        close(rest[name], whole[name], 1e-14)
    learner = mj.learner(GAME, mj.Euclidean(), **EVERYTHING)
    state, _ = jax.lax.scan(
        lambda s, _: (learner.step(s), None), learner.init(starts, KEY), length=20
    )
    close(state.strategy, whole.strategies, 1e-14)
    assert state.round.tolist() == [20] * 3


def test_a_learner_takes_a_new_game_each_round_and_has_derivatives():
    def end(step_size):
        learner = mj.learner(decay(), mj.Euclidean(), step_size=step_size)
        state = learner.init([0.0])
        for target in (1.0, 3.0):
            state = learner.step(state, decay(target=target))
        return state.strategy[0]

    close(jax.value_and_grad(end)(0.5), (1.75, 3.0))


def test_networks_as_players():
    # Each network must match the other on the data, and the first must fit a line as well.
    data = jnp.linspace(-1, 1, 8)[:, None]
    first, second = eqx.nn.Linear(1, 1, key=KEY), eqx.nn.MLP(1, 1, 8, 1, jnp.tanh, key=KEY)
    costs = [
        lambda a, b: jnp.mean((jax.vmap(a)(data) - 0.5 * data - 1) ** 2),
        lambda a, b: jnp.mean((jax.vmap(b)(data) - jax.vmap(a)(data)) ** 2),
    ]
    game = mj.games.continuous(costs, [mj.Parameters(first), mj.Parameters(second)])
    assert game.sizes == (2, 25)
    assert eqx.tree_equal(game.split(game.join(first, second)), (first, second))
    run = mj.play(
        game,
        mj.Euclidean(),
        game.sample(KEY, 4),
        3000,
        step_size=0.05,
        record=["strategies", "costs"],
    )
    lines, networks = game.split(run.strategies)
    close(lines.weight, np.full((4, 1, 1), 0.5), 1e-8)
    close(run["costs"], 0, 2e-3)
    close(game.join(lines, networks), run.strategies, 0)
    with pytest.raises(ValueError, match="must be a module like"):
        game.join(second, first)


@pytest.mark.parametrize(
    "options",
    [
        {"rule": mj.rules.Optimistic(), "alternate": True, "lazy": False},
        {"rule": mj.rules.Clairvoyant()},
        {
            "oracle": mj.oracles.Bandit(0.1),
            "key": KEY,
            "derivative": "path",
            "rule": mj.rules.Extragradient(),
        },
    ],
    ids=["alternating", "implicit", "sampled"],
)
def test_derivatives(options):
    def loss(p):
        game, start = mj.games.zero_sum(RPS + p[0] * np.eye(3)), mj.Scores(p[1] * RPS_START)
        run = mj.play(
            game,
            ENTROPY,
            start,
            [5, 20],
            step_size=p[2],
            discount=p[3],
            record=["strategies", "regret"],
            **options,
        )
        return run.strategies[:, 0].sum() + run["regret"].sum()

    check_derivatives(loss, [0.3, 1.0, 0.2, 0.1])


def test_a_diverging_member_fails_alone_and_spares_the_gradient():
    def ends(slope):
        game = mj.games.affine(slope.reshape(1, 1), [0], mj.Reals(1))
        return mj.play(game, mj.Euclidean(), [1.0], 200, step_size=[0.01, 1000])

    run = jax.jit(ends)(jnp.asarray(1.0))
    assert list(np.asarray(run.status)) == ["ok", "not_finite"]
    close(jax.jit(jax.grad(lambda s: jnp.nansum(ends(s).strategies)))(1.0), -2 * 0.99**199)


def test_traced_rounds_and_unsound_traced_values():
    def run(q, rounds):
        return mj.play(
            GAME,
            mj.Tsallis(q),
            RPS_START,
            rounds,
            step_size=0.1,
            oracle=mj.oracles.Bandit(),
            key=KEY,
            record=["actions"],
        )

    result = jax.jit(jax.vmap(run))(np.array([0.5, 1.5, 0.5]), np.array([5, 5, 2.5]))
    assert list(np.asarray(result.status)) == ["ok", "invalid_option", "invalid_option"]
    assert (result["actions"] >= 0).all(1).tolist() == [True, False, False]


@mj.backend("lanes")
def test_programs_hold_no_callbacks():
    program = jax.jit(lambda y: mj.play(GAME, ENTROPY, y, 10, key=KEY, **EVERYTHING).strategies)
    for platform in ("cuda", "tpu"):
        assert (
            "callback"
            not in program.trace(np.ones((100, 6))).lower(lowering_platforms=(platform,)).as_text()
        )


BANDIT = {"oracle": mj.oracles.Bandit(), "key": KEY}
COURNOT = {"game": mj.games.cournot([3], [[0], [0]]), "mirror": mj.Euclidean(), "start": None}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (BANDIT | {"mirror": mj.Euclidean()}, "Give `exploration` above 0"),
        (
            BANDIT | {"mirror": mj.PerPlayer(ENTROPY, mj.Tsallis([0.5, 1.5]))},
            "reaches the boundary",
        ),
        (BANDIT | COURNOT, "only a finite game has"),
        (BANDIT | {"key": None}, "needs a key"),
        (BANDIT | {"rule": mj.rules.Clairvoyant()}, "may have no solution"),
        (BANDIT | {"oracle": mj.oracles.Bandit(1.5)}, "at most 1"),
        (BANDIT | {"oracle": mj.oracles.OnePoint(0.5)}, "`radius` is too large"),
        (BANDIT | {"oracle": mj.oracles.Minibatch(8)}, "gaussian_gan"),
        ({"oracle": lambda game, y, key: jax.random.normal(key, y.shape)}, "needs a key"),
        ({"oracle": lambda game, y, key: y[:2]}, "`oracle` must return"),
        ({"oracle": mj.oracles.Exact}, "`oracle` must be"),
        ({"rule": "optimistic"}, "`rule` must be"),
        ({"step_size": -0.1}, "`step_size` must be finite and not negative"),
        ({"rounds": 2.5}, "whole numbers"),
        ({"rounds": [3, 2]}, "never decreasing"),
        ({"record": ["actions"]}, "nothing is sampled"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_unsound_requests_are_refused(changes, message, wrap):
    arguments = {
        "game": GAME,
        "mirror": ENTROPY,
        "start": RPS_START,
        "rounds": 3,
        "step_size": 0.1,
    } | changes
    with pytest.raises(ValueError, match=message):
        wrap(lambda: mj.play(**arguments))()


def test_a_flow_and_a_play_do_not_share_a_clock():
    with pytest.raises(ValueError, match="is a flow"):
        mj.play(GAME, ENTROPY, mj.flow(GAME, ENTROPY, None, 1), 3, step_size=0.1)
    with pytest.raises(ValueError, match="is a play"):
        mj.flow(GAME, ENTROPY, mj.play(GAME, ENTROPY, None, 1, step_size=0.1), 3)


def test_a_gradient_through_many_rounds_of_a_continued_run():
    first = mj.play(decay(), mj.Euclidean(), [1.0], 10, step_size=0.0)
    slope = jax.jit(
        jax.grad(lambda s: mj.play(decay(), mj.Euclidean(), first, 5010, step_size=s).strategies[0])
    )
    close(slope(1e-4), -5000 * (1 - 1e-4) ** 4999, 1e-8)


def test_exploration_that_outgrows_one_fails():
    oracle = mj.oracles.Bandit(mj.PowerLaw(0.5, -1))
    with pytest.warns(RuntimeWarning, match="not_finite"):
        mj.play(GAME, ENTROPY, RPS_START, 20, step_size=0.01, oracle=oracle, key=KEY)


def test_greedy_play_under_ones_own_steep_map_loses_nothing(float32):
    mirror = mj.Regularizer(lambda y: jnp.sum(y * jnp.log(y)))
    rounds = {"step_size": 1, "lazy": False}
    there = mj.play(mj.games.symmetric([[1, 1], [0, 0]]), mirror, None, 40, **rounds)
    close(
        mj.play(mj.games.symmetric([[0, 0], [1, 1]]), mirror, there, 80, **rounds).strategies,
        0.5,
        1e-4,
    )


def test_clairvoyant_play_with_a_large_constant_in_the_payoffs(float32):
    shifts = np.array([0, 1000])[:, None, None]
    games = mj.games.normal_form(shifts + RPS, shifts - RPS)
    run = mj.play(games, ENTROPY, RPS_START, 20, step_size=1, rule=mj.rules.Clairvoyant())
    close(run.strategies[1], run.strategies[0], 1e-3)
