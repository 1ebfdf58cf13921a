import jax
import numpy as np

import mirrorjax as mj
from mirrorjax.experiment._batch import Batch
from mirrorjax.experiment._config import read_config
from mirrorjax.experiment._kinds import kinds_of
from mirrorjax.experiment._sweep import Sweep
from mirrorjax.experiment._values import build


def arguments(tmp_path, sweep):
    path = tmp_path / "config.toml"
    path.write_text(
        'seed = 3\ngame = { kind = "matching_pennies" }\nmirror = { kind = "entropy" }\n'
        f"flow = {{ times = 1 }}\n[sweep]\n{sweep}"
    )
    config = read_config(path)
    return Batch.build(config, Sweep.from_table(config.settings.sweep, ["flow"])).arguments


def test_extending_a_sweep_keeps_starts_and_keys(tmp_path):
    small = arguments(tmp_path, "starts = 2\nseeds = 2")
    large = arguments(tmp_path, 'seeds = 3\nstarts = 5\n"flow.rate" = [1, 2]')
    keys = jax.random.key_data(large["key"])
    assert keys.shape == (1, 5, 3, 2)  # shared by the rates
    assert len(np.unique(keys.reshape(-1, 2), axis=0)) == 15
    np.testing.assert_array_equal(keys[0, :2, :2], jax.random.key_data(small["key"]))
    np.testing.assert_array_equal(large["start"][0, :2], small["start"])
    assert len(np.unique(large["start"][0, :, 0, 0])) == 5


def test_a_new_export_is_a_new_kind(monkeypatch):
    def coordination() -> mj.games.AbstractGame:
        return mj.games.symmetric([[1, 0], [0, 1]])

    monkeypatch.setattr(mj.games, "coordination", coordination, raising=False)
    monkeypatch.setattr(mj.games, "__all__", [*mj.games.__all__, "coordination"])
    assert build({"kind": "coordination"}, "game", "game").sizes == (2,)
    assert {"entropy", "log_barrier", "quadratic"} <= set(kinds_of("mirror"))


def test_games_with_listed_arguments_and_domains():
    table = {"kind": "normal_form", "payoffs": [[[1, 2, 3]], [[4, 5, 6]]]}
    np.testing.assert_allclose(build(table, "game", "game").payoffs([1, 0, 0, 1]), [3, 6])
    domains = [{"kind": "reals", "n": 1}, {"kind": "box", "low": [0], "high": [1]}]
    table = {"kind": "affine", "matrix": [[1, 0], [0, 2]], "offset": [1, 1], "domains": domains}
    np.testing.assert_allclose(build(table, "game", "game").pseudogradient([1, 1]), [2, 3])
