"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles on first use, keeps the result on disk, and releases the GIL so that threads use every core.

    Python sees Ctrl-C only between calls, so a caller cuts long work into calls of well under a second.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def routine(function: Function) -> Function:
    """A part of a kernel that allocates nothing.

    It has no entry from Python to compile, and counts no references, which threads that share arrays would fight over.
    """
    return cast(Function, register_jitable(_nrt=False, error_model="numpy", no_cfunc_wrapper=True)(function))


def inlined(function: Function) -> Function:
    """A routine so short that passing its arguments would cost more than its work."""
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, register_jitable(**options)(function))
