"""Which calls of `play` and `flow` mean something else than when their work was stored.

Checkpoints, sweeps and results record the revision that computed them. A change to what a call
computes, beyond rounding, needs a new revision and a test here for the calls that it affects.
"""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from mirrorjax.batching import evaluate, find_switches
from mirrorjax.dynamics import PowerLaw, rules
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import Tsallis

REVISION = 2
FIRST_REVISION = 1
"""That of mirrorjax 0.2.1 and earlier, which recorded none."""

_SCHEDULED = ("rate", "temperature", "discount")


def changes_since(revision: int, arguments: Mapping[str, Any], dtype: Any) -> list[str]:
    """How the call of `play` or `flow` with these `arguments` has changed, as clauses."""
    if revision >= REVISION:
        return []
    is_flow, dt, rule = "times" in arguments, arguments.get("dt"), arguments.get("rule")
    changes = {
        "`alternate` now follows the rule, which it ignored": (
            arguments.get("alternate") and not isinstance(rule, rules.Plain | None)
        ),
        "adaptive steps now control their error more tightly": is_flow and dt is None,
        "fixed steps now end where a schedule jumps": (
            dt is not None and _may_jump([arguments.get(name) for name in _SCHEDULED], dtype)
        ),
        "noise between the steps of `dt` is now a Brownian bridge": (
            arguments.get("noise") is not None and _is_off_grid(arguments["times"], dt, dtype)
        ),
        "Tsallis above 2 is now right near the boundary": _has_sharp_tsallis(
            arguments.get("mirror")
        ),
        "payoffs are now centred, which changes float32 runs": (
            jnp.finfo(dtype).bits < 64 and evaluate(_has_offset, game=arguments["game"]).any()
        ),
    }
    return [change for change, applies in changes.items() if applies]


def _is_off_grid(times: Any, dt: Any, dtype: Any) -> bool:
    """Whether a time lies further than rounding from a multiple of `dt`, as `flow` judges it."""
    steps = np.atleast_1d(np.asarray(times, dtype)) / np.asarray(dt, dtype)[..., None]
    return bool(np.any(np.abs(steps - steps.round()) > 4 * np.finfo(dtype).eps * steps))


def _may_jump(options: list[Any], dtype: Any) -> bool:
    schedules = filter(callable, jax.tree.leaves(options, is_leaf=callable))
    functions = [each for each in schedules if not isinstance(each, PowerLaw)]
    return any(find_switches(each, jnp.zeros((), dtype)) for each in functions)


def _has_sharp_tsallis(mirror: Any) -> bool:
    maps = jax.tree.leaves(mirror, is_leaf=lambda node: isinstance(node, Tsallis))
    return any(isinstance(each, Tsallis) and bool((each.q > 2).any()) for each in maps)


def _has_offset(game: AbstractGame) -> Bool[Array, ""]:
    pairs = zip(jax.tree.leaves(game), jax.tree.leaves(game.levelled()), strict=True)
    return jnp.array([(a != b).any() for a, b in pairs if a is not b], bool).any()
