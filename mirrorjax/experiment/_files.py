"""The files that a config names."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

from mirrorjax import io, tuning
from mirrorjax.analysis import wardrop
from mirrorjax.experiment._schema import check_arguments
from mirrorjax.experiment._toml import Table

_FILE_KEYS = ("file", "trips")


class Files:
    """Reads each file once, relative to the config's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read = functools.cache(self._read_now)

    def named_in(self, value: Any, key: str = "") -> Iterator[Path]:
        """Every file that `value` names, swept ones included."""
        if isinstance(value, dict):
            for name, each in value.items():
                yield from self.named_in(each, name)
        elif isinstance(value, list):
            for each in value:
                yield from self.named_in(each, key)
        elif isinstance(value, str) and key.rpartition(".")[2] in _FILE_KEYS:
            yield self.path(value)

    def path(self, name: str) -> Path:
        """Where the file called `name` is. A config from Windows works elsewhere too."""
        return self.folder / Path(name.replace("\\", "/")).expanduser()

    def read(self, table: Table, where: str, argument: str) -> Any:
        """What the table `{ file = ... }` gives as `argument`."""
        if argument not in _READERS:
            raise ValueError(f"`{where}` cannot be read from a file. Write its value out.")
        check_arguments(_READERS[argument], table, where)
        return self._read(argument, **table)

    def _read_now(self, argument: str, **table: str) -> Any:
        paths = {key: str(self.path(table[key])) for key in _FILE_KEYS if key in table}
        return _READERS[argument](**table | paths)


def is_network(file: str | Path) -> bool:
    """Whether `file` is named like a TNTP network."""
    return Path(file).suffix.lower() == ".tntp"


def _read_network(file: str, trips: str) -> Any:
    return io.read_tntp(file, trips)


def _read_game(file: str, trips: str = "", cells: str = "") -> Any:
    if trips and cells:
        raise ValueError("`cells` is only for tables, and `trips` for road networks. Keep one.")
    if trips:
        return wardrop(_read_network(file, trips)).game
    if is_network(file):
        raise ValueError('A road network needs its demand too: add `trips = "..."` beside `file`.')
    return io.read_game(file, cells=cast(Any, cells or None))


def _read_mirror(file: str) -> Any:
    return tuning.load(file).mirror


def _option_reader(name: str) -> Callable[[str], Any]:
    def read(file: str) -> Any:
        if name not in (options := tuning.load(file).options):
            raise ValueError(f"{file} holds no `{name}`, only {', '.join(options)}.")
        return options[name]

    return read


_READERS: dict[str, Callable[..., Any]] = {
    "game": _read_game,
    "network": _read_network,
    "mirror": _read_mirror,
    **{name: _option_reader(name) for name in ("step_size", "rate", "discount", "temperature")},
}
