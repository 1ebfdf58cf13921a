"""`results.nc`: written a chunk at a time, and read only as far as it is used."""

import dataclasses
import datetime
import importlib.metadata
import json
import os
import platform
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import jax
import numpy as np
import xarray

from mirrorjax.experiment._chunk_file import Field, Header, read_arrays, read_header
from mirrorjax.experiment._config import Config
from mirrorjax.experiment._grid import Grid
from mirrorjax.experiment._patient_file import PatientFile
from mirrorjax.experiment._sweep import Sweep
from mirrorjax.experiment._toml import Table
from mirrorjax.tuning import REVISION

FORMAT_VERSION = 1
RESULTS = "results.nc"
_PACKAGES = ("mirrorjax", "jax", "jaxlib", "diffrax", "equinox", "numpy", "xarray")
_LABELS_AT_ONCE = 2**20
_PADDING = {"f": np.nan, "i": -1, "U": "", "S": b""}


def open_results(path: str | os.PathLike[str], **options: Any) -> xarray.Dataset:
    """The results in a folder or file. Numbers are read when they are used.

    Args:
        options: Passed to `xarray.open_dataset`.
    """
    path = Path(path, RESULTS) if Path(path).is_dir() else Path(path)
    results = xarray.open_dataset(path, engine="h5netcdf", **options)
    version = results.attrs.get("format_version")
    if isinstance(version, int | np.integer) and version > FORMAT_VERSION:
        results.close()
        raise ValueError(
            f"{path} has format version {version}, and this mirrorjax reads up to "
            f"{FORMAT_VERSION}. Upgrade mirrorjax."
        )
    return results


def environment() -> dict[str, str]:
    """The attributes that say where numbers are being computed."""
    versions = {"python": platform.python_version()} | {x: _version(x) for x in _PACKAGES}
    return {"versions": json.dumps(versions), "device": jax.local_devices()[0].device_kind}


def provenance(config: Config, revision: int = REVISION) -> Table:
    """The attributes that say what was computed."""
    return {
        "format_version": FORMAT_VERSION,
        "revision": revision,
        "config": config.text,
        "overrides": "\n".join(config.overrides),
        "fingerprint": config.fingerprint,
        "precision": config.settings.precision,
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
    }


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def write_results(
    path: Path, config: Config, sweep: Sweep, grid: Grid, chunks: Sequence[Path], revision: int
) -> None:
    """Join every chunk into one netCDF file.

    Where variants differ in size, or only some have a measure, the rest is NaN.
    """
    headers = [read_header(chunk) for chunk in chunks]
    fields, sizes = _layout(headers)
    sizes |= dict(zip(sweep.names, sweep.shape, strict=True))
    with PatientFile(path, "w+") as stream, h5netcdf.File(stream, "w") as file:
        file.attrs.update(provenance(config, revision) | _joint_attrs(headers))
        file.dimensions = sizes
        _write_labels(file, sweep)
        file.attrs["coordinates"] = " ".join(
            x for x, field in fields.items() if field.is_coordinate
        )
        for name, field in fields.items():
            _create(file, name, field)
        for chunk, box in zip(chunks, grid, strict=True):
            stream.check()
            arrays, sides = read_arrays(chunk), dict(zip(sweep.names, box, strict=True))
            for name, field in fields.items():
                place = tuple(sides.get(dim, slice(0, sizes[dim])) for dim in field.sizes)
                shape = [side.stop - side.start for side in place]
                file.variables[name][place or ...] = _encode(
                    _padded(arrays.get(name), shape, field)
                )


def _layout(headers: Iterable[Header]) -> tuple[dict[str, Field], dict[str, int]]:
    """Each variable at its widest type, and each dimension at its greatest size."""
    fields: dict[str, Field] = {}
    sizes: dict[str, int] = {}
    for header in headers:
        for name, field in header.fields.items():
            dtype = np.result_type(field.dtype, fields.get(name, field).dtype)
            fields[name] = field._replace(dtype=dtype.str)
            sizes |= {dim: max(size, sizes.get(dim, 0)) for dim, size in field.sizes.items()}
    return fields, sizes


def _joint_attrs(headers: Sequence[Header]) -> Table:
    notes = list(dict.fromkeys(note for header in headers for note in header.attrs["notes"]))
    places = list(dict.fromkeys((x.attrs["device"], x.attrs["versions"]) for x in headers))
    first = json.loads(places[0][1])
    for device, versions in places[1:]:
        changes = [f"{x} {v}" for x, v in json.loads(versions).items() if first.get(x) != v]
        notes.append(
            f"Some chunks were computed on {' with '.join([device, *changes])}, which can change "
            "their rounding."
        )
    return {"notes": "\n".join(notes), "device": places[0][0], "versions": places[0][1]}


def _write_labels(file: h5netcdf.File, sweep: Sweep) -> None:
    for axis in sweep.axes:
        for (side,) in Grid.cover([len(axis.indices)], _LABELS_AT_ONCE):
            labels = dataclasses.replace(axis, indices=axis.indices[side]).labels
            if not side.start:
                _create(file, axis.name, Field({axis.name: 0}, labels.dtype.str, {}, True))
            file.variables[axis.name][side] = _encode(labels)


def _create(file: h5netcdf.File, name: str, field: Field) -> None:
    """An empty variable, with the attributes by which xarray restores its type."""
    dims, dtype, attrs = tuple(field.sizes), np.dtype(field.dtype), dict(field.attrs)
    if dtype.kind == "b":
        dtype, attrs["dtype"] = np.dtype("i1"), "bool"
    elif dtype.kind == "U":
        dtype = h5py.string_dtype()
    elif dtype.kind == "S":
        file.dimensions[letters := f"string{dtype.itemsize}"] = dtype.itemsize
        dims, dtype, attrs["_Encoding"] = (*dims, letters), np.dtype("S1"), "utf-8"
    file.create_variable(name, dims, dtype).attrs.update(attrs)


def _padded(array: np.ndarray | None, shape: list[int], field: Field) -> np.ndarray:
    if array is not None and list(array.shape) == shape:
        return array.astype(field.dtype, copy=False)
    padded = np.full(shape, _PADDING[np.dtype(field.dtype).kind], field.dtype)
    if array is not None:
        padded[tuple(map(slice, array.shape))] = array
    return padded


def _encode(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "S":
        return np.ascontiguousarray(array[..., None]).view("S1")
    return array.astype({"b": "i1", "U": object}.get(array.dtype.kind, array.dtype), copy=False)
