"""Running one member's function over many, fast.

Only this package knows layouts, tiles and cores.
"""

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
from mirrorjax.batching._jaxprs import all_equations, hoist, is_eager
from mirrorjax.batching._keys import as_key, member_keys
from mirrorjax.batching._loops import isolated, repeat, select, tangent_if_differentiated
from mirrorjax.batching._members import evaluate, map_members
from mirrorjax.batching._progress import TICKS, report_progress

__all__ = [
    "TICKS",
    "AbstractBatched",
    "Leading",
    "all_equations",
    "as_key",
    "assemble",
    "batch_shape",
    "evaluate",
    "hoist",
    "is_eager",
    "isolated",
    "leading",
    "map_arrays",
    "map_members",
    "member_keys",
    "repeat",
    "report_progress",
    "select",
    "stack",
    "tangent_if_differentiated",
    "units",
    "void_if_invalid",
]
