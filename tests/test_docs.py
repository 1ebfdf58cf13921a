"""The examples in the docs run, in JAX's default precision unless they ask for float64."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import jax
import matplotlib
import pytest

import mirrorjax as mj

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    # The command line's example opens the results of the demo.
    if page.name != "command-line.md"
    and (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
}


@pytest.mark.parametrize("page", PAGES)
def test_page(page, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(ROOT)
    with jax.enable_x64("jax_enable_x64" in PAGES[page]):
        exec(compile(PAGES[page], page, "exec"), {})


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
        "Piecewise",
        *("analysis", "games", "io", "mdg", "noise", "oracles", "plot", "rules"),
        *("equilibrium", "quantal_response", "wardrop", "tune", "tuning"),
    }
    assert importlib.import_module("mirrorjax.oracles") is mj.oracles
