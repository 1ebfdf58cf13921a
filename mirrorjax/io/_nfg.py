"""Gambit's files of games in strategic form."""

import itertools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from mirrorjax._files import committing
from mirrorjax.games import AbstractFiniteGame, AbstractGame, normal_form
from mirrorjax.io._text import read_text
from mirrorjax.io._tokens import Tokens, quote

_MOST_PLAYERS = 32
_MOST_PAYOFFS = 4_000_000
_MOST_BYTES = 128_000_000  # so many payoffs at full precision, with room for names
_IF_LARGER = "Keep the payoffs as arrays, and pass them to `mj.games.normal_form`."
_ENTRIES_AT_ONCE = 2**20


def read_nfg(path: Path) -> AbstractGame:
    """The game of a file in the payoff form or the outcome form."""
    tokens = Tokens(read_text(path, _MOST_BYTES, _IF_LARGER))
    if not (tokens.skip("NFG") and tokens.skip("1") and (tokens.skip("R") or tokens.skip("D"))):
        tokens.miss("'NFG 1 R', which begins a Gambit game in strategic form")
    tokens.string("the title")
    players = tokens.group("players", lambda: tokens.string("a player's name"), _MOST_PLAYERS)
    sizes, actions = _read_strategies(tokens, len(players))
    if tokens.next.startswith('"'):
        tokens.take()
    if tokens.next == "{":
        outcomes = _read_outcomes(tokens, len(players))
        last = len(outcomes) - 1
        indices = _read_rest(
            tokens,
            lambda: tokens.whole("an outcome's number", 0, last),
            sizes,
            1,
            "outcome numbers",
        )
        payoffs = outcomes[indices.astype(int)].ravel()
    else:
        payoffs = _read_rest(tokens, tokens.payoff, sizes, len(players), "payoffs")
    tensors = payoffs.reshape(len(players), *sizes, order="F")
    return normal_form(*tensors, players=players, actions=actions)


def write_nfg(game: AbstractGame, path: str | os.PathLike[str], *, title: str = "") -> None:
    """Write a finite game as a Gambit `.nfg` file, with its names and every digit of its payoffs.

    One population that plays itself becomes two players. The file appears whole or not at all, and
    replaces any of that name. Up to 32 players and 4 million payoffs are written.
    """
    if not isinstance(game, AbstractFiniteGame):
        raise ValueError(
            f"`game` must be a finite game, such as `mj.games.normal_form(...)`, not {game!r:.80}."
        )
    if game.batch_shape:
        raise ValueError(
            f"`game` is a batch of shape {game.batch_shape}, and a file holds one. Index it first."
        )
    copies = 2 if game.plays_itself else 1
    sizes = game.sizes * copies
    if excess := _excess(sizes):
        raise ValueError(f"`game` {excess}.")
    payoffs = _payoffs_by_profile(game)
    if not np.isfinite(payoffs).all():
        raise ValueError("`game` has payoffs that are not finite, which Gambit cannot read.")
    players = game.player_names if copies == 1 else None
    header = _header(title, players, sizes, game.action_names and game.action_names * copies)
    with (
        committing(Path(path).resolve()) as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
    ):
        file.writelines(itertools.chain([header], map(_line, payoffs)))


def _excess(sizes: Sequence[int]) -> str | None:
    if len(sizes) > _MOST_PLAYERS:
        return f"has {len(sizes):,} players, but a file holds at most {_MOST_PLAYERS}"
    if (count := len(sizes) * math.prod(sizes)) > _MOST_PAYOFFS:
        return f"has {count:,} payoffs, but a file holds at most {_MOST_PAYOFFS:,}"
    return None


def _read_strategies(tokens: Tokens, players: int) -> tuple[list[int], list | None]:
    """Each player's number of strategies, and their labels if the file has any."""
    room = _MOST_PAYOFFS

    def read_player() -> tuple[int, list[str] | None]:
        nonlocal room
        if tokens.next != "{":
            return tokens.whole("a number of strategies", 1, _MOST_PAYOFFS), None
        labels = tokens.group("strategies", lambda: tokens.string("a strategy's label"), room)
        room //= max(len(labels), 1)
        return len(labels), labels

    listed = tokens.group("players' strategies", read_player, _MOST_PLAYERS)
    sizes, labels = [size for size, _ in listed], [names for _, names in listed]
    if len(sizes) != players:
        tokens.fail(f"{players} players are named, but strategies are given for {len(sizes)}.")
    if not sizes or 0 in sizes:
        tokens.fail("a game needs at least one player, and each player at least one strategy.")
    if excess := _excess(sizes):
        tokens.fail(f"the game {excess}. {_IF_LARGER}")
    return sizes, labels if any(labels) else None


def _read_outcomes(tokens: Tokens, players: int) -> np.ndarray:
    """The payoffs of each outcome, after the zeros of outcome 0."""

    def read_outcome() -> list[float]:
        if not tokens.skip("{"):
            tokens.miss("'{' before an outcome, or '}' after the last")
        tokens.string("the outcome's label")
        payoffs = []
        for _ in range(players):
            tokens.skip(",")
            payoffs.append(tokens.payoff())
        tokens.skip(",")
        if not tokens.skip("}"):
            tokens.miss(f"'}}' after one payoff for each of the {players} players")
        return payoffs

    outcomes = tokens.group("outcomes", read_outcome, _MOST_PAYOFFS // players)
    return np.array([[0.0] * players, *outcomes])


def _read_rest(
    tokens: Tokens, read: Callable[[], float], sizes: list[int], each: int, meaning: str
) -> np.ndarray:
    """The `each` numbers for every pure profile, which must end the file."""
    count = each * math.prod(sizes)
    needs = f"a game of shape {tuple(sizes)} needs {count:,} {meaning}"

    def numbers() -> Iterator[float]:
        for found in range(count):
            if not tokens.next:
                tokens.fail(f"{needs}, but the file ends after {found:,}.")
            yield read()

    values = np.fromiter(numbers(), float)
    if tokens.next:
        tokens.fail(f"{needs}, but the file goes on with {tokens.next[:60]!r}.")
    return values


def _payoffs_by_profile(game: AbstractFiniteGame) -> np.ndarray:
    """A row of payoffs for each pure profile, the first player's action varying fastest."""
    if (tables := game.tables) is None:
        return np.concatenate([game.payoffs(y) for y in _pure_profiles(game)], dtype=float)
    return np.array(tables, float).ravel("F").reshape(-1, len(tables))


def _pure_profiles(game: AbstractFiniteGame) -> Iterator[np.ndarray]:
    count, (*starts, size) = math.prod(game.sizes), game.space.layout.offsets
    for part in np.array_split(np.arange(count), min(count, 1 + count * size // _ENTRIES_AT_ONCE)):
        profiles = np.zeros((len(part), size), bool)
        actions = np.transpose(np.unravel_index(part, game.sizes, order="F"))
        np.put_along_axis(profiles, actions + starts, True, axis=1)
        yield profiles


def _header(
    title: str, players: Sequence[str] | None, sizes: Sequence[int], actions: Sequence | None
) -> str:
    def listed(names: Sequence[str] | None, count: int, prefix: str) -> str:
        names = names or [f"{prefix}{i + 1}" for i in range(count)]
        return f"{{ {' '.join(map(quote, names))} }}"

    strategies = (
        [listed(names, size, "") for names, size in zip(actions, sizes, strict=True)]
        if actions
        else map(str, sizes)
    )
    return (
        f"NFG 1 R {quote(title)}\n{listed(players, len(sizes), 'Player ')}\n"
        f"{{ {' '.join(strategies)} }}\n\n"
    )


def _line(payoffs: np.ndarray) -> str:
    # Adding zero turns -0.0 into 0.0.
    words = (repr(x + 0.0).removesuffix(".0").replace("e+", "e") for x in payoffs.tolist())
    return " ".join(words) + "\n"
