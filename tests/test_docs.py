"""The examples in the docs run, in JAX's default precision unless they ask for float64."""

import doctest
import importlib
import pkgutil
import re
import tomllib
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import pytest
import xarray

import mirrorjax as mj

ROOT = Path(__file__).parents[1]
TEXTS = {
    page.name: page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
RUN = re.compile(r"^```python\n(.*?)^```$", re.S | re.M)
FENCE = re.compile(r"^[ >\t]*(```+|~~~+)(.*?)\n(.*?)^[ >\t]*\1", re.S | re.M)
PAGES = {name: "\n".join(blocks) for name, text in TEXTS.items() if (blocks := RUN.findall(text))}


def skipped_python(text):
    """The fences that are not run, although their label or their content is Python's."""
    return [
        code
        for _, label, code in FENCE.findall(RUN.sub("", text))
        if "py" in label.lower()
        or re.search(r"^[ >]*(import \w|from \S+ import )|\bmj\.\w", code, re.M)
    ]


def lay_out_starter_results(folder):
    """A stored file with the starter config's labels, which spares running that config again."""
    starter = tomllib.loads((ROOT / "mirrorjax/cli/starter.toml").read_text("utf-8"))
    stored = xarray.load_dataset(ROOT / "tests/experiment/stored/v1/results.nc")
    stored = stored.assign(dict.fromkeys(starter["play"]["record"], stored["gap"]))
    steps = starter["sweep"]["play.step_size"]
    folder.mkdir(parents=True)
    stored.reindex({"play.step_size": steps}, method="nearest").to_netcdf(folder / "results.nc")


@pytest.mark.parametrize("page", PAGES)
def test_page(page, monkeypatch, tmp_path):
    plt.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    if page == "command-line.md":
        lay_out_starter_results(tmp_path / "results" / "experiment")
    with jax.enable_x64("jax_enable_x64" in PAGES[page]):
        exec(compile(PAGES[page], page, "exec"), {})
    plt.close("all")


def test_no_example_is_skipped():
    assert {name: found for name, text in TEXTS.items() if (found := skipped_python(text))} == {}


@pytest.mark.parametrize(
    "fence",
    [
        "```py\nx = 1\n```",
        "```Python\nx = 1\n```",
        "```python title='a'\nx = 1\n```",
        "~~~python\nx = 1\n~~~",
        "  ```python\n  x = 1\n  ```",
        "```\nimport jax\n```",
        "```text\nrun = mj.flow()\n```",
    ],
)
def test_a_skipped_example_is_noticed(fence):
    assert len(skipped_python(f"```python\nx = 0\n```\n\n{fence}\n\n```sh\nls\n```\n")) == 1


def test_docstrings(float32):
    names = [module.name for module in pkgutil.walk_packages(mj.__path__, "mirrorjax.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 10
    assert not any(result.failed for result in results)


def test_packages_use_only_each_others_exports():
    for path in ROOT.glob("mirrorjax/*/**/*.py"):
        reached = re.findall(r"from mirrorjax\.([a-z]\w*)[\w.]*\._", path.read_text("utf-8"))
        assert set(reached) <= {path.relative_to(ROOT).parts[1]}, path


def test_public_names():
    assert set(mj.__all__) == {
        *("Ball", "Box", "Orthant", "Parameters", "Reals", "Simplex", "PerPlayer"),
        *("Entropy", "Euclidean", "LogBarrier", "Quadratic", "Regularizer", "Tsallis"),
        *("ConvexNetwork", "DiagonalQuadratic", "WeightedEntropy"),
        *("flow", "play", "learner", "convergence_conditions", "AdaptiveStep", "PowerLaw"),
        *("FirstTime", "Run", "Scores", "State", "Status", "MirrorDifferentialGame"),
        *("Piecewise", "backend"),
        *("analysis", "games", "io", "mdg", "noise", "oracles", "plot", "rules"),
        *("equilibrium", "quantal_response", "wardrop", "tune", "tuning"),
    }
    assert importlib.import_module("mirrorjax.oracles") is mj.oracles
