"""A map, oracle or rule needs only a class and an export to be swept from a config."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import mirrorjax as mj
from mirrorjax import mirrors
from mirrorjax.batching import assemble, leading
from tests.checks import close
from tests.experiment.conftest import load

CONFIG = """
measures = false
[game]
kind = "cournot"
intercept = [10]
unit_costs = [[2]]
[mirror]
kind = "hyperbolic"
[play]
rounds = 1
step_size = 0.1
oracle = { kind = "clipped" }
rule = { kind = "look_ahead" }
[sweep]
"mirror.beta" = [0.5, 2]
"play.oracle.limit" = [1, 100]
"play.rule.share" = [0, 1]
"play.rule.gain" = [0.5, 1.5]
"""


class Hyperbolic(mirrors.AbstractMirror):
    marker: jax.Array
    beta: jax.Array

    def __init__(self, beta):
        self.marker, self.beta = assemble(beta=leading(jnp.asarray(beta)))

    def on(self, domain):
        return Sinh(domain, self.beta)


class Sinh(mirrors.AbstractKernel):
    domain: mj.Reals
    beta: jax.Array

    def choice(self, score):
        return self.beta * jnp.sinh(score)

    def score(self, strategy):
        return jnp.arcsinh(strategy / self.beta)

    def potential(self, strategy):
        return (strategy * self.score(strategy) - jnp.hypot(strategy, self.beta)).sum()


class Clipped(mj.oracles.AbstractOracle):
    limit: Any = mj.oracles.option(sign="positive")

    def respond(self, query):
        limit, exact = self.limit.at(query.time), query.game.operator(query.strategy)
        return mj.oracles.Feedback(jnp.clip(exact, -limit, limit), query.strategy)

    def decay(self, step_power):
        return mj.oracles.Decay(bias=0)


class LookAhead(mj.rules.AbstractRule):
    share: Any = mj.rules.option(default=0.5)
    gain: float = 1.0  # a plain number, so each value is a program of its own
    queries = 2

    def move(self, turn):
        guess, first = turn.ask(turn.score, 0)
        ahead = turn.score - self.share.at(turn.time) * turn.step_size * guess
        signal, second = turn.ask(ahead, 1)
        change = -self.gain * turn.step_size * signal
        return mj.rules.Move(change, signal, signal - guess, (first, second))


def test_new_parts_are_swept_from_a_config(command, no_figures, monkeypatch, tmp_path):
    for module, part in (mirrors, Hyperbolic), (mj.oracles, Clipped), (mj.rules, LookAhead):
        monkeypatch.setattr(module, part.__name__, part, raising=False)
        monkeypatch.setattr(module, "__all__", [*module.__all__, part.__name__])
    assert command(CONFIG).exit_code == 0

    beta, limit, share, gain = np.ix_([0.5, 2], [1, 100], [0, 1], [0.5, 1.5])

    def signal(score):
        return np.clip(2 * beta * np.sinh(score) - 8, -limit, limit)

    score = -gain * 0.1 * signal(-share * 0.1 * signal(0))
    close(load(tmp_path / "out").strategies[..., 0].values, beta * np.sinh(score))


def test_a_new_map_without_constraints_has_hessian_noise():
    still, keys = mj.games.affine([[0]], [0], mj.Reals(1)), jax.random.split(jax.random.key(0), 99)

    def kicks(mirror):
        noise = mj.noise.Hessian(0.1)
        return mj.flow(still, mirror, None, 0.01, dt=0.01, noise=noise, key=keys).scores

    close(kicks(Hyperbolic(4.0)), kicks(mj.Euclidean()) / 2)
