"""Reading a config."""

import dataclasses
import hashlib
import json
import tomllib
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
import pydantic

from mirrorjax.dynamics import Run, flow, play
from mirrorjax.experiment._schema import STRICT, Table, validate
from mirrorjax.games import AbstractGame
from mirrorjax.io import read_game


class Job(NamedTuple):
    """The function that a table of dynamics calls, and its argument that says when to record."""

    function: Callable[..., Run]
    clock: str
    in_rounds: bool

    def spread(self, times: np.ndarray) -> np.ndarray:
        """The times of a range, as the function takes them."""
        return np.unique(times.round().astype(int)) if self.in_rounds else times


JOBS = {"flow": Job(flow, "times", in_rounds=False), "play": Job(play, "rounds", in_rounds=True)}


class Settings(pydantic.BaseModel):
    """The top level of a config. Each table is checked against the function that it calls."""

    model_config = STRICT

    seed: int = pydantic.Field(0, ge=0, lt=2**32)
    precision: Literal["float64", "float32"] = "float64"
    memory_limit_gb: float = pydantic.Field(2.0, gt=0)
    game: Table
    mirror: Any
    flow: Table | None = None
    play: Table | None = None
    verify: Table | None = None
    sweep: Table = {}

    def arithmetic(self) -> AbstractContextManager:
        """A context in which JAX computes at the config's precision."""
        return jax.enable_x64(self.precision == "float64")


class _GameFile(pydantic.BaseModel):
    model_config = STRICT

    file: str


@dataclasses.dataclass(frozen=True)
class Config:
    """A config whose top level is checked, with the game file that it names."""

    name: str
    text: str
    settings: Settings
    game_from_file: AbstractGame | None
    fingerprint: str  # of the values and the game file; comments and spacing do not count

    @property
    def job(self) -> str:
        """The name of the table that says what to run."""
        jobs = [name for name in JOBS if getattr(self.settings, name) is not None]
        if len(jobs) != 1:
            raise ValueError(
                f"A run needs exactly one {' or '.join(f'[{x}]' for x in JOBS)} table."
            )
        return jobs[0]

    @property
    def tables(self) -> Table:
        """The tables that describe one member."""
        return {name: getattr(self.settings, name) for name in ("game", "mirror", self.job)}


def read_config(path: Path) -> Config:
    """Read and check the config at `path`."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        content = tomllib.loads(text)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}.") from None
    settings = validate(Settings, content, "")

    # The limit on memory changes no result.
    values = settings.model_dump(exclude={"memory_limit_gb"}, exclude_defaults=True)
    digest, game = hashlib.sha256(json.dumps(values, default=str).encode()), None
    if "file" in settings.game:
        file = path.parent / validate(_GameFile, settings.game, "game").file
        with settings.arithmetic():
            game = read_game(file)
        digest.update(file.read_bytes())
    return Config(path.stem, text, settings, game, digest.hexdigest())
