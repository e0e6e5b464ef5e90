"""Kernels: loops in plain Python, which are interpreted while a job is small and compiled once it is not.

Both ways give the same bytes, so the choice may go by the clock. A test holds each kernel to that.
"""

from bnspec.core.jit.parts import allowance, inlined, routine, vectorised
from bnspec.core.jit.tiers import kernel

__all__ = ["allowance", "inlined", "kernel", "routine", "vectorised"]
