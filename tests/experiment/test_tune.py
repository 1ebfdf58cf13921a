import shutil
from pathlib import Path

import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.tuning import _checkpoint, _job
from tests.experiment.conftest import ROOT, load
from tests.tuning.test_files import STORED

CONFIG = (ROOT / "configs" / "tune_cournot.toml").read_text()


def test_tuning_resumes_pays_and_is_used_by_a_config(command, tmp_path, monkeypatch, no_figures):
    update, updates = _checkpoint.Checkpoint.update, []

    def interrupt_once(self, state):
        update(self, state)
        updates.append(int(state.history[-1, 0]))
        if len(updates) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(_checkpoint.Checkpoint, "update", interrupt_once)
    assert command(CONFIG, verb="tune").exit_code == 130
    assert "different config" in command(CONFIG, "--set", "seed=1", verb="tune").stderr
    theirs = Path(shutil.copy(STORED, tmp_path / "out" / "tuned.json"))
    assert "tuned.json exists, and is not part" in command(CONFIG, verb="tune").stderr
    assert theirs.read_bytes() == STORED.read_bytes()
    theirs.unlink()
    result = command(CONFIG, verb="tune")
    assert "times smaller" in result.stdout
    assert updates == sorted(set(updates))  # no iteration was done twice

    results, tuned = load(tmp_path / "out"), mj.tuning.load(tmp_path / "out" / "tuned.json")
    assert results.start.values.tolist() == list(range(16, 32))
    before, after = np.log(results.residual.isel(time=-1)).mean(["game.slope", "start"]).values
    assert before == pytest.approx(tuned.baseline.held_out_loss)
    assert after < before - np.log(100)
    assert (tmp_path / "out" / "report.html").read_text("utf-8").count("<img") == 3

    shutil.copytree(tmp_path / "out", tmp_path / "both" / "tuning")
    assert "times smaller" in command(CONFIG, out="both").stdout
    assert "<h2>Tuning</h2>" in (tmp_path / "both" / "report.html").read_text("utf-8")

    plain = CONFIG.replace("[tune]\niterations = 500", "")
    assert "different config" in command(plain).stderr
    changes = ['mirror={file="out/tuned.json"}', 'play.step_size={file="out/tuned.json"}']
    changes += ['play.record=["residual"]', "measures=false"]
    command(plain, *(word for change in changes for word in ("--set", change)), out="again")
    again = np.log(load(tmp_path / "again").residual).mean().item()
    assert again == pytest.approx(tuned.loss, abs=0.05)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("tune.iteration=5", "Did you mean `iterations`?"),
        ("tune.iterations=0", "`tune.iterations` should be greater than 0"),
        ('tune.optimizer={kind="adam"}', "`tune.optimizer.learning_rate` is missing"),
        ("sweep.game.nonnegative=[true, false]", "`game.nonnegative` cannot vary"),
    ],
)
def test_a_mistake_is_refused_before_any_work(command, tmp_path, change, message):
    assert message in command(CONFIG, "--set", change, verb="tune").stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("table", "estimator"),
    [("play", "expected"), ("play", "path"), ("tune", "path"), ("tune", "smoothed")],
)
def test_a_config_chooses_the_gradient_of_sampled_play(command, monkeypatch, table, estimator):
    chosen = []

    def stop(job, *_):
        chosen.append(job.estimator)
        raise KeyboardInterrupt

    monkeypatch.setattr(_job.Job, "check", stop)
    text = """
        game.kind = "matching_pennies"
        mirror.kind = "entropy"
        play = { rounds = 2, step_size = 0.1, oracle.kind = "bandit" }
    """
    options = [] if estimator == "smoothed" else ["--set", f"{table}.derivative={estimator}"]
    command(text, *options, verb="tune")
    assert chosen == [estimator]
