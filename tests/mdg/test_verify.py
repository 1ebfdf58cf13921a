import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.mdg import Verdict
from mirrorjax.mdg._verify._report import Evidence, judge
from tests.mdg.games import COURNOT, KEY, Deviation, cournot_mdg, finite_mdg

EPS, HORIZON = 0.1, 2.0
NOISY = {"Proposition 2: HJB equation", "Theorem 3: expected cost"}
DECAY = {"Theorem 2: decay", "Proposition 3: decay"}


class Candidate(eqx.Module):
    """`scale V + rate (T - t)`. All of Cournot's wrong answers share one compilation."""

    mdg: mj.MirrorDifferentialGame
    scale: jax.Array
    rate: jax.Array

    def __call__(self, t, scores):
        return self.scale * self.mdg.lyapunov(scores) + self.rate * (HORIZON - t)


def verify(scale=1.0, rate=2 * EPS, eps=EPS, shift=0.0, gain=1.0, offset=0.0, speed=1, **options):
    right = cournot_mdg()
    mirror = mj.PerPlayer(mj.Quadratic(COURNOT.A1 / speed), mj.Quadratic(COURNOT.A2 / speed))
    mdg = mj.MirrorDifferentialGame(right.game, mirror, HORIZON, right.equilibrium + shift, eps)
    value = Candidate(mdg, jnp.asarray(scale), jnp.asarray(rate))
    policy = Deviation(mdg, gain, offset)
    start = COURNOT.x0 / speed
    return mdg.verify(KEY, starts=start, value=value, policy=policy, paths=2048, **options)


def skipped(report):
    return {row.claim: row.reason for row in report if row.verdict == Verdict.not_applicable}


def test_the_right_answer_passes_every_claim():
    report = verify()
    assert report.passed
    assert list(skipped(report)) == ["Theorem 3: upper bound"]
    assert report["Theorem 1: cost of mirror play"].error < 1e-10
    assert str(report).endswith("14 passed, 0 failed, 1 not applicable")


def test_a_scaled_value_function_is_rejected():
    report = verify(scale=1.1)
    assert not report.passed
    assert set(report.failures) == NOISY | {
        "Lemma 1: inequality",
        "Lemma 1: equality",
        "Proposition 1: HJB equation",
        "Theorem 1: least cost",
        "Theorem 1: cost of mirror play",
        "Theorem 1: costate",
    }


def test_the_printed_noise_scale_is_rejected():
    # sigma sigma' = sqrt(2 eps) H^-1, with the value function still that of eps.
    assert set(verify(eps=(2 * EPS) ** 0.5 / 2).failures) == NOISY


def test_a_missing_time_term_is_rejected():
    assert set(verify(rate=0.0).failures) == NOISY


def test_a_wrong_equilibrium_is_rejected():
    # The cost identity holds about any point, so only the claims that need an equilibrium lapse.
    report = verify(shift=1e-3)
    assert report.failures == ["Equilibrium"]
    assert set(skipped(report)) >= DECAY | {"Theorem 1: stability"}


def test_a_deviating_policy_is_rejected():
    assert set(verify(offset=[1, 0, 0, 0]).failures) >= {
        "Lemma 1: equality",
        "Theorem 1: cost of mirror play",
        "Theorem 1: costate",
        "Theorem 3: expected cost",
    }


def test_a_policy_that_climbs_breaks_every_guarantee():
    assert set(verify(gain=-0.5).failures) >= DECAY | {
        "Theorem 1: stability",
        "Theorem 2: time average",
        "Proposition 3: time average",
    }


def test_too_large_a_modulus_is_rejected():
    assert set(verify(mu=2.0).failures) == DECAY


def test_an_unstable_step_cannot_pass_by_its_own_bias():
    row = verify(dt=0.5)["Theorem 3: expected cost"]
    assert row.verdict == Verdict.failed
    assert "lower `dt`" in row.reason


def test_the_default_step_shrinks_for_a_fast_game():
    assert "lower `dt`" in str(verify(speed=20, dt=0.01))
    assert verify(speed=20).passed


class Divergence(eqx.Module):
    """KL(ybar || y) or its reverse, plus `rate (T - t)`."""

    equilibrium: jax.Array
    reverse: jax.Array
    rate: jax.Array

    def __call__(self, t, scores):
        own = jax.nn.log_softmax(scores.reshape(2, 3))
        rest = jnp.log(self.equilibrium).reshape(2, 3)
        weights = jnp.where(self.reverse, -jnp.exp(own), jnp.exp(rest))
        return (weights * (rest - own)).sum(1) + self.rate * (HORIZON - t)


def verify_entropic(reverse=False, rate=0.6):
    mdg = finite_mdg(mj.Entropy(), 0.3)
    value = Divergence(mdg.equilibrium, jnp.asarray(reverse), jnp.asarray(rate))
    return mdg.verify(KEY, value=value, paths=1024)


def test_under_entropy_the_value_is_only_an_upper_bound():
    report = verify_entropic()
    assert report.passed
    assert set(skipped(report)) == DECAY | {"Theorem 3: expected cost"}
    assert "only an upper bound" in skipped(report)["Theorem 3: expected cost"]
    assert report["Theorem 3: upper bound"].verdict == Verdict.passed
    assert "Theorem 3: upper bound" in verify_entropic(rate=0.0).failures


def test_the_reversed_divergence_is_rejected():
    assert set(verify_entropic(reverse=True).failures) >= {
        "Lemma 1: equality",
        "Proposition 1: HJB equation",
        "Theorem 1: cost of mirror play",
    }


def test_claims_whose_hypotheses_fail_do_not_apply():
    def reasons(slope):
        game = mj.games.affine([[slope]], [-slope / 2], mj.Box(0, 1))
        report = mj.MirrorDifferentialGame(game, mj.Euclidean(), 1, [0.5]).verify(KEY)
        assert report.passed
        return skipped(report)

    convex, concave = reasons(1.0), reasons(-1.0)
    assert "reaches the boundary" in convex.pop("Theorem 2: decay")
    assert set(convex.values()) == {"there is no noise"}
    assert "not convex" in concave["Lemma 1: equality"]
    assert "not monotone" in concave["Theorem 2: time average"]


def test_what_could_not_be_computed_fails():
    assert judge("claim", Evidence([0, np.nan], 1), "").verdict == Verdict.failed
    assert judge("claim", Evidence([0, 5], [1, np.inf]), "").verdict == Verdict.failed


def test_a_batch_is_refused():
    with pytest.raises(ValueError, match="one game and one key"):
        cournot_mdg()[None].verify(KEY)
