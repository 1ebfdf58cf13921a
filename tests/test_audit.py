import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

from audit import chance, judging
from audit.__main__ import main, report
from audit.call import Call
from audit.drawing import FAMILY, draw
from audit.judging import AGREED, FAILED, REFUSED

pytestmark = [pytest.mark.optimized, pytest.mark.jax_version]

# Optimistic weights in rock-paper-scissors: one float32 run, in both modes of differentiation.
CYCLE = Call(
    verb="play",
    arguments={
        "game": "mj.games.symmetric(payoffs)",
        "mirror": "mj.Entropy()",
        "start": "start",
        "step_size": "step",
        "rule": "mj.rules.Optimistic()",
    },
    numbers={
        "payoffs": np.float32([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]),
        "start": np.float32([0.5, 0.3, 0.2]),
        "step": np.array(0.1, np.float32),
        "times": np.int32([10, 100]),
    },
    records=["strategies"],
    float64=False,
    batch=None,
    batched=[],
    members=[0],
    continued=False,
    transformation="grad",
    jitted=True,
    directions={"step": np.array(0.1, np.float32)},
)


@pytest.fixture(scope="module")
def found():
    return judging.answer(CYCLE)


def first_family(wanted):
    """A new choice renumbers the draws, so tests name them by their kind."""
    return next(index for index in range(0, 5000, FAMILY) if wanted(draw(0, index)))


def quick(call, verb):
    return call.verb == verb and not (call.directions or call.continued or call.batch == 530)


@pytest.mark.parametrize(
    ("verb", "feature"),
    [("flow", "Entropy"), ("flow", "Additive"), ("play", "Optimistic"), ("play", "PureActions")],
)
@pytest.mark.parametrize("backend", ["lanes", "kernel"])
def test_draws_agree(verb, feature, backend, monkeypatch):
    monkeypatch.setenv("MIRRORJAX_BACKEND", backend)
    first = first_family(lambda call: quick(call, verb) and feature in call.script())
    verdicts = {index: judging.audit(draw(0, index)) for index in range(first, first + 3)}
    failures = [report(0, k, verdict) for k, verdict in verdicts.items() if verdict[0] == FAILED]
    assert not failures, "\n".join(failures)
    assert AGREED in [verdict.outcome for verdict in verdicts.values()]


def test_a_right_answer_is_accepted(found):
    assert set(found.slopes) == {"grad", "jacfwd"}
    assert judging.judge(CYCLE, found).outcome == AGREED


@pytest.mark.parametrize("error", [1e-4, np.nan])
def test_a_wrong_value_is_rejected(found, error):
    wrong = {"strategies": found.records["strategies"] + [[0], [error]]}
    outcome, detail = judging.judge(CYCLE, replace(found, records=wrong))
    assert outcome == FAILED
    assert detail.startswith("strategies of member 0 at 100")


@pytest.mark.parametrize("mode", ["grad", "jacfwd"])
@pytest.mark.parametrize("factor", [1.002, np.nan])
def test_a_wrong_derivative_is_rejected(found, mode, factor):
    wrong = found.slopes | {mode: factor * found.slopes[mode]}
    outcome, detail = judging.judge(CYCLE, replace(found, slopes=wrong))
    assert outcome == FAILED
    assert detail.startswith(f"{mode} in step")


def test_a_failure_without_a_reason_is_rejected(found):
    lost = {"strategies": np.nan * found.records["strategies"]}
    gave_up = replace(found, records=lost, ok=~found.ok, out_of_steps=found.ok)
    assert judging.judge(CYCLE, gave_up).outcome == FAILED


def test_chaos_is_counted_and_not_judged(found):
    crowded = {"payoffs": np.float32([[-3, 0], [0, -7]]), "start": np.float32([0.4, 0.6])}
    numbers = CYCLE.numbers | crowded | {"step": np.array(4, np.float32), "times": np.int32([300])}
    arguments = CYCLE.arguments | {"rule": "mj.rules.Plain()"}
    chaotic = replace(CYCLE, numbers=numbers, arguments=arguments, directions={})
    anything = replace(
        found, records={"strategies": np.full((1, 1, 2), 0.5)}, slopes={}, sizes=(2,)
    )
    assert judging.judge(chaotic, anything).outcome == judging.SENSITIVE


@pytest.mark.parametrize(
    ("changes", "outcome"),
    [
        ({"mirror": "mj.Euclidean()", "oracle": "mj.oracles.Bandit()"}, REFUSED),
        ({"start": "start[..., :2]"}, FAILED),
    ],
)
def test_only_what_the_manual_refuses_may_raise(changes, outcome):
    arguments = CYCLE.arguments | {"key": "jax.random.key(0)"} | changes
    call = replace(CYCLE, arguments=arguments, transformation=None, jitted=False, directions={})
    assert judging.audit(call).outcome == outcome


def test_unfair_draws_are_rejected():
    rng, even = np.random.default_rng(0), [np.full((1000, 2), 0.5)] * 2
    normal, uniform = rng.standard_normal((1000, 2)), rng.random((1000, 2))
    chance.check_normal(normal)
    chance.check_actions((uniform < 0.5).astype(int), even)
    for wrong in (1.3 * normal, normal[:, [0, 0]], normal.repeat(2, axis=0)):
        with pytest.raises(chance.Unfair):
            chance.check_normal(wrong)
    for wrong in (uniform < 0.35, uniform[:, [0, 0]] < 0.5):
        with pytest.raises(chance.Unfair):
            chance.check_actions(wrong.astype(int), even)


def test_a_family_shares_its_text_and_not_its_numbers():
    for first in range(0, 200 * FAMILY, FAMILY):
        one, other = draw(1, first), draw(1, first + FAMILY - 1)
        assert one.script().split("numbers = ")[0] == other.script().split("numbers = ")[0]
        assert one.script() != other.script()
        assert one.script() == draw(1, first).script()


def test_the_printed_script_runs_alone(capsys):
    call = replace(CYCLE, transformation=None, jitted=False, directions={})
    try:
        exec(call.script(), {})
    finally:
        jax.config.update("jax_enable_x64", True)
    assert "dtype=float32" in capsys.readouterr().out


def test_a_draw_that_does_not_return_fails_the_command(capsys):
    assert main(["--seed", "3", "--first", "7", "--draws", "1", "--patience", "0"]) == 1
    printed = capsys.readouterr().out
    assert "python -m audit --seed 3 --first 7 --draws 1" in printed
    assert draw(3, 7).script() in printed


def test_the_reference_imports_neither_the_package_nor_jax():
    check = "import sys, audit.reference; assert not {'jax', 'mirrorjax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, cwd=Path(__file__).parents[1])
