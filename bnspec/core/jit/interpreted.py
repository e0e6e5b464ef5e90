"""Runs a kernel's own code in the interpreter, among the same mathematics and random numbers as when it is compiled."""

import ctypes
import inspect
import math
import os
import threading
from collections.abc import Callable
from functools import cache
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from bnspec.core.jit.parts import SOURCES, VECTORISED, allowance, names_in

_SLOWER = 2000  # than compiled code, at the worst
_thread = threading.local()


def _of_c(name: str) -> Callable[[float], float]:
    library = ctypes.PyDLL("ucrtbase" if os.name == "nt" else None)
    return ctypes.PYFUNCTYPE(ctypes.c_double, ctypes.c_double)((name, library))


def _total(name: str) -> Callable[[float], float]:
    """Python calls the C library too, but raises where that returns infinity or NaN."""
    quick, exact = getattr(math, name), _of_c(name)

    def function(x: float) -> float:
        try:
            return quick(x)  # type: ignore[no-any-return]
        except (ValueError, OverflowError):
            return exact(x)

    return function


def _seed(seed: int) -> None:
    """Numba has a Mersenne twister for each thread, apart from numpy's global one."""
    _thread.random = np.random.RandomState(seed).random_sample


LIBRARIES = {
    math: SimpleNamespace(
        **{name: getattr(math, name) for name in ("floor", "inf", "isnan", "nan", "pi")},
        **{name: _total(name) for name in ("erfc", "exp", "log", "log1p", "sqrt")},
        lgamma=_of_c("lgamma"),  # Python has its own, which differs in the last digits
    ),
    np: SimpleNamespace(
        **{name: getattr(np, name) for name in ("empty", "inf", "int64", "nan", "uint32", "uint64", "zeros")},
        random=SimpleNamespace(seed=_seed, random=lambda: _thread.random()),
    ),
}
"""All that a kernel may use of them. Numpy's `exp` and `log`, for one, round in a way of their own."""


@cache
def _rebound(value: Any) -> Any:
    """What a function or a module is to an interpreted kernel."""
    if value is allowance:
        return lambda work: max(work // _SLOWER, 1)
    if value in VECTORISED:
        return VECTORISED[value]
    if value not in SOURCES:
        return LIBRARIES.get(value, value)
    scope = dict(value.__globals__)
    for name in names_in(value.__code__):
        if inspect.isfunction(scope.get(name)) or inspect.ismodule(scope.get(name)):
            scope[name] = _rebound(scope[name])
    return FunctionType(value.__code__, scope, argdefs=value.__defaults__)


def interpret(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    with np.errstate(all="ignore"):  # integers wrap round, and a division by zero is infinite
        return _rebound(function)(*arguments)
