"""Folders that release 0.2.1 wrote: each `out` holds the first chunk of the config beside it."""

import json
import shutil

import numpy as np
import pytest
import xarray

import mirrorjax as mj
from mirrorjax.experiment import _legs, _plan
from mirrorjax.tuning import changes_since
from tests.experiment.conftest import RELEASED, invoke, load

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def released(tmp_path):
    """Copy a case, and return `mirrorjax` for its config."""

    def released(case):
        shutil.copytree(RELEASED.parents[1] / "revision_1" / case, tmp_path, dirs_exist_ok=True)
        return lambda *options, verb="run", out="out": invoke(
            verb, tmp_path / "config.toml", "--out", tmp_path / out, *options
        )

    return released


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("case", "legs", "tolerance"),
    [("bandit", [30, 40, 50], 1e-9), ("noise_on_the_grid", [3, 4, 5], 1e-5)],
)
def test_chunks_and_legs_of_unchanged_meaning_resume(
    released, tmp_path, monkeypatch, case, legs, tolerance
):
    command, save, reached = released(case), _legs.save_arrays, []

    def watch(path, arrays):
        save(path, arrays)
        reached.append(arrays["reached"])

    assert command(out="afresh").exit_code == 0
    monkeypatch.setattr(_plan, "_LEG_CHUNKS", 1.4e-6)
    monkeypatch.setattr(_legs, "save_arrays", watch)
    result = command()
    assert "Resuming after" in result.stderr
    assert "earlier mirrorjax" not in result.output
    assert reached[:3] == legs  # the second chunk had run two of its five legs
    xarray.testing.assert_allclose(
        load(tmp_path / "out"), load(tmp_path / "afresh"), rtol=tolerance, atol=tolerance
    )


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("alternate", "`alternate` now follows the rule"),
        ("adaptive", "adaptive steps"),
        ("noise_off_the_grid", "Brownian bridge"),
        ("offset", "payoffs are now centred"),  # only in a game that has not been run yet
        ("not_convex", "no longer the equilibrium found"),
        ("decimal_commas", "could be two players' payoffs"),
    ],
)
def test_chunks_of_another_meaning_are_kept_and_never_added_to(released, tmp_path, case, reason):
    command = released(case)
    before = contents(tmp_path)
    for options in ([], ["--shard", "1/2"], ["--dry-run"]):
        result = command(*options)
        assert result.exit_code == 2
        assert reason in result.stderr
        assert "An earlier mirrorjax" in result.stderr
    assert contents(tmp_path) == before


def test_saying_that_cells_are_numbers_resumes_a_released_sweep(released):
    result = released("decimal_commas")("--set", "game.cells=numbers")
    assert result.exit_code == 0
    assert "Resuming after 2 of 4" in result.stderr


def test_shards_merge_only_with_those_of_their_own_meaning(released, tmp_path):
    command = released("alternate")
    assert command("--shard", "1/2", out="new").exit_code == 0
    manifest = json.loads((tmp_path / "new" / "unfinished" / "manifest.json").read_text())
    assert manifest["format_version"] != 1  # the only one that release 0.2.1 would add to
    before = contents(tmp_path)
    for out, other in (("out", "new"), ("new", "out")):
        result = command("--from", tmp_path / other, verb="merge", out=out)
        assert "cannot be joined with new ones" in result.stderr
    assert contents(tmp_path) == before

    result = command("--from", tmp_path / "other_shard", verb="merge")
    assert "An earlier mirrorjax computed these results" in result.stdout
    assert load(tmp_path / "out").equals(load(tmp_path / "finished"))
    assert "earlier mirrorjax" not in command(out="new").output
    assert [load(tmp_path / name).revision for name in ("out", "new")] == [1, 2]


def test_finished_results_of_another_meaning_stay_and_a_rerun_says_so(released, tmp_path):
    command, results = released("alternate"), tmp_path / "finished" / "results.nc"
    before, result = results.read_bytes(), command(out="finished")
    assert result.exit_code == 0
    for text in (result.stdout, results.with_name("report.html").read_text("utf-8")):
        assert "This one would give others: `alternate` now follows the rule" in text
    assert results.read_bytes() == before


def test_the_neighbours_of_each_change_keep_their_meaning():
    centred, raised = mj.games.zero_sum([[2, -1], [-1, 1]]), mj.games.zero_sum([[12, 9], [9, 11]])
    flow = {"game": centred, "times": [0.3, 0.7], "dt": 0.1, "noise": mj.noise.Additive(1.0)}
    for arguments, dtype in [
        ({"game": raised, "alternate": True, "rule": mj.rules.Plain()}, float),
        ({"game": centred, "alternate": False, "rule": mj.rules.Optimistic()}, np.float32),
        ({"game": mj.games.cournot([10], [[1], [2]])}, np.float32),
        (flow, np.float32),
        (flow | {"rate": mj.PowerLaw(1, 0.5), "discount": lambda t: 1 / (1 + t)}, float),
        (flow | {"times": 0.25, "noise": None}, float),
    ]:
        assert changes_since(1, arguments, dtype) == []
    assert changes_since(1, flow | {"dt": np.array([0.1, 0.2])}, float)
