import json
import re
from pathlib import Path

import numpy as np
import pytest
import xarray
from matplotlib import image

ROOT = Path(__file__).parents[2]


def shipped(name):
    return (ROOT / "configs" / name).read_text()


def stored(tmp_path):
    return xarray.load_dataset(tmp_path / "out" / "results.nc", engine="h5netcdf")


def test_demo_matches_the_ornstein_uhlenbeck_process(command, tmp_path):
    text = shipped("cournot.toml").replace("10_000", "400")
    result = command(text)
    assert result.exit_code == 0
    results = stored(tmp_path)
    assert results.strategies.dims == ("flow.rate", "flow.noise.eps", "start", "time", "coordinate")
    assert "scores" not in results
    assert (results.status == "ok").all()
    assert (results.config, results.precision, results.format_version) == (text, "float64", 1)
    assert "jax" in json.loads(results.versions)
    assert results.hjb_residual.max() < 1e-9
    assert f"Largest HJB residual: {results.hjb_residual.max().item():.2e}" in result.stdout

    equilibrium = np.array([10.5, 5, 6, 8]) / 3
    maps = np.array([[1, 0.2, 0, 0], [0.2, 0.8, 0, 0], [0, 0, 0.7, -0.1], [0, 0, -0.1, 1.2]])
    drift = np.linalg.solve(maps, np.kron([[2, 1], [1, 2]], np.eye(2)))
    offsets = results.strategies - equilibrium
    np.testing.assert_allclose(results.distance, np.linalg.norm(offsets, axis=-1), atol=1e-9)
    values = np.einsum("...i,ij,...j", offsets, maps, offsets) / 2
    np.testing.assert_allclose(results.lyapunov, values, atol=1e-8)
    for rate in results["flow.rate"].values:
        calm, noisy = offsets.sel({"flow.rate": rate}).values
        # Without noise the steps are still Euler's.
        euler = np.linalg.matrix_power(np.eye(4) - 0.02 * rate * drift, 400)
        np.testing.assert_allclose(calm[:, -1], calm[:, 0] @ euler.T, atol=1e-9)
        variances = 0.05 / rate * 2 / 3  # the diagonal of eps G^-1 / rate
        np.testing.assert_allclose(noisy[:, -1].var(0).mean(), variances, rtol=0.2)

    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'(?:src|href)="(.{15})', page) == ["data:image/png;"] * 3
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "distance.png",
        "lyapunov.png",
        "paths.png",
        "report.html",
        "results.nc",
    ]


def test_five_firms_reach_the_published_equilibrium(command, tmp_path, no_figures):
    assert command(shipped("cournot_five_firms.toml"), "--set", "measures=false").exit_code == 0
    # Murphy, Sherali and Soyster (1982), solved to more digits.
    published = [36.932510816, 41.818141660, 43.706578522, 42.659239743, 39.178952517]
    assert np.abs(stored(tmp_path).strategies.values[:, -1] - published).max() < 1e-6


@pytest.mark.parametrize(
    ("table", "end"),
    [(ROOT / "configs/duel.csv", 200), (ROOT.parent / "shared/data/tables/soccer.csv", 10_000)],
    ids=["duel", "soccer"],
)
def test_the_gap_of_the_average_falls_like_one_over_time(command, tmp_path, no_figures, table, end):
    if not table.exists():
        pytest.skip(f"{table.name} is outside data, which is not distributed with the project")
    text = shipped("replicator.toml").replace("1000", "16").replace("200", str(end))
    result = command(text.replace("duel.csv", table.as_posix()))
    results = stored(tmp_path)
    late = results.average_gap.median("start").sel(time=slice(end / 10, None))
    slope = np.polyfit(np.log(late.time), np.log(late), 1)[0]
    assert slope == pytest.approx(-1, abs=0.2)
    assert f"{slope:.2f}" in result.stdout
    assert "Play has not come near" in result.stdout
    # In a zero-sum game, replicator play never raises V.
    assert results.lyapunov.diff("time").max() < 1e-5


def test_temperatures_schedules_and_swept_games(command, tmp_path, no_figures):
    result = command("""
        [game]
        kind = "affine"
        matrix = [[1, 0], [0, 1]]
        domains = [{ kind = "reals", n = 1 }, { kind = "reals", n = 1 }]
        [mirror]
        kind = "euclidean"
        [flow]
        start = [5, 5]
        times = 2
        solver = "Dopri5"
        rate = { kind = "power_law", scale = 1, power = 1 }
        temperature = { per_player = [2, 1] }
        [sweep]
        "game.offset" = [[-1, -2], [0, 3]]
        "flow.temperature.per_player.1" = [0.5, 1, 4]
    """)
    assert result.exit_code == 0
    results, equilibria = stored(tmp_path), np.array([[1, 2], [0, -3]])
    np.testing.assert_allclose(results.equilibrium, equilibria, atol=1e-9)
    temperatures = np.array([[2, 0.5], [2, 1], [2, 4]])
    offsets = (5 - equilibria[:, None]) * 3 ** (-1 / temperatures)
    np.testing.assert_allclose(results.strategies, equilibria[:, None] + offsets, atol=1e-7)
    np.testing.assert_allclose(results.lyapunov, (offsets**2).sum(-1) / 2, atol=1e-6)


def test_failed_members_are_kept_and_no_equilibrium_is_admitted(command, tmp_path):
    result = command("""
        precision = "float32"
        mirror = { kind = "entropy" }
        flow = { start = [1], times = [0, 1], dt = 0.1 }
        sweep = { "flow.rate" = [1, 1000] }
        [game]
        kind = "affine"
        matrix = [[0]]
        offset = [-1]
        domains = { kind = "orthant", n = 1 }
    """)
    assert result.exit_code == 0
    assert "Failed: 1 not_finite" in result.stdout
    assert "No equilibrium was found" in result.stdout
    results = stored(tmp_path)
    assert results.status.values.tolist() == ["ok", "not_finite"]
    assert results.strategies.dtype == np.float32
    np.testing.assert_allclose(results.strategies[:, -1, 0], [np.e, np.nan], rtol=1e-5)


def test_results_are_written_when_every_member_fails(command, tmp_path):
    result = command("""
        game.kind = "matching_pennies"
        mirror.kind = "entropy"
        flow = { start = [0.9, 0.1, 0.5, 0.5], times = [1, 1000], max_steps = 1 }
    """)
    assert result.exit_code == 1
    assert stored(tmp_path).status == "max_steps_reached"
    assert (tmp_path / "out" / "report.html").exists()


def test_only_the_same_experiment_may_replace_results(command, tmp_path):
    table = ",$\\bad{$,_b\n<script>x</script>,1,-1\n[/red],-1,1\n"
    text = 'measures = false\ngame.file = "game.csv"\nmirror.kind = "entropy"\nflow.times = 1\n'
    text += "flow.dt = 0.5\n"
    (tmp_path / "game.csv").write_text(table)
    assert command(text).exit_code == 0
    (tmp_path / "out" / "notes.txt").write_text("mine")
    figure = tmp_path / "out" / "paths.png"
    assert image.imread(figure).ndim == 3
    assert "paths.png, report.html in" in command(text + "# <script>y</script>").stdout
    image.imsave(figure, np.eye(2))
    assert "Kept paths.png:" in command(text).stderr
    assert image.imread(figure).shape[:2] == (2, 2)
    assert stored(tmp_path).action.values[0] == "<script>x</script>"
    assert "<script>" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")

    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert "different config" in command(text + "flow.rate = 2").stderr
    (tmp_path / "game.csv").write_text(table.replace("-1", "-2"))
    assert "different config or game file" in command(text).stderr
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before
    assert (tmp_path / "out" / "notes.txt").read_text() == "mine"
