"""Going on from a checkpoint. Release 0.2.1 wrote those in `revision_1`, at iteration 7."""

import json
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.tuning._job import Batch, Job
from tests.checks import close
from tests.tuning.test_tune import KEY, lines

RELEASED = Path(__file__).with_name("revision_1")


def sample(key):
    return lines(jax.random.uniform(key, (8,), minval=1, maxval=2)), jnp.ones(1)


def tune_lines(**options):
    given = {"rounds": 3, "step_size": mj.PowerLaw(0.1, 0.25), "key": KEY, "iterations": 20}
    return mj.tune(sample, mj.Euclidean(), None, learn="step_size.scale", **given | options)


def tune_pennies(**options):
    game, starts = mj.games.matching_pennies(), np.tile([0.8, 0.2, 0.4, 0.6], (4, 1))
    given = {"rounds": 2, "step_size": 0.1, "key": KEY, "iterations": 20}
    return mj.tune(game, mj.Entropy(), starts, **given | options)


CHANGED = {
    "alternate": {"alternate": True, "rule": mj.rules.Optimistic()},
    "sampled": {"oracle": mj.oracles.PureActions(), "derivative": "expected"},
}


@pytest.fixture(scope="module")
def whole():
    return tune_lines()


@pytest.fixture
def checks(monkeypatch):
    """The iterations at which tuning stored its state. It is interrupted at the seventh."""
    checks, update = [], mj.tuning._checkpoint.Checkpoint.update

    def interrupt(self, state):
        update(self, state)
        checks.append(int(state.history[-1, 0]))
        if checks[-1] == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(mj.tuning._checkpoint.Checkpoint, "update", interrupt)
    return checks


def test_an_interrupted_call_resumes_exactly(tmp_path, whole, checks, capsys):
    path = tmp_path / "state.json"
    assert whole.step_size.power == 0.25
    with pytest.raises(KeyboardInterrupt):
        tune_lines(checkpoint=path)
    resumed = tune_lines(checkpoint=path, progress=True)
    assert "held out" in capsys.readouterr().err
    assert checks == list(range(1, 21))
    assert resumed.step_size.scale == whole.step_size.scale
    close(resumed.history["held_out_loss"], whole.history["held_out_loss"], 0)
    kept = json.loads(path.read_text())
    with pytest.raises(ValueError, match="a call with other arguments"):
        tune_lines(checkpoint=path, rounds=4)
    assert json.loads(path.read_text()) == kept


@pytest.mark.jax_version
def test_a_released_checkpoint_resumes(tmp_path, whole, checks):
    resumed = tune_lines(checkpoint=shutil.copy(RELEASED / "lines.json", tmp_path))
    assert checks == list(range(8, 21))
    close(resumed.step_size.scale, whole.step_size.scale, 1e-9)


@pytest.mark.parametrize("name", CHANGED)
def test_a_released_checkpoint_of_another_meaning_is_kept_and_refused(tmp_path, name):
    path = Path(shutil.copy(RELEASED / f"{name}.json", tmp_path))
    with pytest.raises(ValueError, match=f"An earlier mirrorjax wrote .*{name}.* now "):
        tune_pennies(checkpoint=path, **CHANGED[name])
    assert path.read_bytes() == (RELEASED / path.name).read_bytes()


@pytest.mark.parametrize("wrap", [lambda rate: rate, lambda rate: mj.PerPlayer(1.0, rate)])
def test_fixed_steps_under_a_jumping_schedule_have_changed_their_meaning(wrap):
    options = {"dt": 0.1, "rate": wrap(lambda t: jnp.where(t < 0.25, 1.0, 0.0))}
    job = Job(mj.Tsallis(0.5), None, None, 1.0, None, options)
    batch = Batch(mj.games.matching_pennies(), None, None)
    assert job.changes_since(1, [batch], float) == ["fixed steps now end where a schedule jumps"]


def test_a_released_checkpoint_of_sampled_play_resumes_with_its_own_gradient(tmp_path, checks):
    path = shutil.copy(RELEASED / "sampled.json", tmp_path)
    tune_pennies(checkpoint=path, **CHANGED["sampled"] | {"derivative": None})
    assert checks == list(range(8, 21))
