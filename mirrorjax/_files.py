"""Files that appear whole or not at all, and stay after a power cut."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path


def cache_folder(*inner: str) -> Path:
    """The user's own folder for compiled code, or one within it, made if need be."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mirrorjax")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.joinpath(*inner).mkdir(exist_ok=True)
    return folder.joinpath(*inner)


def draft_beside(path: Path) -> Path:
    """A hidden name that no other process, on any host, will use."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")


@contextlib.contextmanager
def committing(path: Path, draft: Path | None = None) -> Iterator[Path]:
    """A draft to write, which becomes `path` if the block ends well."""
    draft = draft or draft_beside(path)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(error.errno, reason, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write a whole file."""
    with committing(path) as draft:
        draft.write_bytes(content)


def _sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # Windows and some network drives cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
