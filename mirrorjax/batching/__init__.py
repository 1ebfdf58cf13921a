"""Running one member's function over many, fast.

Only this package knows layouts, tiles and cores.
"""

from mirrorjax.batching._array_rules import UNROLL_LIMIT
from mirrorjax.batching._batched import (
    AbstractBatched,
    Leading,
    assemble,
    batch_shape,
    leading,
    map_arrays,
    stack,
    units,
)
from mirrorjax.batching._jaxprs import is_eager
from mirrorjax.batching._keys import member_keys
from mirrorjax.batching._loops import isolated, repeat, select
from mirrorjax.batching._members import evaluate, map_members
from mirrorjax.batching._progress import TICKS, report_progress

__all__ = [
    "TICKS",
    "UNROLL_LIMIT",
    "AbstractBatched",
    "Leading",
    "assemble",
    "batch_shape",
    "evaluate",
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
    "units",
]
