"""Running one member's function over many, fast.

Only this package knows back ends, layouts and devices.
"""

from mirrorjax.batching._backends import BackendChoice, backend
from mirrorjax.batching._batched import (
    AbstractBatched,
    Leading,
    assemble,
    batch_shape,
    leading,
    map_arrays,
    stack,
    units,
    void_if_invalid,
)
from mirrorjax.batching._jaxprs import ELEMENTWISE, all_equations, hoist, is_eager
from mirrorjax.batching._kernel import interruptible
from mirrorjax.batching._keys import as_key, member_keys
from mirrorjax.batching._loops import constant, decided, if_differentiated, isolated, repeat, select
from mirrorjax.batching._members import evaluate, map_members
from mirrorjax.batching._progress import TICKS, report_progress
from mirrorjax.batching._switches import Switches, find_switches, mode_of

__all__ = [
    "ELEMENTWISE",
    "TICKS",
    "AbstractBatched",
    "BackendChoice",
    "Leading",
    "Switches",
    "all_equations",
    "as_key",
    "assemble",
    "backend",
    "batch_shape",
    "constant",
    "decided",
    "evaluate",
    "find_switches",
    "hoist",
    "if_differentiated",
    "interruptible",
    "is_eager",
    "isolated",
    "leading",
    "map_arrays",
    "map_members",
    "member_keys",
    "mode_of",
    "repeat",
    "report_progress",
    "select",
    "stack",
    "units",
    "void_if_invalid",
]
