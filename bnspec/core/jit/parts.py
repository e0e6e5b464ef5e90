"""The functions that kernels are made of."""

import hashlib
import inspect
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
SOURCES: dict[Callable[..., Any], str] = {}
"""Each kernel and routine, with the digest of its file as it was when imported."""
INLINED: set[Callable[..., Any]] = set()
VECTORISED: dict[Callable[..., Any], Callable[..., Any]] = {}


def digest(scope: dict[str, Any]) -> str:
    """Of a module's file. The loader also reads from a zip file."""
    return hashlib.sha256(scope["__loader__"].get_data(scope["__file__"])).hexdigest()


def routine(function: Function) -> Function:
    """A part of a kernel that allocates nothing, and takes its arguments by position.

    It has no entry from Python to compile, and counts no references, which threads that share arrays would fight over.
    """
    SOURCES[function] = digest(function.__globals__)
    return function


def inlined(function: Function) -> Function:
    """A routine so short that passing its arguments would cost more than its work."""
    INLINED.add(function)
    return routine(function)


def vectorised(by_numpy: Callable[..., Any]) -> Callable[[Function], Function]:
    """Gives a routine's loop over whole arrays to numpy when it is interpreted. The bytes must be the same."""

    def mark(function: Function) -> Function:
        VECTORISED[function] = by_numpy
        return function

    return mark


@inlined
def allowance(work: int) -> int:
    """What a kernel that can be resumed may do before it returns: all of `work` or, if it is interpreted, a little."""
    return work


def names_in(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for inner in code.co_consts if inspect.iscode(inner) for name in names_in(inner))]


def parts_of(function: Callable[..., Any]) -> set[Callable[..., Any]]:
    """Itself, and the routines that it calls, directly or not."""
    called = (function.__globals__.get(name) for name in names_in(function.__code__))
    return {function}.union(*(parts_of(each) for each in called if inspect.isfunction(each) and each in SOURCES))
