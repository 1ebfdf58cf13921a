"""The folder of results. Files appear whole or not at all, and only our own are replaced."""

import datetime
import importlib.metadata
import json
import os
import platform
from collections.abc import Callable, Iterable
from pathlib import Path

import jax
import xarray

from mirrorjax.experiment._config import Config

FORMAT_VERSION = 1
RESULTS = "results.nc"
_PACKAGES = ("mirrorjax", "jax", "jaxlib", "diffrax", "equinox", "numpy", "xarray")


def provenance(config: Config) -> dict[str, str | int]:
    """The attributes that say how results were made."""
    versions = {"python": platform.python_version()} | {x: _version(x) for x in _PACKAGES}
    return {
        "format_version": FORMAT_VERSION,
        "config": config.text,
        "fingerprint": config.fingerprint,
        "versions": json.dumps(versions),
        "device": jax.devices()[0].device_kind,
        "precision": config.settings.precision,
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
    }


def check_folder(folder: Path, config: Config, others: Iterable[str]) -> None:
    """Raise unless the results, and files called `others`, can be written without any loss."""
    fix = "Choose another folder with --out, or move it away."
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, not a folder. {fix}")
    fingerprint = _stored_fingerprint(folder / RESULTS)
    if fingerprint is None:
        for path in (folder / name for name in (RESULTS, *others)):
            if os.path.lexists(path):
                raise ValueError(f"{path} exists, and is not part of an earlier run. {fix}")
    elif fingerprint != config.fingerprint:
        raise ValueError(f"{folder} holds the results of a different config or game file. {fix}")


def save_results(folder: Path, results: xarray.Dataset) -> None:
    """Write the results, which also mark the folder's figures and report as ours."""
    encoding = {"status": {"dtype": "S1", "zlib": True}} if results["status"].ndim else {}
    _write(
        folder / RESULTS, lambda path: results.to_netcdf(path, engine="h5netcdf", encoding=encoding)
    )


def save_files(folder: Path, files: dict[str, bytes]) -> None:
    """Write files beside the results."""
    for name, content in files.items():
        _write(folder / name, lambda path, content=content: path.write_bytes(content))


def _write(path: Path, write: Callable[[Path], object]) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        write(draft)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _stored_fingerprint(path: Path) -> str | None:
    try:
        with xarray.open_dataset(path, engine="h5netcdf") as stored:
            return stored.attrs.get("fingerprint")
    except (OSError, ValueError):
        return None


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"
