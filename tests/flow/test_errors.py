import diffrax
import jax
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import RPS_START, decay

GAME, KEY = mj.games.rock_paper_scissors(), jax.random.key(0)
NOISY = {"noise": mj.noise.Hessian(0.1), "dt": 0.1, "key": KEY}
ORTHANT = mj.games.affine([[1]], [0], mj.Orthant(1))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"game": np.eye(3)}, "`game` must be a game"),
        ({"mirror": mj.Entropy}, "`mirror` must be a mirror map"),
        ({"mirror": [mj.Entropy()] * 2}, "mj.PerPlayer"),
        (
            {"mirror": mj.PerPlayer(mj.Entropy())},
            "`mirror` gives 1 values in PerPlayer, but the game has 2",
        ),
        ({"mirror": mj.Quadratic(np.eye(6))}, "its player has 3 coordinates"),
        ({"start": RPS_START[:3]}, r"`start` has shape \(3,\), but must end in the profile's 6"),
        ({"start": mj.Scores(np.zeros(5))}, r"`start` has shape \(5,\)"),
        ({"start": [0.5, 0.3, 0.2, 0.3, 0.3, 0.3]}, "`start` is outside the domain: player 1"),
        (
            {"start": [RPS_START, [1.5, -0.5, 0, 1, 0, 0]]},
            r"`start`\[1\] is outside the domain: player 0",
        ),
        ({"start": RPS_START * np.nan}, "`start` is outside the domain"),
        ({"game": ORTHANT, "mirror": mj.LogBarrier(), "start": None}, "only negative scores"),
        (
            {"start": np.tile(RPS_START, (4, 1)), "rate": [1, 2]},
            r"do not broadcast: `rate` \(2,\), `start` \(4,\)",
        ),
        ({"times": [2, 1]}, "never decreasing"),
        ({"times": -1}, "counted from 0"),
        ({"times": np.inf}, "`times` must be finite"),
        ({"times": []}, "`times` is empty"),
        ({"dt": 0}, "`dt` must be positive"),
        ({"dt": 1e-12}, "`dt` is too small"),
        ({"rate": -1}, "`rate` must be finite and not negative"),
        ({"temperature": 0}, "`temperature` must be finite and positive"),
        ({"discount": mj.PowerLaw(-1, 1)}, "`discount` must be finite and not negative"),
        ({"rtol": -1}, "`rtol` must be finite and not negative"),
        ({"max_steps": 0}, "`max_steps` must be a positive whole number"),
        ({"magnet": np.ones(6)}, "`magnet` is outside the domain"),
        ({"magnet": [1, 0, 0, 1, 0, 0]}, "`magnet` has no finite score"),
        ({"record": ["gaps"]}, "Did you mean 'gap'"),
        ({"record": ["actions"]}, "nothing is sampled"),
        ({"record": [{"gap": len}]}, "give it a new name"),
        (
            {"game": decay(), "mirror": mj.Euclidean(), "start": None, "record": ["regret"]},
            "bounded",
        ),
        (NOISY | {"key": None}, "`noise` needs a key"),
        (NOISY | {"dt": None}, "`noise` needs a step"),
        (NOISY | {"key": 0}, "`key` must be a JAX key"),
        (NOISY | {"noise": 0.1}, "`noise` must be"),
        (NOISY | {"noise": lambda state: np.ones(4)}, "`noise` must return"),
        (NOISY | {"mirror": mj.Euclidean()}, "not available for Euclidean on Simplex"),
        (NOISY | {"mirror": mj.Tsallis(1.5)}, "`q` at most 1"),
        (NOISY | {"solver": diffrax.Heun()}, "Stratonovich"),
        (NOISY | {"solver": diffrax.HalfSolver(diffrax.Euler())}, "other intervals"),
        ({"solver": diffrax.Euler()}, "Give `dt`"),
        ({"solver": diffrax.Tsit5}, "`solver` must be a diffrax solver"),
        ({"solver": diffrax.KenCarp3()}, "two parts"),
        ({"solver": diffrax.ShARK(), "dt": 0.1}, "with noise"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_one_clear_error(changes, message):
    with pytest.raises(ValueError, match=message):
        mj.flow(**{"game": GAME, "mirror": mj.Entropy(), "start": RPS_START, "times": 1} | changes)


def test_a_concrete_start_is_checked_under_jit_too():
    with pytest.raises(ValueError, match="`start` is outside the domain"):
        jax.jit(lambda rate: mj.flow(GAME, mj.Entropy(), np.ones(6), 1, rate=rate))(1.0)


def test_errors_when_continuing():
    run = mj.flow(GAME, mj.Entropy(), RPS_START, 1)
    with pytest.raises(ValueError, match="original clock"):
        mj.flow(GAME, mj.Entropy(), run, [0, 2])
    with pytest.raises(ValueError, match="did not keep that"):
        mj.flow(GAME, mj.Entropy(), run, 2, record=["average"])
    with pytest.raises(ValueError, match="players with sizes"):
        mj.flow(mj.games.matching_pennies(), mj.Entropy(), run, 2)


def test_milstein_refuses_noise_that_does_not_commute():
    game = mj.games.affine(np.eye(2), [0, 0], mj.Reals(2))
    options = {"dt": 0.5, "key": jax.random.key(0), "solver": diffrax.ItoMilstein()}
    with pytest.raises(ValueError, match="noise that commutes"):
        mj.flow(game, mj.Euclidean(), [0, 0], 1, noise=lambda s: s.score[::-1], **options)
    assert mj.flow(game, mj.Euclidean(), [1, 2], 1, noise=lambda s: s.score**2 / 9, **options).ok
