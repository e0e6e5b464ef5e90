"""Keeps compiled kernels on disk, for as long as nothing that went into them changes."""

import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, registry, serialize
from numba.core.runtime import rtsys

from bnspec.core.diagnostics import BnspecError
from bnspec.core.files import write_files
from bnspec.core.jit.parts import SOURCES, names_in

_SETTINGS = ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE", "USING_SVML")


def _ingredients(value: Any, names: list[str], seen: set[Any]) -> Iterator[str]:
    """What numba builds into code that uses `value`. Constants count by value, wherever they were worked out."""
    if inspect.isfunction(value) and value in SOURCES:
        if value not in seen:
            seen.add(value)
            yield SOURCES[value]
            names = names_in(value.__code__)
            used = [value.__globals__[name] for name in names if name in value.__globals__]
            for each in (*used, value.__defaults__):
                yield from _ingredients(each, names, seen)
    elif isinstance(value, ModuleType):
        # The libraries count by their versions.
        for name in names if value.__name__.partition(".")[0] not in ("math", "numba", "numpy") else ():
            if name in vars(value):
                yield from _ingredients(vars(value)[name], [other for other in names if other != name], seen)
    elif isinstance(value, tuple | numba.types.BaseTuple):
        # A named tuple's fields become positions, and its class may stand in any file.
        yield repr((len(value), getattr(value, "_fields", None), getattr(value, "fields", None)))
        for each in value:
            yield from _ingredients(each, names, seen)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.tolist()))
    elif callable(value) and hasattr(value, "__name__"):
        yield repr((value.__name__, getattr(value, "_fields", None)))
    else:
        yield repr(value)


def _is_trusted(owner: int) -> bool:
    """Loading a file runs it, and anyone can work out its digest. These owners can run code here anyway."""
    return not hasattr(os, "geteuid") or owner in (os.geteuid(), 0) or owner == Path(__file__).stat().st_uid


def _folders(function: Callable[..., Any]) -> tuple[list[Path], Path | None]:
    """Numba's usual ones, as far as the first that can be written, and that one. Those before it may still be read."""
    kinds = [caching.UserProvidedCacheLocator] * bool(numba.config.CACHE_DIR)
    folders = []
    for kind in (*kinds, caching.InTreeCacheLocator, caching.UserWideCacheLocator):
        locator = kind(function, inspect.getfile(function))
        folders.append(Path(locator.get_cache_path()))
        with suppress(OSError):
            locator.ensure_cache_path()
            return folders, folders[-1]
    return folders, None


class Store(caching.NullCache):  # type: ignore[misc]
    """Stands in for numba's cache, which heeds only the kernel's own file and trusts what it finds.

    Each signature has one file: a digest of the ingredients and the code, then the code. A stale file and a damaged
    one both fail that digest, and are compiled again and replaced.
    """

    def __init__(self, function: Callable[..., Any], options: str) -> None:
        self._function, self._options = function, options
        self._folders, self.folder = _folders(function)

    def sound(self, types: tuple[Any, ...]) -> bytes | None:
        """The code, if it is there and can be trusted."""
        for folder in self._folders:
            with suppress(OSError), (folder / self._name(types)).open("rb") as file:
                stored = file.read() if _is_trusted(os.fstat(file.fileno()).st_uid) else b""
                if stored[:32] == self._seal(types, stored[32:]):
                    return stored[32:]
        return None

    def save(self, types: tuple[Any, ...], code: bytes) -> None:
        if self.folder:
            # A full disk costs the next run a compilation, and this one nothing.
            with suppress(BnspecError, OSError):
                path = self.folder / self._name(types)
                path.unlink(missing_ok=True)  # another's file would pass on its mode, or be a link
                write_files({path: self._seal(types, code) + code})

    def load_overload(self, types: tuple[Any, ...], context: Any) -> Any:
        if not (code := self.sound(types)):
            return None
        # Finished code needs only the runtime. Numba would import all that its compiler knows.
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, types: tuple[Any, ...], compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # which are addresses in this process
            self.save(types, serialize.dumps(compiled._reduce()))

    def _name(self, types: tuple[Any, ...]) -> str:
        machine = registry.cpu_target.target_context.codegen().magic_tuple()
        variant = hashlib.sha256(repr((list(map(str, types)), machine, sys.version_info[:2])).encode())
        module = self._function.__module__.rpartition(".")[2]
        return f"{module}.{self._function.__name__}-{variant.hexdigest()[:16]}.nbc"

    def _seal(self, types: tuple[Any, ...], code: bytes) -> bytes:
        versions = numba.__version__, np.__version__
        settings = [getattr(numba.config, name, None) for name in _SETTINGS]
        ingredients = list(_ingredients((self._function, *types), [], set()))
        made_of = self._options, versions, settings, self._name(types), ingredients
        return hashlib.sha256(repr(made_of).encode() + code).digest()
