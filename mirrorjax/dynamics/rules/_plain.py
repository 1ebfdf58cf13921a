"""Follow the regularized leader."""

from typing import ClassVar, final

from mirrorjax.dynamics.rules._base import AbstractRule, Move, Turn


@final
class Plain(AbstractRule):
    """`x <- x - step G(x)`."""

    looks_ahead: ClassVar[bool] = False

    def move(self, turn: Turn) -> Move:
        signal, feedback = turn.ask(turn.score, 0)
        return Move(-turn.step_size * signal, signal, signal, (feedback,))
