"""The extragradient method."""

from typing import ClassVar, final

from mirrorjax.dynamics.rules._base import AbstractRule, Move, Turn


@final
class Extragradient(AbstractRule):
    """`x <- x - step G(x - step G(x))`, from two independent queries.

    The second is what is played.
    """

    queries: ClassVar[int] = 2

    def move(self, turn: Turn) -> Move:
        guess, probe = turn.ask(turn.score, 0)
        signal, feedback = turn.ask(turn.score - turn.step_size * guess, 1)
        return Move(-turn.step_size * signal, signal, signal - guess, (probe, feedback))
