"""A first config."""

from importlib import resources
from pathlib import Path


def write_starter(path: Path) -> None:
    """Write a config that runs as it is, unless `path` exists."""
    text = resources.files("mirrorjax.cli").joinpath("starter.toml").read_text("utf-8")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise ValueError(
            f"{path} exists. Give another name, as in `mirrorjax init other.toml`."
        ) from None
