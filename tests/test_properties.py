"""Laws that hold for random games, domains and maps. Each test draws one seeded batch of them."""

import jax
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import close

COUNT, SIZES = 48, (3, 4)
TIMES, ROUNDS = np.array([0.35, 1, 2]), np.array([4, 11, 30])
RECORD = ["strategies", "played", "average", "regret"]


def random_settings(kind, rng):
    """A batch of three-dimensional domains, a test of membership, and the maps that suit them."""
    low, size = rng.normal(size=(COUNT, 3)), rng.uniform(0.2, 5, (COUNT, 3))
    root = rng.normal(size=(COUNT, 3, 3))
    smooth = [mj.Euclidean(), mj.Quadratic(root @ root.mT + np.eye(3))]
    curved = [mj.Euclidean(), mj.Entropy(), mj.Tsallis(rng.uniform(0, 2, COUNT))]
    return {
        "simplex": lambda: (
            mj.Simplex(3, size[:, 0]),
            lambda y: (y >= 0).all() and np.allclose(y.sum(-1), size[:, 0], rtol=1e-12),
            curved,
        ),
        "box": lambda: (
            mj.Box(low, low + size),
            lambda y: ((low <= y) & (y <= low + size)).all(),
            curved,
        ),
        "orthant": lambda: (mj.Orthant(3), lambda y: (y >= 0).all(), curved[:2]),
        "ball": lambda: (
            mj.Ball(3, size[:, 0]),
            lambda y: (np.linalg.norm(y, axis=-1) <= size[:, 0] * (1 + 1e-12)).all(),
            [mj.Euclidean(), mj.LogBarrier()],
        ),
        "reals": lambda: (mj.Reals(3), lambda y: np.isfinite(y).all(), smooth),
    }[kind]()


@pytest.mark.parametrize("kind", ["simplex", "box", "orthant", "ball", "reals"])
def test_choices_are_feasible_invert_scores_and_obey_fenchel_and_young(kind):
    rng = np.random.default_rng(0)
    domain, contains, mirrors = random_settings(kind, rng)
    scores, others = rng.normal(size=(2, COUNT, 3)) * rng.uniform(0.1, 3, (2, COUNT, 1))

    def laws(mirror, domain):
        y, p = mirror.choice(scores, domain), mirror.choice(others, domain)
        conjugate = mirror.conjugate(scores, domain)
        slack = [mirror.value(z, domain) + conjugate - (scores * z).sum(-1) for z in (y, p)]
        again = mirror.choice(mirror.score(y, domain), domain)
        return y, again, *slack, mirror.coupling(p, scores, domain)

    for mirror in mirrors:
        y, again, tight, slack, coupling = map(np.asarray, jax.jit(laws)(mirror, domain))
        assert contains(y)
        close(again, y, 1e-9)
        close(tight, 0, 1e-9)
        close(coupling, slack, 1e-9)
        assert slack.min() > -1e-9
        assert np.median(slack) > 0.01


def draw(seed):
    """Payoffs for two players, the index of a Tsallis map, a start and a key for each member."""
    rng = np.random.default_rng(seed)
    start = np.hstack([rng.dirichlet(np.ones(size), COUNT) for size in SIZES])
    keys = jax.random.split(jax.random.key(seed), COUNT)
    return rng.normal(size=(2, COUNT, *SIZES)), rng.uniform(0.3, 2, COUNT), start, keys


def adaptive(game, mirror, start, keys, which):
    return mj.flow(game, mirror, start, TIMES[which], record=RECORD)


def noisy(game, mirror, start, keys, which):
    noise = mj.noise.Additive(0.3)
    return mj.flow(game, mirror, start, TIMES[which], noise=noise, dt=0.1, key=keys, record=RECORD)


def optimistic(game, mirror, start, keys, which):
    options = {"rule": mj.rules.Optimistic(), "lazy": False, "alternate": True, "record": RECORD}
    return mj.play(game, mirror, start, ROUNDS[which], step_size=0.1, **options)


def bandit(game, mirror, start, keys, which):
    options = {"oracle": mj.oracles.Bandit(0.1), "key": keys, "record": RECORD}
    return mj.play(game, mirror, start, ROUNDS[which], step_size=mj.PowerLaw(0.1, 0.5), **options)


def records(dynamics, payoffs, q, start, keys, which=(0, 2)):
    run = dynamics(mj.games.normal_form(*payoffs), mj.Tsallis(q), start, keys, list(which))
    return {name: np.asarray(run[name]) for name in RECORD}, run


def agree(first, second, dynamics):
    for name in RECORD:
        close(first[name], second[name], 2e-6 if dynamics is adaptive else 1e-10)


EVERY = pytest.mark.parametrize("dynamics", [adaptive, noisy, optimistic, bandit])


@EVERY
@pytest.mark.parametrize("seed", range(3))
def test_strategies_stay_feasible_at_any_scale(dynamics, seed):
    payoffs, *rest = draw(seed)
    found, _ = records(dynamics, payoffs * 10.0**seed, *rest)
    for name in ("strategies", "played", "average"):
        assert found[name].min() >= (-1e-8 if name == "average" else 0)
        close(np.add.reduceat(found[name], [0, SIZES[0]], axis=-1), 1, 1e-10)


@pytest.mark.parametrize("dynamics", [adaptive, noisy, optimistic])  # a bandit sees the level
def test_what_a_player_cannot_influence_changes_nothing(dynamics):
    payoffs, *rest = draw(3)
    rng = np.random.default_rng(3)
    shifted = [
        payoffs[0] + rng.normal(0, 100, (COUNT, 1, SIZES[1])),
        payoffs[1] + rng.normal(0, 100, (COUNT, SIZES[0], 1)),
    ]
    agree(records(dynamics, shifted, *rest)[0], records(dynamics, payoffs, *rest)[0], dynamics)


@pytest.mark.parametrize("dynamics", [adaptive, optimistic])  # draws belong to their coordinates
def test_relabelling_actions_relabels_the_result(dynamics):
    payoffs, q, start, keys = draw(4)
    rows, columns = np.array([2, 0, 1]), np.array([1, 3, 0, 2])
    order = np.hstack([rows, SIZES[0] + columns])
    before, _ = records(dynamics, payoffs, q, start, keys)
    after, _ = records(dynamics, payoffs[..., rows, :][..., columns], q, start[:, order], keys)
    moved = {name: x if name == "regret" else x[..., order] for name, x in before.items()}
    agree(after, moved, dynamics)


@EVERY
def test_a_batch_equals_its_members(dynamics):
    payoffs, q, start, keys = draw(5)
    batch, _ = records(dynamics, payoffs, q, start, keys)
    for i in range(0, COUNT, 7):
        solo, _ = records(dynamics, payoffs[:, i], q[i], start[i], keys[i])
        agree(solo, {name: x[i] for name, x in batch.items()}, dynamics)


@EVERY
def test_continuing_equals_not_stopping(dynamics):
    payoffs, q, start, keys = draw(6)
    whole, unbroken = records(dynamics, payoffs, q, start, keys, which=(1, 2))
    _, first = records(dynamics, payoffs, q, start, keys, which=(0, 0))
    later, continued = records(dynamics, payoffs, q, first, None, which=(1, 2))
    agree(later, whole, dynamics)
    if dynamics is not adaptive:
        jax.tree.map(np.testing.assert_array_equal, continued.end.point, unbroken.end.point)
