"""Lets kernels pass a named tuple of arrays as one pointer.

numba passes a tuple as all the fields of all its arrays, which makes calls slow and compiling several times slower.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_getattr_generic, models, register_model

Fields = TypeVar("Fields")


class _Reference(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"&{dtype}")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return "Reference", (self.dtype,)


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, owner: _Reference, name: str) -> Any:
        field = owner.dtype[owner.dtype.fields.index(name)]
        return _Reference(field) if isinstance(field, types.BaseNamedTuple) else field


def _read(context: Any, builder: Any, owner: _Reference, pointer: Any, name: str) -> Any:
    index = owner.dtype.fields.index(name)
    field, address = owner.dtype[index], cgutils.gep_inbounds(builder, pointer, 0, index)
    if isinstance(field, types.BaseNamedTuple):
        return address
    return impl_ret_borrowed(context, builder, field, builder.load(address))


def _refer(_: Any, fields: Any) -> Any:
    return _Reference(fields)(fields), lambda _c, builder, _s, values: cgutils.alloca_once_value(builder, values[0])


class _Pointer(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, reference: _Reference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.dtype).get_value_type().as_pointer())


register_model(_Reference)(_Pointer)
infer_getattr(_Fields)
lower_getattr_generic(_Reference)(_read)

reference: Callable[[Fields], Fields] = intrinsic(_refer)
"""A view of a kernel's argument with the same fields. It is good until the kernel returns."""
