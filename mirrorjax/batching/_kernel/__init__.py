"""The kernel: one member's program as CUDA C++, with a thread for each member.

Without a GPU, the same text is compiled for the host.
"""

from mirrorjax.batching._kernel._code import NoKernelError
from mirrorjax.batching._kernel._launches import interruptible
from mirrorjax.batching._kernel._plan import KernelPlan

__all__ = ["KernelPlan", "NoKernelError", "interruptible"]
