"""TOML as people write it, and messages that answer in TOML."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

Table = dict[str, Any]

_MOST_BYTES = 32_000_000
_DEEPEST = 32
_LONGEST_QUOTE = 60
_HINTS = {
    r"[\u2018\u2019\u201c\u201d]": 'Use straight quotes (").',
    r"[\u00a0\u2212\u2013]": "Retype its spaces and minus signs, which a word processor changed.",
    r'"[^"]*\\': "Write a path with forward slashes, or in single quotes.",
    r"\b(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=\s*(None|null)\b": "Leave the key out to get its default.",
    r"=\s*-?\d+,\d+\s*(#|$)": "Write decimals with a point, and thousands as 10_000.",
    r"[=\[,]\s*-?(\.\d|\d+\.(?!\d))": "Put a digit on each side of a decimal point.",
    r"=\s*\(": "Write a list in square brackets.",
    r"=\s*[A-Za-z][\w./-]*\s*(#|$)": "Put text in quotes.",
    r"^[^=]*:": "Write key = value.",
}


def read_toml(path: Path) -> tuple[str, Table]:
    """The text of a file, and its content with keys in lower case."""
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise ValueError(
            f"{path} has over {_MOST_BYTES:,} bytes. Put a large game in a file of its own."
        )
    try:
        text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
        return text, tidy(tomllib.loads(text))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = _hint(content.decode("utf-8-sig"), error)
        raise ValueError(f"{path} is not valid TOML: {error}. {hint}".strip()) from None
    except RecursionError:
        raise ValueError(f"{path} nests values more than {_DEEPEST} deep.") from None


def _hint(text: str, error: Exception) -> str:
    place = re.search(r"at line (\d+)", str(error))
    line = re.split(r"\r\n?|\n", text)[int(place[1]) - 1 if place else -1][:1000]
    return next((hint for sign, hint in _HINTS.items() if re.search(sign, line)), "")


def read_value(text: str) -> Any:
    """One value typed on the command line, where the shell removes the quotes around a word."""
    try:
        [value] = tomllib.loads(f"value = {text}").values()
    except (ValueError, RecursionError):
        if text.lstrip().startswith(("[", "{")):
            raise ValueError(
                f"{quote(text)} is not a TOML value. Quote the whole of it for the shell, as in "
                """--set 'play.record=["gap"]'."""
            ) from None
        return text
    return tidy(value)


def tidy(value: Any, depth: int = 0) -> Any:
    """`value` with its keys in lower case. Raises for what no argument could take."""
    if depth > _DEEPEST:
        raise ValueError(f"Values are nested more than {_DEEPEST} deep.")
    if isinstance(value, list):
        return [tidy(each, depth + 1) for each in value]
    if isinstance(value, dict):
        table = {key.lower(): tidy(each, depth + 1) for key, each in value.items()}
        if len(table) < len(value):
            twice = next(key for key in table if sum(x.lower() == key for x in value) > 1)
            raise ValueError(f"`{twice}` is given twice, in different letter case. Keep one.")
        return table
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise ValueError("A whole number is too large for 64 bits. Write it like 1e30.")
    if not isinstance(value, str | int | float):
        raise ValueError(f"{value} reads as a date or a time. Put text in quotes.")
    return value


def as_toml(value: Any) -> str:
    """`value` as it would be written in a config."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        pairs = ", ".join(f"{key} = {as_toml(each)}" for key, each in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    if isinstance(value, str) and value.isprintable() and "'" not in value:
        return f"'{value}'"
    return json.dumps(value) if isinstance(value, bool | str) else str(value)


def quote(value: Any) -> str:
    """`value` for a message."""
    text = as_toml(value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def kind_name(name: str) -> str:
    """How a config spells the constructor called `name`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", name.strip()).lower()


def in_toml(message: str) -> str:
    """A message of the Python API, with the code in it spelled as in a config."""
    for pattern, replacement in _SPELLINGS:
        message = re.sub(pattern, replacement, message)
    return message


def _constructor(call: re.Match[str]) -> str:
    more = ", ..." if call["arguments"] else ""
    return f'`{{ kind = "{kind_name(call["name"])}"{more} }}`'


def _respell_value(value: re.Match[str]) -> str:
    text = re.sub(r"(?<!')\b(True|False)\b", lambda word: word[0].lower(), value[0])
    return re.sub(r"'([^']*)': ", r"\1 = ", text)


_SPELLINGS = (
    (r",? or a (pure )?function `[^`]*`", ""),
    (r" For another game, write a function `[^`]*`\.", ""),
    (r"one from `mj\.\w+`, such as", "a table such as"),
    (r"`mj\.PerPlayer[^`]*`", "`{ per_player = [...] }`"),
    (r"`np\.geomspace[^`]*`", "`{ log = [1, last, count] }`"),
    (r"give each its own axis, as in `[^`]*`", "list them in [sweep]"),
    (r"`diffrax\.(\w+)\(\)`", lambda call: f'`"{call[1].lower()}"`'),
    (r"`mj\.(?!analysis)(\w+\.)*(?P<name>\w+)(\((?P<arguments>[^`]*)\))?`", _constructor),
    (r"`(\w+)=([^`]+)`", lambda call: f"`{call[1]} = {call[2].lower()}`"),
    (r", and dicts of your own, as in .*", "."),
    (r", not (True|False|\[|\{).*", _respell_value),
)
