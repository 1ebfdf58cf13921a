"""Importing leaves the process as it was."""

import subprocess
import sys

import pytest

SCRIPT = """
import importlib, os, pkgutil, sys, jax

def changed():
    now = dict(jax.config.values) | dict(os.environ)
    return {name for name in before if now.get(name) != before[name]} | (set(os.environ) - names)

before, names = dict(jax.config.values) | dict(os.environ), set(os.environ)
import mirrorjax as mj

mj.flow, mj.play, mj.games, mj.equilibrium, mj.tune, mj.mdg
assert "mirrorjax.dynamics._flow._api" in sys.modules
assert not {"matplotlib", "xarray", "pandas", "pydantic", "typer"} & set(sys.modules)
for module in pkgutil.walk_packages(mj.__path__, "mirrorjax."):
    importlib.import_module(module.name)
assert not changed(), changed()

jax.config.update("jax_enable_x64", not jax.config.jax_enable_x64)
assert changed() == {"jax_enable_x64"}, "a change would go unseen"
"""


@pytest.mark.jax_version
def test_importing_changes_no_setting_and_the_core_loads_nothing_heavy():
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", SCRIPT], check=True)
