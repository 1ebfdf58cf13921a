import jax
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.experiment._batch import Batch
from mirrorjax.experiment._config import read_config
from mirrorjax.experiment._grid import Grid
from mirrorjax.experiment._kinds import kinds_of
from mirrorjax.experiment._sweep import Sweep
from tests.experiment.conftest import load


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


@pytest.fixture
def build(tmp_path):
    (tmp_path / "empty.toml").touch()
    return read_config(tmp_path / "empty.toml").builder().build


def test_a_new_export_is_a_new_kind(monkeypatch, build):
    def meeting() -> mj.games.AbstractGame:
        return mj.games.symmetric([[1, 0], [0, 1]])

    monkeypatch.setattr(mj.games, "meeting", meeting, raising=False)
    monkeypatch.setattr(mj.games, "__all__", [*mj.games.__all__, "meeting"])
    assert build({"kind": "meeting"}, "game", "game").sizes == (2,)
    assert {"entropy", "log_barrier", "quadratic"} <= set(kinds_of("mirror"))


def test_games_with_listed_arguments_and_domains(build):
    table = {"kind": "normal_form", "payoffs": [[[1, 2, 3]], [[4, 5, 6]]]}
    np.testing.assert_allclose(build(table, "game", "game").payoffs([1, 0, 0, 1]), [3, 6])
    domains = [{"kind": "reals", "n": 1}, {"kind": "box", "low": [0], "high": [1]}]
    table = {"kind": "affine", "matrix": [[1, 0], [0, 2]], "offset": [1, 1], "domains": domains}
    np.testing.assert_allclose(build(table, "game", "game").pseudogradient([1, 1]), [2, 3])


@pytest.mark.parametrize("seed", range(20))
def test_boxes_cover_every_cell_once(seed):
    random = np.random.default_rng(seed)
    shape, most = random.integers(1, 9, random.integers(5)).tolist(), random.integers(1, 60)
    grid, visits = Grid.cover(shape, int(most), thin=[1]), np.zeros(shape, int)
    for box in grid:
        visits[box] += 1
    assert (visits == 1).all()
    assert np.prod(grid.extents) <= most
    assert grid.extents[1:2] in ((), (1,))


RANDOM = """
seed = 5
game = { kind = "random_zero_sum", sizes = [2, 2] }
mirror.kind = "entropy"
play = { rounds = 20, step_size = 0.1, record = ["strategies"] }
[sweep]
"""


def test_flags_and_sizes_of_random_games_are_swept(command, tmp_path, no_figures):
    sweep = """
        game.sizes = [[2, 2], [2, 3]]
        play.alternate = [false, true]
        play.step_size = [0.1, 0.3]
        games = 3
    """
    assert command("measures = false\nchunk_size = 2" + RANDOM + sweep).exit_code == 0
    results = load(tmp_path / "out")
    assert results.ok.dims == ("game.sizes", "play.alternate", "play.step_size", "game")
    assert "distance" not in results
    assert results.action.sel({"game.sizes": "[2, 2]"}).values.tolist() == ["1", "2", "1", "2", ""]
    for sizes, alternate in [((2, 2), False), ((2, 3), True)]:
        key = jax.random.fold_in(jax.random.fold_in(jax.random.key(5), 2), 2)
        game = mj.games.random_zero_sum(key, sizes)
        alone = mj.play(game, mj.Entropy(), None, 20, step_size=0.3, alternate=alternate)
        place = {"game.sizes": str(list(sizes)), "play.alternate": alternate, "game": 2}
        stored = results.strategies.sel(place | {"play.step_size": 0.3}).values
        np.testing.assert_allclose(stored[: sum(sizes)], alone.strategies, atol=1e-12)
        assert np.isnan(stored[sum(sizes) :]).all()


def test_each_random_game_has_its_own_equilibrium_starts_and_noise(command, tmp_path, no_figures):
    assert command("chunk_size = 4" + RANDOM + "games = 3\nstarts = 2").exit_code == 0
    results, config = load(tmp_path / "out"), read_config(tmp_path / "config.toml")
    sweep = Sweep.from_table(config.settings.sweep, ["play"])
    whole = Batch.build(config, sweep).arguments
    assert results.equilibrium.dims == ("game", "coordinate")
    assert whole["game"].gap(results.equilibrium.values[:, None]).max() < 1e-8
    distance = np.linalg.norm(results.strategies - results.equilibrium, axis=-1)
    np.testing.assert_allclose(results.distance, distance, atol=1e-12)
    assert len(np.unique(whole["start"][..., 0])) == 6
    assert len(np.unique(jax.random.key_data(whole["key"]).reshape(-1, 2), axis=0)) == 6
    # Adding `games` keeps the members that there were.
    alone = Batch.build(config, Sweep.from_table({"starts": 2}, ["play"])).arguments
    np.testing.assert_array_equal(alone["start"], whole["start"][0])
    assert (alone["key"] == whole["key"][0]).all()


def test_a_game_without_an_equilibrium_lacks_only_its_own_measures(command, tmp_path, no_figures):
    text = """
        game = { kind = "affine", offset = [-1], domains = { kind = "orthant", n = 1 } }
        mirror.kind = "entropy"
        play = { start = [2], rounds = 0, step_size = 0.1 }
        sweep.game.matrix = [[[0]], [[1]]]
    """
    assert "No equilibrium was found" in command(text).stdout
    command(text, "--set", "chunk_size=1", out="apart")
    for results in (load(tmp_path / "out"), load(tmp_path / "apart")):
        np.testing.assert_allclose(results.distance, [np.nan, 1])
        np.testing.assert_allclose(results.equilibrium, [[np.nan], [1]])


def test_whole_tables_are_swept_and_drawn(command, tmp_path):
    result = command("""
        measures = false
        game.kind = "matching_pennies"
        play = { start = [0.8, 0.2, 0.5, 0.5], rounds = [0, 1], step_size = 0.1 }
        [sweep]
        mirror = [{ kind = "entropy" }, { kind = "euclidean" }]
    """)
    assert "euclidean" in result.stdout
    second = load(tmp_path / "out").strategies.isel(time=1, coordinate=2)
    np.testing.assert_allclose(second.sel(mirror="euclidean"), 0.5 - 0.1 * 0.6)
    np.testing.assert_allclose(second.sel(mirror="entropy"), 1 / (1 + np.exp(0.1 * 1.2)))


def test_overrides_and_a_dry_run(command, tmp_path):
    text = RANDOM + "play.step_size = [0.1, 0.3]\nstarts = 2"
    changes = ["--set", "sweep.starts=1_000_000", "--set", "play.rule.kind=optimistic"]
    printed = command(text, "--dry-run", *changes).stdout
    assert "Members: 2,000,000 (play.step_size 2, start 1,000,000)" in printed
    assert "Disk: 118 MB" in printed  # seven numbers, `ok` and `status` for each member
    assert not (tmp_path / "out").exists()
    assert "set `sweep.play.step_size`" in command(text, "--set", "play.step_size=1").stderr
    assert "key=value" in command(text, "--set", "seed").stderr
    assert "Quote the whole" in command(text, "--set", "play.record=[gap]").stderr
