"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles on first use, keeps the result on disk, and releases the GIL so that threads use every core.

    Python sees Ctrl-C only between calls, so a caller cuts long work into calls of well under a second.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
