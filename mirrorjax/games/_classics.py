"""Finite games known by name."""

from mirrorjax.games._base import AbstractGame
from mirrorjax.games._finite import zero_sum


def rock_paper_scissors() -> AbstractGame:
    """Two players; a win pays 1 and a loss costs 1. The only equilibrium is uniform."""
    return zero_sum(
        [[0, -1, 1], [1, 0, -1], [-1, 1, 0]], actions=[("rock", "paper", "scissors")] * 2
    )


def matching_pennies() -> AbstractGame:
    """The first player wins 1 if the coins match, and loses 1 if not.

    The only equilibrium is uniform.
    """
    return zero_sum([[1, -1], [-1, 1]], actions=[("heads", "tails")] * 2)
