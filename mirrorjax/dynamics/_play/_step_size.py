"""A step size that needs no Lipschitz constant."""

from typing import Any, final

from mirrorjax.dynamics._schedules import Options, option


@final
class AdaptiveStep(Options):
    """The step size `scale / sqrt(|G_0|^2 + sum |surprise|^2)`, over the rounds so far.

    The surprise is the part of a signal that the rule did not foresee: all of it in plain play, and
    the change from the guess in optimistic and extragradient play, where the step therefore settles
    at a constant in smooth games. Rescaling the payoffs changes nothing. `scale` is about how far
    scores have to travel.
    """

    scale: Any = option(default=1.0, sign="positive")
