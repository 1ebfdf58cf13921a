"""What is chosen differently for a CPU and an accelerator."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Platform:
    """How tiles and loops are shaped."""

    is_cpu: bool
    most_bytes: int  # in the largest array of a tile
    block: int  # steps of a loop of known length between two tests of its end
    unroll: int  # steps of a block that are compiled together


CPU = Platform(is_cpu=True, most_bytes=2**27, block=1, unroll=1)
# Each test of an uncounted loop makes a GPU wait for the host, and each kernel is a launch.
ACCELERATOR = Platform(is_cpu=False, most_bytes=2**31, block=32, unroll=2)

# XLA stops at 256-bit vectors unless asked.
CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
