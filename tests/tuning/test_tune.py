"""`mj.tune`, on problems whose best learner is known."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import linalg, optimize

import mirrorjax as mj
from benchmarks.tuning import GOODS, markets
from tests.checks import close, decay

KEY = jax.random.key(0)
SLOPE = np.array([[4.0, 1.0], [1.0, 0.5]])
BOWL = mj.games.affine(SLOPE, [0, 0], mj.Reals(2))


def lines(rates):
    """Games with `F(y) = rate y`, whose residual from 1 is `rate |1 - step rate|^rounds`."""
    return jax.vmap(lambda rate: mj.games.affine(rate[None, None], [0.0], mj.Reals(1)))(
        jnp.asarray(rates)
    )


def test_a_tuned_map_needs_thirty_times_fewer_rounds_on_unseen_markets():
    (games, starts), unseen = markets(KEY, 32), markets(jax.random.key(1), 32)
    given = mj.Quadratic(np.eye(GOODS))
    tuned = mj.tune(games, given, starts, rounds=20, step_size=0.1, key=KEY, held_out=unseen)

    def rates(preconditioner):
        """In a duopoly the Jacobian's eigenvalues are 1 and 3 times those of the slope."""
        return np.multiply.outer(np.linalg.eigvals(preconditioner @ unseen[0].slope).real, [1, 3])

    plain = rates(np.eye(GOODS))
    least, most = plain.min((1, 2)), plain.max((1, 2))
    after = np.abs(1 - rates(tuned.step_size * np.linalg.inv(tuned.mirror.matrix))).max((1, 2))
    # Even against each market's own best Euclidean step.
    assert np.mean(np.log(after) / np.log((most - least) / (most + least))) > 30
    run = mj.play(unseen[0], tuned.mirror, unseen[1], 20, record="residual", **tuned.options)
    close(np.log(run["residual"]).mean(), tuned.held_out_loss, 1e-6)
    assert tuned.loss <= tuned.history["loss"].min()
    assert tuned.held_out_loss < tuned.baseline.held_out_loss - 8
    assert tuned.history["iteration"][[0, -1]].tolist() == [0, 1000]


def test_a_wild_optimizer_and_failing_members_leave_the_best_step():
    games = lines([1.0, 3.0, np.nan])

    def loss(run):
        return jnp.square(run.strategies).sum(-1) + 1

    with pytest.warns(RuntimeWarning, match="33.3% of the training members still fail"):
        tuned = mj.tune(
            games, mj.Euclidean(), [1.0], rounds=1, step_size=1e3, key=KEY, loss=loss,
            optimizer=optax.adam(20.0), iterations=10,
        )  # fmt: skip
    steps = np.linspace(0, 1, 10_001)
    losses = np.log((1 - steps) ** 2 + 1) + np.log((1 - 3 * steps) ** 2 + 1)
    close(tuned.baseline.step_size, steps[losses.argmin()], 0, 0.02)
    assert tuned.loss <= tuned.baseline.loss < tuned.history["loss"][[0, 1]].min()
    assert tuned.held_out_loss is None


def test_a_lucky_zero_does_not_decide_the_step_size():
    """Step 1 solves the first game exactly, and is the worst of the stable steps for the rest."""
    games = lines([1.0, *np.linspace(1.9, 2.0, 15)])
    tuned = mj.tune(games, mj.Euclidean(), [1.0], rounds=1, step_size=1.0, key=KEY, iterations=1)
    close(tuned.step_size, 0.51, 0.02)


def test_a_piecewise_step_size_learns_its_values_and_keeps_its_times(tmp_path):
    """Two rounds solve both games exactly, with the steps 1/4 and 1 in either order."""
    given = mj.Piecewise([1, 2], [0.1, 0.3, 0], period=3)
    tuned = mj.tune(
        lines([1.0, 4.0]), mj.Euclidean(), [1.0], rounds=3, step_size=given, key=KEY,
        loss=lambda run: jnp.square(run.strategies).sum(-1) + 1, iterations=300,
    )  # fmt: skip
    mj.tuning.save(tuned, tmp_path / "tuned.json")
    step_size = mj.tuning.load(tmp_path / "tuned.json").step_size
    close(step_size.values, [0.25, 1, 0], 1e-3)
    assert (step_size.times.tolist(), step_size.period, step_size.values[2]) == ([1, 2], 3, 0)


def test_a_line_search_learns_a_step_size_for_each_player():
    game = mj.games.affine(np.diag([1.0, 10.0]), [0, 0], [mj.Reals(1)] * 2)
    steps = mj.PerPlayer(optax.constant_schedule(0.1), 0.1)
    tuned = mj.tune(
        game, mj.Euclidean(), [1.0, 1.0], rounds=1, step_size=steps, key=KEY,
        loss=lambda run: jnp.square(run.strategies).sum() + 1,
        optimizer=optax.lbfgs(), iterations=20,
    )  # fmt: skip
    close([tuned.step_size[0](0), tuned.step_size[1]], [1, 0.1], 1e-6)


def test_members_that_overflow_do_not_stall_a_map_with_a_frozen_step(float32):
    """The second player cannot be rescaled, so no first move saves the stiff members."""
    stiffness = jnp.array([3.0, 3.0, 3.0, 9.0])
    games = jax.vmap(
        lambda s: mj.games.affine(jnp.diag(jnp.stack([s, 1])), [0, 0], [mj.Reals(1)] * 2)
    )(stiffness)
    mirror = mj.PerPlayer(mj.DiagonalQuadratic([1.0]), mj.Euclidean())
    tuned = mj.tune(
        games, mirror, [1.0, 0.0], rounds=40, step_size=1.0, key=KEY, learn="mirror", iterations=200
    )
    assert tuned.history["failed"][0] == 0.25
    assert tuned.step_size == 1
    assert tuned.loss < tuned.history["loss"][0] - 50
    assert tuned.history["failed"][-1] == 0


def test_a_flow_gains_only_by_the_shape_of_its_map():
    tuned = mj.tune(
        BOWL, mj.Quadratic(np.eye(2)), np.eye(2), times=2.0, dt=0.1, key=KEY, iterations=100,
        loss=lambda run: jnp.square(run.strategies).sum(),
    )  # fmt: skip
    inverse = np.linalg.inv(tuned.mirror.matrix)
    close(np.trace(inverse), 2, 1e-9)
    assert tuned.step_size is None
    assert tuned.options == {"rate": 1}

    def exact_loss(entries):
        inverse = np.array([[1 + entries[0], entries[1]], [entries[1], 1 - entries[0]]])
        return np.log(np.square(linalg.expm(-2 * inverse @ SLOPE)).sum())

    least = optimize.minimize(exact_loss, [0, 0], method="Nelder-Mead")
    close(tuned.loss, least.fun, 1e-3)


def test_noise_sets_the_scale_of_a_flow():
    """`y(1)` has mean `1 - e^-a` and variance `a sigma^2 (1 - e^-2a) / 2`, at `a = 1 / w`."""

    def loss(run):
        return jnp.square(run.strategies - 1).mean()

    tuned = mj.tune(
        decay(1.0, 1.0), mj.DiagonalQuadratic([5.0]), np.zeros((500, 1)), times=1.0, dt=0.01,
        noise=mj.noise.Additive(0.3), key=KEY, loss=loss, iterations=30,
    )  # fmt: skip
    a = np.linspace(0.1, 10, 1000)
    errors = np.exp(-2 * a) + a * 0.09 * (1 - np.exp(-2 * a)) / 2
    close(1 / tuned.mirror.weights, a[errors.argmin()], 0, 0.1)
    close(tuned.baseline.options["temperature"] * 5, 1 / a[errors.argmin()], 0, 0.1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"times": 1.0}, "Give `rounds` and `step_size`"),
        ({"step_size": [0.1, 0.2]}, "`step_size` is a batch"),
        ({"mirror": mj.Quadratic([[[1.0]], [[2.0]]])}, "`mirror` is a batch"),
        ({"learn": "discount"}, "also give the value to start from"),
        ({"learn": "discount", "discount": 0}, "must start above 0"),
        ({"learn": "mirror"}, "nothing to learn"),
        ({"loss": "residue"}, "Did you mean 'residual'"),
        ({"loss": lambda run: -run.strategies}, "must not be negative"),
        ({"loss": lambda run: jnp.ones(5)}, "a number for each member"),
        ({"loss": lambda run: run.strategies * jnp.nan}, "Every member fails"),
        ({"held_out": lines([1.0, 2.0, 3.0])}, "In `held_out`"),
        ({"optimizer": "adam"}, "`optimizer` must be from optax"),
        ({"derivative": "exact"}, "`derivative` must be"),
        ({"iterations": 0}, "`iterations` must be a positive"),
        ({"rounds": None, "step_size": None, "times": 1.0, "learn": "rate"}, "empty win"),
    ],
)
def test_what_makes_no_sense_is_refused(changes, message):
    given = {"games": decay(), "mirror": mj.Euclidean(), "starts": np.ones((2, 1)), "key": KEY}
    with pytest.raises(ValueError, match=message):
        mj.tune(**given | {"rounds": 1, "step_size": 0.1} | changes)
