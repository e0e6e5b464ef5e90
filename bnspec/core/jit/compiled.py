"""Compiles a kernel with numba.

Left to itself, numba optimises each routine and makes machine code of it, and then does so again as part of each of
its callers in turn. Here a routine is only translated, and LLVM works once, on the whole kernel.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core import codegen, compiler, registry
from numba.core.typed_passes import NativeLowering
from numba.core.typing import templates
from numba.extending import lower_builtin

from bnspec.core.jit.cache import Store
from bnspec.core.jit.indexing import DIGEST, Lowering
from bnspec.core.jit.parts import INLINED, digest, parts_of

_OPTIONS = digest(globals()) + DIGEST


class _RoutineLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """LLVM code as it was written, which is never run on its own."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True


class _KernelLibrary(_RoutineLibrary):
    def finalize(self) -> None:
        self._linking_libraries = _needed(self)
        codegen.JITCodeLibrary.finalize(self)

    def _optimize_final_module(self) -> None:
        # With no callers from outside, a routine can be rid of the many fields of its arguments that it does not use.
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        # Level 3 and unrolled loops take longer to compile, and run no faster.
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization, tuning.loop_unrolling = True, False
        builder = llvm.create_pass_builder(self.codegen._tm, tuning)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


def _needed(library: Any) -> list[Any]:
    """What it calls, directly or not. Callers come first, as LLVM links in only what is already called for."""
    found: dict[Any, None] = {}

    def visit(each: Any) -> None:
        for callee in each._linking_libraries if isinstance(each, _RoutineLibrary) else ():
            if callee not in found:
                visit(callee)
        found[each] = None

    visit(library)
    return list(found)[-2::-1]


class _Flags(compiler.Flags):  # type: ignore[misc]
    """Numba compares its flags for each operator that it meets. Its own way is slow."""

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Flags) and bool(self._values == other._values)


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.flags = _Flags(self.state.flags)

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [(Lowering if each is NativeLowering else each, text) for each, text in pipeline.passes]
        pipeline.finalize()
        return [pipeline]


class _KernelCompiler(_Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        for function in parts_of(self.state.func_id.func):
            _declare(function)
        self.state.typingctx.refresh()
        self.state.targetctx.refresh()
        return super().define_pipelines()


@cache
def _translated(function: Callable[..., Any], types: tuple[Any, ...]) -> Any:
    flags, target = compiler.Flags(), registry.cpu_target
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    # With `nrt`, counting references makes a search on two threads a fifth slower.
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", function in INLINED
    library = _RoutineLibrary(target.target_context.codegen(), function.__name__)
    return compiler.compile_extra(
        target.typing_context, target.target_context, function, types, None, flags, {}, library, _Compiler
    )


@cache
def _declare(function: Callable[..., Any]) -> None:
    """Lets compiled code call a routine."""

    class Typing(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, types: tuple[Any, ...], _keywords: object) -> Any:
            return _translated(function, tuple(map(numba.types.unliteral, types))).signature

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        translated = _translated(function, signature.args)
        context.add_linking_libs([translated.library])
        return context.call_internal(builder, translated.fndesc, signature, arguments)

    templates.infer_global(function, numba.types.Function(Typing))
    lower_builtin(function, numba.types.VarArg(numba.types.Any))(call)


class Compiled:
    """A kernel's machine code, which is loaded or made when `run` first meets the types of its arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}
        allocates = not {"copy", "empty", "zeros"}.isdisjoint(function.__code__.co_names)
        self.run = numba.njit(**options, _nrt=allocates, pipeline_class=_KernelCompiler)(function)
        self.store = self.run._cache = Store(function, _OPTIONS)

    def types(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(map(numba.typeof, arguments))
