"""Users' functions keep the outside values that they had when they were given."""

import copy
import pickle
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import close, decay, flows_compiled

pytestmark = pytest.mark.jax_version

EUCLIDEAN, LINE = mj.Euclidean(), mj.Reals(1)
OUTSIDE = 1.0


def step(game=None, mirror=EUCLIDEAN, **options):
    """After one step of 0.1 from 1. In the game `decay(a)` that is `1 - 0.1 a`."""
    options = {"step_size": 0.1} | options
    return mj.play(game or decay(), mirror, [1.0], 1, **options)


def test_each_game_has_the_values_from_when_it_was_built(monkeypatch):
    cell, table, array, settings = 1.0, {"a": 1.0}, np.ones(1), types.SimpleNamespace(a=1.0)

    def helper():
        return OUTSIDE

    def cost(y):
        return cell * table["a"] * settings.a * helper() * (array * y) @ y / 2

    games = [mj.games.continuous([cost], LINE)]
    cell = 2.0
    games.append(mj.games.continuous([cost], LINE))
    table["a"] = 1.5
    games.append(mj.games.continuous([cost], LINE))
    array[0] = 2
    games.append(mj.games.continuous([cost], LINE))
    settings.a = 0.5
    games.append(mj.games.continuous([cost], LINE))
    monkeypatch.setitem(globals(), "OUTSIDE", 3.0)
    games.append(mj.games.continuous([cost], LINE))
    close([game.pseudogradient([1.0])[0] for game in games], [1, 2, 3, 6, 3, 9])
    close([step(game).strategies[0] for game in games[:2]], [0.9, 0.8])


@pytest.mark.parametrize(
    "part", ["operator", "aggregate", "regularizer", "schedule", "oracle", "record", "partial"]
)
def test_a_changed_variable_is_seen_and_an_unchanged_one_compiles_nothing(part):
    outside = {"a": 1.0}

    def scaled(y, *_):
        return outside["a"] * y

    def aggregate(own, total, weight):
        return weight * outside["a"] * own @ total / 2

    def h(y):
        return y @ y / (2 * outside["a"])

    def schedule(_):
        return 0.1 * outside["a"]

    def oracle(game, strategy, key):
        return scaled(strategy)

    def record(state):
        return 1 - outside["a"] * (1 - state.strategy)

    run = {
        "operator": lambda: step(mj.games.variational(scaled, LINE)).strategies,
        "aggregate": lambda: step(mj.games.aggregative(aggregate, LINE, [1.0])).strategies,
        "regularizer": lambda: step(mirror=mj.Regularizer(h)).strategies,
        "schedule": lambda: step(step_size=schedule).strategies,
        "oracle": lambda: step(oracle=oracle).strategies,
        "record": lambda: step(record=[{"own": record}])["own"],
        "partial": lambda: step(step_size=jax.tree_util.Partial(scaled, jnp.array(0.1))).strategies,
    }[part]
    close(run(), 0.9, 1e-9)
    assert flows_compiled(run) == 0
    outside["a"] = 5.0
    close(run(), 0.5, 1e-9)


def test_an_analysis_sees_a_changed_variable():
    def step_size(_):
        return 0.1 * a

    for a in (1.0, 2.0):
        exponents = mj.analysis.lyapunov_exponents(decay(), EUCLIDEAN, [1], 20, step_size=step_size)
        close(exponents, np.log(1 - 0.1 * a), 1e-9)


def test_a_map_keeps_its_variables_or_says_that_it_cannot():
    def h(y):
        return a * y @ y / 2

    maps = []
    for a in (1.0, 5.0):  # noqa: B007
        maps.append(mj.Regularizer(h))
    close([each.value([1.0], LINE) for each in maps], [0.5, 2.5])

    table = {"a": 1.0}
    unused = mj.Regularizer(lambda y: table["a"] * y @ y)
    table["a"] = 5.0
    with pytest.raises(ValueError, match=r"`h` reads something from outside.*`params`"):
        unused.value([1.0], LINE)


def test_a_function_may_read_a_traced_variable_again_and_again():
    outside = {}

    def operator(y):
        return outside["a"] * y

    def gradient(a):
        outside["a"] = a
        return mj.games.variational(operator, LINE).pseudogradient([2.0])[0] ** 2

    close([jax.grad(gradient)(a) for a in (1.0, 3.0)], [8, 24])


def test_an_oracle_s_schedule_may_read_a_traced_variable():
    def ok(share):
        oracle, game = mj.oracles.Bandit(lambda _: share), mj.games.matching_pennies()
        return mj.play(
            game, EUCLIDEAN, None, 0, step_size=0.1, oracle=oracle, key=jax.random.key(0)
        ).ok

    assert jax.jit(jax.vmap(ok))(np.array([0.2, 0])).tolist() == [True, False]


def test_a_changed_rule_of_differentiation_is_seen():
    outside, same = {}, jax.custom_jvp(lambda y: y)
    same.defjvps(lambda tangent, *_: outside["a"] * tangent)

    def cost(y):
        return same(y).sum()

    for outside["a"] in (1.0, 5.0):
        close(mj.games.continuous([cost], LINE).pseudogradient([0.0]), outside["a"])


def squares(y):
    return jnp.sum(y**2)


def test_a_game_can_be_copied_and_pickled():
    game = mj.games.continuous([squares], LINE)
    for twin in (copy.deepcopy(game), pickle.loads(pickle.dumps(game))):
        close(twin.pseudogradient([3.0]), 6)
