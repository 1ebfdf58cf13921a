"""How one round's feedback moves the scores."""

from mirrorjax.dynamics._schedules import option
from mirrorjax.dynamics.rules._base import AbstractRule, Move, Turn
from mirrorjax.dynamics.rules._clairvoyant import Clairvoyant
from mirrorjax.dynamics.rules._extragradient import Extragradient
from mirrorjax.dynamics.rules._optimistic import Optimistic
from mirrorjax.dynamics.rules._plain import Plain

__all__ = [
    "AbstractRule",
    "Clairvoyant",
    "Extragradient",
    "Move",
    "Optimistic",
    "Plain",
    "Turn",
    "option",
]
