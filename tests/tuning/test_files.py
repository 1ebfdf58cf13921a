"""Saving and loading."""

import json
import os
from pathlib import Path

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pytest

import mirrorjax as mj
from tests.checks import close

STORED = Path(__file__).with_name("version_1.json")


def sample():
    """What `version_1.json` holds. That file is never rewritten: later releases must open it."""
    mirror = mj.PerPlayer(
        mj.Quadratic([[2, 0.1], [0.1, 1 / 3]]),
        mj.DiagonalQuadratic([1.0, 2.0]),
        mj.WeightedEntropy(np.float32([0.3, 2])),
        mj.Tsallis(0.5),
        mj.ConvexNetwork(2, 1, scale=2.0, inner=[[1.0, -1.0]], bias=[0.5], outer=[0.25]),
        mj.LogBarrier(),
    )
    options = {"step_size": mj.PowerLaw(0.1, 0.5), "discount": jnp.asarray(0.01)}
    history = {"iteration": np.array([0, 10]), "loss": np.array([1.5, -2.0])}
    baseline = mj.tuning.Tuned(mj.Entropy(), {"step_size": mj.AdaptiveStep(2.0)}, 0.5, None)
    return mj.tuning.Tuned(mirror, options, -2.0, -1.75, history, baseline)


def contents(tuned):
    return vars(tuned) | {"baseline": tuned.baseline and contents(tuned.baseline)}


def test_a_learner_comes_back_exactly_and_so_does_the_first_version(tmp_path):
    mj.tuning.save(sample(), tmp_path / "new.json")
    for path in (tmp_path / "new.json", STORED):
        assert eqx.tree_equal(contents(mj.tuning.load(path)), contents(sample()))


def test_a_function_is_asked_for(tmp_path):
    def bowl(y, params):
        return (params["weights"] * y**2).sum()

    path, mirror = tmp_path / "own.json", mj.Regularizer(bowl, {"weights": [1.0, 3.0]})
    mj.tuning.save(mj.tuning.Tuned(mirror, {}, 0.0, None), path)
    with pytest.raises(ValueError, match=r"'bowl'.*load\(path, h=...\)"):
        mj.tuning.load(path)
    close(mj.tuning.load(path, h=bowl).mirror.value([1, 2], mj.Reals(2)), 13)


def test_saving_loses_nothing(tmp_path, monkeypatch):
    notes, path = tmp_path / "notes.json", tmp_path / "tuned.json"
    notes.write_text("{}")
    with pytest.raises(ValueError, match="left as it is"):
        mj.tuning.save(sample(), notes)
    mj.tuning.save(sample(), path)

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        mj.tuning.save(sample().baseline, path)
    assert notes.read_text() == "{}"
    assert mj.tuning.load(path).loss == -2
    assert set(tmp_path.iterdir()) == {notes, path}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Upgrade mirrorjax"),
        ({"format": "other"}, "is not a mirrorjax tuned learner"),
        ({"mirror": {"kind": "print", "arguments": {}}}, "does not know"),
        ({"mirror": {"kind": "Tsallis", "arguments": {"q": -1}}}, "`q` must be finite"),
        ({"mirror": {"kind": "Tsallis"}}, "damaged"),
        ({"mirror": 3}, "no mirror map"),
    ],
)
def test_a_bad_file_is_refused(change, message, tmp_path):
    path = tmp_path / "bad.json"
    path.write_text(json.dumps(json.loads(STORED.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        mj.tuning.load(path)
