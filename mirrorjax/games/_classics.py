"""Finite games known by name."""

import jax.numpy as jnp
import numpy as np

from mirrorjax._arrays import Numbers, as_float, check_axes
from mirrorjax.games._base import AbstractGame
from mirrorjax.games._finite import Names, normal_form, zero_sum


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


def prisoners_dilemma() -> AbstractGame:
    """Both earn 3 by cooperating and 1 by defecting; a lone defector earns 5 and the other 0.

    Defecting is strictly dominant.
    """
    return _mirrored([[3, 0], [5, 1]], ("cooperate", "defect"))


def coordination(values: Numbers = (1, 1)) -> AbstractGame:
    """Two players earn `values[a]` if both take action `a`, and 0 if they differ.

    With positive `values` `(..., actions)`, each agreement is a strict equilibrium.
    """
    values = as_float(values, "values")
    check_axes(values, "values", None, meaning="(actions,)")
    return _mirrored(values[..., None] * np.eye(values.shape[-1], dtype=int), None)


def battle_of_the_sexes() -> AbstractGame:
    """Meeting pays 3 at one's own favourite and 2 at the other's; missing each other pays 0.

    Both meetings are strict equilibria. In the third, each picks its favourite with chance 3/5.
    """
    return normal_form([[3, 0], [0, 2]], [[2, 0], [0, 3]], actions=[("opera", "football")] * 2)


def hawk_dove(value: Numbers = 2, cost: Numbers = 4) -> AbstractGame:
    """A hawk takes `value` from a dove, doves share it, and hawks share `value - cost`.

    If `cost > value`, a hawk against a dove is a strict equilibrium, and in the mixed one each is a
    hawk with chance `value / cost`.
    """
    value, cost = (as_float(x, name) for name, x in (("value", value), ("cost", cost)))
    won, hurt = np.array([[1, 2], [0, 1]]), np.array([[1, 0], [0, 0]])
    payoffs = (value[..., None, None] * won - cost[..., None, None] * hurt) / 2
    return _mirrored(payoffs, ("hawk", "dove"))


def shapley() -> AbstractGame:
    """Rock-paper-scissors in which a win pays 1, and a loss or a tie 0.

    The only equilibrium is uniform, and learning cycles away from it.
    """
    return _mirrored([[0, 0, 1], [1, 0, 0], [0, 1, 0]], ("rock", "paper", "scissors"))


def jordan() -> AbstractGame:
    """Matching pennies in a ring: player 0 wants to match 1, 1 to match 2, and 2 to differ from 0.

    Success pays 1 and failure -1. The only equilibrium is uniform, and it is unstable.
    """
    first, second, third = 1 - 2 * np.indices((2, 2, 2))
    return normal_form(
        first * second, second * third, -third * first, actions=[("heads", "tails")] * 3
    )


def _mirrored(payoffs: Numbers, actions: Names) -> AbstractGame:
    """Two players in the same position, who each earn `payoffs[own action, other's action]`."""
    matrix = as_float(payoffs, "payoffs")
    names = None if actions is None else [actions] * 2
    return normal_form(matrix, jnp.swapaxes(matrix, -1, -2), actions=names)
