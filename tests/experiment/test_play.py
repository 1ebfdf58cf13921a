import numpy as np
import xarray

import mirrorjax as mj
from mirrorjax.experiment._measures import _noise_level
from tests.experiment.conftest import load

CONFIG = """
seed = 0
measures = false
[game]
file = "pennies.csv"
[mirror]
kind = "entropy"
[play]
{}
"""


def results_of(command, tmp_path, table):
    (tmp_path / "pennies.csv").write_text("1,-1\n-1,1\n")
    result = command(CONFIG.format(table))
    assert result.exit_code == 0, result.output
    return result.stdout, xarray.load_dataset(tmp_path / "out" / "results.nc", engine="h5netcdf")


def test_a_sweep_of_bandit_play(command, tmp_path):
    table = """
rounds = 10000
step_size = 0.1
oracle = { kind = "bandit", exploration = 0.05 }
record = ["gap", "average_gap"]
[sweep]
starts = 16
seeds = 4
"play.step_size" = [0.01, 0.03, 0.1]
"""
    printed, results = results_of(command, tmp_path, table)
    assert results.average_gap.dims == ("play.step_size", "start", "seed")
    assert "At round 10000" in printed
    assert len(np.unique(results.average_gap)) == 3 * 16 * 4
    assert results.average_gap.median() < 0.1 < 1 < results.gap.median()


def test_rules_delays_adaptive_steps_and_log_spaced_rounds(command, tmp_path, no_figures):
    table = """
start = [0.8, 0.2, 0.5, 0.5]
rounds = { log = [1, 1000, 13] }
step_size = { kind = "adaptive_step", scale = 0.5 }
rule = { kind = "optimistic" }
oracle = { kind = "delayed", oracle = { kind = "exact" }, delay = 0 }
lazy = false
"""
    _, results = results_of(command, tmp_path, table)
    assert results.time.values.tolist() == [1, 2, 3, 6, 10, 18, 32, 56, 100, 178, 316, 562, 1000]
    np.testing.assert_allclose(results.strategies[-1], 0.5, atol=1e-8)


def test_piecewise_schedules_are_named_swept_and_measured(command, tmp_path, no_figures):
    result = command("""
        game = { kind = "cournot", intercept = [4], unit_costs = [[2]], nonnegative = false }
        mirror.kind = "euclidean"
        [play]
        start = [2]
        rounds = [0, 1, 2, 3, 4]
        step_size = { kind = "piecewise", times = [1], values = [0.25, 0], period = 2 }
        temperature = { kind = "piecewise", values = [1, 2] }
        [sweep]
        "play.temperature.times" = [[1], [3]]
    """)
    assert result.exit_code == 0, result.output
    results = load(tmp_path / "out")
    # An even round takes (y - 1) / 2 from the score, and y is the score over the temperature.
    strategies = np.array([[2, 0.75, 0.75, 0.8125, 0.8125], [2, 1.5, 1.5, 0.625, 0.625]])
    np.testing.assert_allclose(results.strategies[..., 0], strategies, atol=1e-12)
    np.testing.assert_allclose(results.lyapunov, (strategies - 1) ** 2 / 2, atol=1e-12)


def test_noise_that_jumps_is_not_measured_as_constant():
    assert _noise_level(mj.noise.Hessian(0.3))[0] == 0.3
    level, notes = _noise_level(mj.noise.Hessian(mj.Piecewise([1], [0.3, 0.1])))
    assert level == 0
    assert "that of the equation without noise" in notes[-1]


def test_a_bandits_baseline_is_swept(command, tmp_path, no_figures):
    result = command("""
        measures = false
        game = { kind = "normal_form", payoffs = [[3, 3]] }
        mirror.kind = "entropy"
        play = { rounds = 1, step_size = 0.1, oracle.kind = "bandit" }
        sweep.play.oracle.baseline = [0, 3, 4]
    """)
    assert result.exit_code == 0, result.output
    lead = np.abs(load(tmp_path / "out").scores.diff("coordinate")[:, 0])
    np.testing.assert_allclose(lead, 0.1 * np.array([3, 0, 1]) / 0.5, atol=1e-12)
