"""Checking the claims of the mirror differential game for a config's game and mirror map."""

from collections.abc import Callable, Sequence
from pathlib import Path

import jax

from mirrorjax.experiment._config import Config, read_config
from mirrorjax.experiment._schema import parameters, suggest
from mirrorjax.mdg import MirrorDifferentialGame, Report

_SUPPLIED = ("game", "mirror", "self", "key", "value", "policy")
_VARIED = ("game", "games", "mirror")
_HORIZON = 1.0


def verify_config(path: Path, overrides: Sequence[str] = ()) -> Report:
    """Check every claim for the config at `path`. Its `[verify]` table is optional."""
    config = read_config(path, overrides)
    with config.settings.arithmetic():
        return prepare_verification(config)()


def prepare_verification(config: Config) -> Callable[[], Report]:
    """Check the `[verify]` table now, and return the work to do."""
    settings = config.settings
    if swept := [name for name in settings.sweep if name.split(".")[0] in _VARIED]:
        raise ValueError(
            f"Claims are verified for one game and map, but `sweep` varies {swept[0]}."
        )
    table = {"horizon": _HORIZON} | (settings.verify or {})
    steps = (MirrorDifferentialGame, MirrorDifferentialGame.verify)
    builder = config.builder()
    known = [name for step in steps for name in parameters(step) if name not in _SUPPLIED]
    for name in table.keys() - known:
        raise ValueError(f"`verify.{name}` is not a known key. {suggest(name, known)}")
    building, checking = (
        builder.arguments(
            step, {k: v for k, v in table.items() if k in parameters(step)}, "verify", _SUPPLIED
        )
        for step in steps
    )
    game = builder.build(settings.game, "game", "game")
    mdg = MirrorDifferentialGame(
        game, builder.build(settings.mirror, "mirror", "mirror"), **building
    )
    return lambda: mdg.verify(jax.random.key(settings.seed), **checking)
