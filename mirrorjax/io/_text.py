"""Text files, and what is wrong in them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the file's name before the message of any `ValueError`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_text(path: Path, most_bytes: int, if_larger: str) -> str:
    """The UTF-8 text of a file, whose lines end in `\\n` whatever they ended in."""
    if (size := path.stat().st_size) > most_bytes:
        raise ValueError(
            f"the file has {size:,} bytes, and at most {most_bytes:,} are read as text. {if_larger}"
        )
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not UTF-8 text. Save the file as UTF-8 (from a spreadsheet, as "
            "'CSV UTF-8')."
        ) from None
