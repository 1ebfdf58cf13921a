"""A finished chunk on disk: NumPy's arrays, with checksums and a header in JSON."""

import contextlib
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray

from mirrorjax._files import committing
from mirrorjax.experiment._toml import Table


class Field(NamedTuple):
    """A variable without its numbers."""

    sizes: dict[Any, int]
    dtype: str
    attrs: Table
    is_coordinate: bool


class Header(NamedTuple):
    """What a chunk holds."""

    fields: dict[str, Field]
    attrs: Table


def save_chunk(path: Path, data: xarray.Dataset) -> None:
    """Commit a chunk."""
    arrays = {str(name): np.asarray(x.values) for name, x in data.variables.items()}
    arrays = {name: x.astype(str) if x.dtype == object else x for name, x in arrays.items()}
    fields = {
        name: Field(dict(data[name].sizes), x.dtype.str, data[name].attrs, name in data.coords)
        for name, x in arrays.items()
    }
    save_arrays(path, {"_header": json.dumps(Header(fields, data.attrs))} | arrays)


def save_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """Commit named arrays."""
    with committing(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_header(path: Path) -> Header:
    """What the chunk at `path` holds."""
    with _opened(path) as arrays:
        fields, attrs = json.loads(arrays["_header"].item())
    return Header({name: Field(*field) for name, field in fields.items()}, attrs)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays at `path`, in the order in which they were saved."""
    with _opened(path) as arrays:
        return dict(arrays)


def read_variables(path: Path) -> dict[str, xarray.Variable]:
    """The arrays of the chunk at `path`, with their dimensions."""
    arrays, fields = read_arrays(path), read_header(path).fields
    return {name: xarray.Variable(list(x.sizes), arrays[name]) for name, x in fields.items()}


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            yield np.load(file, allow_pickle=False)
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
            raise ValueError(
                f"{path} is damaged. Delete it, and `mirrorjax run` will compute it again."
            ) from None
