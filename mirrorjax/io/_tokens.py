"""The tokens of Gambit's files: braces, commas, quoted strings and bare words."""

import math
import re
from collections.abc import Callable
from typing import NoReturn, TypeVar, final

T = TypeVar("T")

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{},"]|[^\s{},"]++', re.DOTALL)
DECIMAL = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?", re.ASCII)
_RATIO = re.compile(r"([-+]?\d{1,4000})/(\d{1,4000})", re.ASCII)
_WHOLE = re.compile(r"\+?\d{1,18}", re.ASCII)


def quote(text: str) -> str:
    """The token that `Tokens.string` reads as `text`."""
    return '"' + re.sub(r'("|\\(?=["\\]|\Z))', r"\\\1", text) + '"'


@final
class Tokens:
    """A cursor on a text. `next` is the token ahead, or empty at the end."""

    def __init__(self, text: str) -> None:
        self._text, self._matches, self._start = text, _TOKEN.finditer(text), 0
        self.next = ""
        self.take()

    def take(self) -> str:
        """Move past the token ahead, and return it."""
        taken, match = self.next, next(self._matches, None)
        self.next, self._start = (match[0], match.start()) if match else ("", self._start)
        if self.next == '"':
            self.fail("a quote opens here and never closes. One is missing here or above.")
        return taken

    def fail(self, cause: str) -> NoReturn:
        """Raise `cause`, at the line of the token ahead."""
        line = self._text.count("\n", 0, self._start) + 1
        raise ValueError(f"line {line}: {cause}")

    def miss(self, expected: str) -> NoReturn:
        """Raise that the token ahead is not what was `expected`."""
        found = f"found {self.next[:60]!r}" if self.next else "the file ends"
        self.fail(f"expected {expected}, but {found}.")

    def skip(self, token: str) -> bool:
        """Move past `token` if it is ahead, in any letter case, and say whether it was."""
        return self.next.upper() == token and bool(self.take())

    def string(self, meaning: str) -> str:
        """Read a quoted string."""
        if not self.next.startswith('"'):
            self.miss(f"{meaning} in straight double quotes")
        return re.sub(r'\\(["\\])', r"\1", self.take()[1:-1])

    def whole(self, meaning: str, least: int, most: int) -> int:
        """Read a whole number."""
        if not (_WHOLE.fullmatch(self.next) and least <= int(self.next) <= most):
            self.miss(f"{meaning}, a whole number from {least} to {most:,}")
        return int(self.take())

    def payoff(self) -> float:
        """Read a decimal or a ratio, to the nearest float."""
        value = math.inf
        if DECIMAL.fullmatch(self.next):
            value = float(self.next)
        elif ratio := _RATIO.fullmatch(self.next):
            numerator, denominator = map(int, ratio.groups())
            if abs(numerator) < denominator * 10**308:
                value = numerator / denominator
        if math.isinf(value):
            self.miss("a finite payoff such as 3, -0.5, 1e-3 or 2/3")
        self.take()
        return value

    def group(self, meaning: str, read: Callable[[], T], most: int) -> list[T]:
        """Read items between braces, with or without commas."""
        if not self.skip("{"):
            self.miss(f"'{{' before the {meaning}")
        items = []
        while self.next != "}":
            if len(items) == most:
                self.miss(f"'}}' after at most {most:,} {meaning}")
            items.append(read())
            self.skip(",")
        self.take()
        return items
