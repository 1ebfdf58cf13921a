"""Optimistic play."""

from typing import ClassVar, final

from mirrorjax.dynamics.rules._base import AbstractRule, Move, Turn


@final
class Optimistic(AbstractRule):
    """`x <- x - step G(x - step g)`, where `g` is the last signal: at first, that at the start."""

    remembers_signal: ClassVar[bool] = True

    def move(self, turn: Turn) -> Move:
        assert turn.last_signal is not None
        signal, feedback = turn.ask(turn.score - turn.step_size * turn.last_signal, 0)
        return Move(-turn.step_size * signal, signal, signal - turn.last_signal, (feedback,))
