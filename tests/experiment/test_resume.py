"""Nothing is lost or mixed. Every test runs the config of the results that release 0.1 stored."""

import errno
import gc
import os
import shutil
import signal
import socket
import sys
import tracemalloc

import filelock
import numpy as np
import pytest
import xarray

from mirrorjax.experiment import (
    Shard,
    _legs,
    _plan,
    _reading,
    _results,
    _run,
    _shards,
    open_results,
    run_config,
)
from mirrorjax.experiment._summary import summarise
from tests.experiment.conftest import RELEASED, compiling_alike, load

# Its numbers are compared with those of other processes.
pytestmark = [pytest.mark.default_backend, pytest.mark.usefixtures("no_figures")]

CONFIG = "chunk_size = 4\n" + load(RELEASED.parent).config  # four chunks, two of them short
NO_FIGURES = "from mirrorjax.experiment import _run; _run.draw = lambda *_: []"
DIE_WHILE_WRITING = """
import os, numpy, signal
whole, written = numpy.savez, []
def savez(file, **arrays):
    if written:
        file.write(b"half a chunk"), file.flush(), os.kill(os.getpid(), signal.SIGKILL)
    written.append(whole(file, **arrays))
numpy.savez = savez
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    (folder / "config.toml").write_text(CONFIG)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_run, "draw", lambda *_: [])
        return run_config(folder / "config.toml", folder / "out").results.load()


def chunks(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("unfinished/*.npz")}


def test_results_of_the_first_release_open_whole(command, tmp_path):
    with open_results(RELEASED) as results:
        assert results.load().format_version == 1
    assert results.strategies.dims == ("play.step_size", "start", "seed", "time", "coordinate")
    assert (results.status == "ok").all()
    assert results.owner.values.tolist() == ["player 1"] * 2 + ["player 2"] * 2
    distance = np.linalg.norm(results.strategies - [0.4, 0.6, 0.4, 0.6], axis=-1)
    np.testing.assert_allclose(results.distance, distance, atol=1e-9)

    shutil.copytree(RELEASED.parent, tmp_path / "out")
    assert "4.96e-01" in command(results.config).stdout
    assert (tmp_path / "out" / "results.nc").read_bytes() == RELEASED.read_bytes()


@pytest.mark.jax_version
def test_a_config_of_the_first_release_gives_the_same_numbers(undisturbed):
    released = load(RELEASED.parent)
    xarray.testing.assert_allclose(undisturbed, released, rtol=1e-9, atol=1e-9)
    assert undisturbed.fingerprint == released.fingerprint


def test_a_later_format_is_refused(command, tmp_path, undisturbed):
    (tmp_path / "out").mkdir()
    later = undisturbed.assign_attrs(format_version=2).drop_encoding()
    later.to_netcdf(tmp_path / "out" / "results.nc", engine="h5netcdf")
    assert "Upgrade mirrorjax" in command(CONFIG).stderr


@pytest.mark.parametrize(
    "mishap", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")]
)
def test_a_mishap_at_every_commit_loses_nothing(
    command, tmp_path, monkeypatch, undisturbed, mishap
):
    def fsync(descriptor):
        if os.path.isfile(descriptor) and next(allowed, None) is None:
            raise mishap

    monkeypatch.setattr(os, "fsync", fsync)
    kept = []
    for files in (2, 1, 1, 1, 0, 1):  # the manifest and a chunk; three more; none; the results
        allowed = iter(range(files))
        result = command(CONFIG)
        assert result.exit_code == (130 if isinstance(mishap, KeyboardInterrupt) else 2)
        assert "The same command resumes" in result.stderr
        kept.append(len(chunks(tmp_path / "out")))
    assert kept == [1, 2, 3, 4, 4, 0]
    allowed = iter(range(9))
    assert command(CONFIG).exit_code == 0
    assert load(tmp_path / "out").equals(undisturbed)
    assert sorted(os.listdir(tmp_path / "out")) == ["report.html", "results.nc"]


@pytest.fixture
def _heeding_ctrl_c():
    """A process that a shell starts in the background ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@posix
@pytest.mark.usefixtures("_heeding_ctrl_c")
def test_a_mishap_while_the_chunks_are_joined(command, tmp_path, monkeypatch, undisturbed):
    import resource

    command(CONFIG, "--shard", "0/1")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (6000, limits[1]))
    try:
        refusal = command(CONFIG).stderr
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "results.nc: File too large. Make room." in refusal
    with monkeypatch.context() as patch:
        patch.setattr(_results, "_write_labels", lambda *_: signal.raise_signal(signal.SIGINT))
        assert command(CONFIG).exit_code == 130
    gc.collect()  # where HDF5 would crash over a file that it could not close
    assert command(CONFIG).exit_code == 0
    assert load(tmp_path / "out").equals(undisturbed)


def test_a_long_chunk_is_saved_on_the_way(command, tmp_path, monkeypatch, undisturbed):
    save, reached = _legs.save_arrays, []

    def save_and_stop(path, arrays):
        save(path, arrays)
        reached.append(arrays["reached"])
        if len(reached) in (1, 7):
            raise KeyboardInterrupt

    monkeypatch.setattr(_plan, "_LEG_CHUNKS", 1.4e-6)
    monkeypatch.setattr(_legs, "save_arrays", save_and_stop)
    assert [command(CONFIG).exit_code for _ in range(3)] == [130, 130, 0]
    assert reached == [10, 20, 30, 40, 50] * 4
    xarray.testing.assert_allclose(load(tmp_path / "out"), undisturbed, rtol=1e-12, atol=1e-14)


def test_shards_merge_to_the_same_numbers(command, tmp_path, undisturbed):
    assert "2 of 4 chunks" in command(CONFIG, "--shard", "3/3").stdout
    assert "2 of 4 chunks are missing" in command(CONFIG, verb="merge").stderr
    # A folder keeps its chunks, whatever size a later command would choose.
    command(CONFIG, "--shard", "1/3", "--set", "chunk_size=1")
    command(CONFIG, "--shard", "2/3", out="elsewhere")
    assert command(CONFIG, "--from", tmp_path / "elsewhere", verb="merge").exit_code == 0
    assert load(tmp_path / "out").equals(undisturbed)
    assert len(chunks(tmp_path / "elsewhere")) == 1
    for wrong in ("4/3", "0/0", "-1/2", "1"):
        assert "--shard takes I/N" in command(CONFIG, "--shard", wrong).stderr


def test_unfinished_work_is_not_mixed_or_overwritten(command, tmp_path, undisturbed):
    command(CONFIG, "--shard", "0/2")
    before = chunks(tmp_path / "out")
    for options in ([], ["--shard", "1/2"]):
        assert "different config" in command(CONFIG, "--set", "seed=8", *options).stderr
    other = command(CONFIG, "--set", "seed=8", "--from", tmp_path / "out", verb="merge", out="b")
    assert "different config" in other.stderr
    with filelock.FileLock(tmp_path / "out" / "unfinished" / "lock"):
        assert "Another run is working" in command(CONFIG).stderr
    assert chunks(tmp_path / "out") == before

    damaged = min(before)
    content = bytearray(damaged.read_bytes())
    content[content.rindex(b"\x93NUMPY") + 130] ^= 1
    damaged.write_bytes(content)
    assert f"{damaged.name} is damaged" in command(CONFIG).stderr
    damaged.unlink()
    assert "Resuming after 8 of 12 members" in command(CONFIG).stderr
    assert load(tmp_path / "out").equals(undisturbed)


def test_a_file_that_appears_in_a_begun_or_finished_folder_is_kept(command, tmp_path, undisturbed):
    report, notes = tmp_path / "out" / "report.html", tmp_path / "out" / "unfinished" / "notes.txt"
    command(CONFIG, "--shard", "0/2")
    for path in (report, notes):
        path.write_text("mine")
    for verb in ("run", "run", "merge"):  # resumed, then finished
        result = command(CONFIG, verb=verb)
        assert (result.exit_code, "Kept report.html" in result.stderr) == (0, True)
        assert report.read_text() == notes.read_text() == "mine"
    assert load(tmp_path / "out").equals(undisturbed)
    assert not chunks(tmp_path / "out")

    report.unlink()
    assert "Kept" not in command(CONFIG).stderr
    assert "Wrote results.nc, report.html" in command(CONFIG).stdout  # its own is drawn again
    report.write_bytes(edited := report.read_bytes().replace(b"Results", b"My results"))
    assert "Kept report.html" in command(CONFIG).stderr
    assert report.read_bytes() == edited


def test_results_that_appear_during_a_run_are_kept(command, tmp_path, monkeypatch):
    results = tmp_path / "out" / "results.nc"
    with monkeypatch.context() as patch:
        patch.setattr(_results, "_write_labels", lambda *_: results.write_text("mine"))
        assert "Move it away, and the same command resumes" in command(CONFIG).stderr
    assert results.read_text() == "mine"
    assert len(chunks(tmp_path / "out")) == 4


def test_a_disk_that_is_too_small_is_refused_at_once(command, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "and 1 kB are free" in command(CONFIG).stderr
    assert not (tmp_path / "out").exists()


def test_a_summary_reads_a_piece_at_a_time(tmp_path, monkeypatch):
    distance = np.random.default_rng(0).uniform(size=(50_000, 20))
    distance[-1, -1], distance[-2] = 7, np.nan
    ok = np.isfinite(distance[:, -1])
    variables = {"ok": ("start", ok), "status": ("start", np.where(ok, "ok", "not_finite"))}
    data = xarray.Dataset(variables | {"distance": (("start", "time"), distance)})
    data = data.assign_coords(time=np.arange(20)).assign_attrs(notes="")
    data.to_netcdf(tmp_path / "results.nc", engine="h5netcdf", encoding={"status": {"dtype": "S1"}})
    monkeypatch.setattr(_reading, "MOST_VALUES", 10_000)
    with open_results(tmp_path, cache=False) as results:
        tracemalloc.start()
        summary = summarise(results)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < distance.nbytes / 4
    [[survivors, median, largest]] = summary.rows
    assert (survivors, largest, summary.facts["Failed"]) == ("49,999", "7.00e+00", "1 not_finite")
    assert float(median) == pytest.approx(0.5, abs=0.1)
    assert "Each median is that of the row's first" in summary.notes[0]


@posix
@pytest.mark.jax_version
def test_two_hosts_finish_although_one_is_killed(spawn, tmp_path, undisturbed):
    (tmp_path / "config.toml").write_text(CONFIG)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    line = ["run", tmp_path / "config.toml", "--out", tmp_path / "out", "--coordinator", address]
    line, alike = [*line, "--patience", 10], compiling_alike()
    first = spawn(*line, "--shard", "0/2", first=f"{alike}\n{NO_FIGURES}")
    second = spawn(*line, "--shard", "1/2", first=f"{alike}\n{DIE_WHILE_WRITING}")
    assert second.wait(400) == -9, second.communicate()[0]
    printed = first.communicate(timeout=400)[0]
    assert first.returncode == 0, printed
    assert "Resuming after 10 of 12 members" in printed  # the dead host's first chunk was kept
    assert load(tmp_path / "out").equals(undisturbed)
    assert sorted(os.listdir(tmp_path / "out")) == ["report.html", "results.nc"]


def test_a_cluster_is_left_for_jax_to_detect(monkeypatch):
    calls = []
    monkeypatch.setattr(_shards.jax.config, "update", lambda *_: None)
    monkeypatch.setattr(_shards.jax.distributed, "initialize", lambda **given: calls.append(given))
    monkeypatch.setattr(_shards.jax, "process_index", lambda: 2)
    monkeypatch.setattr(_shards.jax, "process_count", lambda: 3)
    assert _shards.join_hosts(None, None, 50) == Shard(2, 3)
    assert calls == [{"heartbeat_timeout_seconds": 50}]
    with pytest.raises(ValueError, match="together"):
        _shards.join_hosts(None, Shard(0, 2), 50)
