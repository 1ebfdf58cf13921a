"""Versioned JSON files, which appear whole or not at all."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from mirrorjax._files import write_bytes

VERSION = 1


def write_document(path: Path, form: str, content: dict[str, Any]) -> None:
    """Write `content` under the name of its `form`, and replace no file of another kind."""
    if path.exists() and path.stat().st_size:
        try:
            read_document(path, form)
        except ValueError as error:
            raise ValueError(f"{error} It was left as it is; choose another path.") from None
    text = json.dumps({"format": form, "version": VERSION} | content, allow_nan=False)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, f"{text}\n".encode())


def read_document(path: Path, form: str) -> dict[str, Any]:
    """The content of a file of that `form`."""
    try:
        content = json.loads(path.read_bytes()) if not path.is_dir() else None
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict) or content.get("format") != form:
        raise ValueError(f"{path} is not a {form} file, or is damaged.")
    if content.get("version") != VERSION:
        raise ValueError(
            f"{path} has version {content.get('version')!r:.20} of its format, and this release "
            f"reads version {VERSION}. Upgrade mirrorjax."
        )
    return content


def encode_array(array: Any) -> dict[str, Any]:
    """Exact, and in standard JSON, which has no infinity or NaN: those become text."""
    array = np.asarray(array)
    values = [x if math.isfinite(x) else str(x) for x in array.ravel().tolist()]
    return {"dtype": array.dtype.name, "shape": list(array.shape), "values": values}


def decode_array(stored: dict[str, Any]) -> np.ndarray:
    """Undo `encode_array`."""
    dtype = np.dtype(stored["dtype"])
    if dtype.kind not in "biuf":
        raise ValueError(f"{dtype} is not a type of real number")
    return np.array(stored["values"], dtype).reshape(stored["shape"])
