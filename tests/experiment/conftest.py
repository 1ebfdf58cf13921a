import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest
import xarray
from typer.testing import CliRunner

from mirrorjax.batching._lanes import _whole_loops
from mirrorjax.cli import app
from mirrorjax.experiment import _figures, _run

ROOT = Path(__file__).parents[2]
RELEASED = Path(__file__).parent / "stored" / "v1" / "results.nc"


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def load(folder):
    return xarray.load_dataset(folder / "results.nc", engine="h5netcdf")


@pytest.fixture
def command(tmp_path, monkeypatch):
    """`mirrorjax run`, or another `verb`, on the text of a config, writing to `tmp_path / out`."""
    monkeypatch.setattr(_figures, "_portrait", lambda *_: [])  # the starter's test draws one

    def command(text, *options, verb="run", out="out"):
        (tmp_path / "config.toml").write_text(text, encoding="utf-8")
        return invoke(verb, tmp_path / "config.toml", "--out", tmp_path / out, *options)

    return command


@pytest.fixture
def no_figures(monkeypatch):
    """For tests of the numbers alone: drawing takes most of a small run's time."""
    monkeypatch.setattr(_run, "draw", lambda *_: [])


def compiling_alike():
    """Statements by which another process gets this one's programs, and so its rounding."""
    names = "jax_compilation_cache_dir", "jax_disable_most_optimizations"
    settings = [f"jax.config.update({name!r}, {jax.config.values[name]!r})" for name in names]
    imports = ["import jax", "from mirrorjax.batching._lanes import _whole_loops"]
    loops = f"_whole_loops._MOST_EQUATIONS = {_whole_loops._MOST_EQUATIONS}"
    return "\n".join([*imports, *settings, loops])


@pytest.fixture
def spawn(tmp_path):
    """Start `mirrorjax` as a process of its own, after the Python statements `first`."""
    processes = []

    def spawn(*arguments, first=""):
        environment = os.environ | {"PYTHONPATH": str(ROOT), "XDG_CACHE_HOME": str(tmp_path)}
        program = f"{first}\nfrom mirrorjax.cli import main; main()"
        line = [sys.executable, "-c", program, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        processes.append(subprocess.Popen(line, env=environment, **pipes))
        return processes[-1]

    yield spawn
    for process in processes:
        process.kill()
        process.communicate()
