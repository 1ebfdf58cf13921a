"""Reading a config."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
import pydantic

from mirrorjax.dynamics import Run, flow, play
from mirrorjax.experiment._files import Files
from mirrorjax.experiment._schema import STRICT, validate
from mirrorjax.experiment._sweep import Sweep, flatten, set_entry
from mirrorjax.experiment._toml import Table, quote, read_toml, read_value
from mirrorjax.experiment._values import Builder


class Job(NamedTuple):
    """The function that a table of dynamics calls, and its argument that says when to record."""

    function: Callable[..., Run]
    clock: str
    in_rounds: bool

    def spread(self, times: np.ndarray) -> np.ndarray:
        """The times of a range, as the function takes them."""
        return np.unique(times.clip(-1, 2**62).round().astype(int)) if self.in_rounds else times


JOBS = {"flow": Job(flow, "times", in_rounds=False), "play": Job(play, "rounds", in_rounds=True)}
_ONLY_FOR_SPEED = {"memory_limit_gb", "chunk_size"}


class Settings(pydantic.BaseModel):
    """The top level of a config. Each table is checked against the function that it calls.

    Stored fingerprints depend on the order of the fields, and on their defaults.
    """

    model_config = STRICT

    seed: int = pydantic.Field(0, ge=0, lt=2**32)
    precision: Literal["float64", "float32"] = "float64"
    memory_limit_gb: float = pydantic.Field(2.0, gt=0, allow_inf_nan=False)
    chunk_size: int | None = pydantic.Field(None, gt=0)
    measures: bool = True
    game: Table = {}
    mirror: Any = {}
    flow: Table | None = None
    play: Table | None = None
    verify: Table | None = None
    tune: Table | None = None
    sweep: Table = {}

    @pydantic.field_validator("precision", mode="before")
    @classmethod
    def _in_lower_case(cls, name: Any) -> Any:
        return name.lower() if isinstance(name, str) else name

    def arithmetic(self) -> AbstractContextManager:
        """A context in which JAX computes at the config's precision."""
        return jax.enable_x64(self.precision == "float64")


@dataclasses.dataclass(frozen=True)
class Config:
    """A config whose top level is checked."""

    name: str
    text: str
    overrides: tuple[str, ...]
    settings: Settings
    files: Files
    fingerprint: str  # of the values and the files named; comments and spacing do not count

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

    def builder(self, sweep: Sweep | None = None) -> Builder:
        """What builds the values of `sweep`, or else those of its first game alone."""
        return Builder(self.files, lambda: (sweep or Sweep(())).game_keys(self.settings.seed))


def read_config(path: Path, overrides: Sequence[str] = ()) -> Config:
    """Read and check the config at `path`, with each `key=value` of `overrides` applied."""
    text, content = read_toml(path)
    for override in overrides:
        _apply(content, override)
    settings, files = validate(Settings, content, ""), Files(path.parent)
    values = settings.model_dump(exclude=_ONLY_FOR_SPEED, exclude_defaults=True)
    digest = hashlib.sha256(json.dumps(_essential(values)).encode())
    for named in files.named_in(values):
        if named.exists() and not named.is_file():
            raise ValueError(f"{named} is not a file.")
        with named.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return Config(path.stem, text, tuple(overrides), settings, files, digest.hexdigest())


def _essential(value: Any) -> Any:
    """`value` without `cells = "numbers"`, which never changes a table that is read without it."""
    if isinstance(value, dict):
        return {k: _essential(x) for k, x in value.items() if (k, x) != ("cells", "numbers")}
    return list(map(_essential, value)) if isinstance(value, list) else value


def _apply(content: Table, override: str) -> None:
    key, equals, text = override.partition("=")
    key = key.strip().lower().replace('"', "")
    if not key or not equals:
        raise ValueError(f"--set takes key=value, as in play.step_size=0.1, not {quote(override)}.")
    sweep = content.get("sweep", {})
    swept = dict(flatten(sweep)) if isinstance(sweep, dict) else {}
    if key in swept:
        raise ValueError(f"`{key}` is in [sweep], so set `sweep.{key}` instead.")
    value = read_value(text.strip())
    if key.startswith("sweep."):
        content["sweep"] = swept | {key.removeprefix("sweep."): value}
    else:
        set_entry(content, key, value, create=True)
