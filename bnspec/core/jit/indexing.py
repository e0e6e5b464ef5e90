"""Indexes a contiguous array in a few instructions.

Numba writes several times as many, which LLVM then has to remove again, and indexing is most of what a kernel does.
"""

from functools import reduce
from typing import Any

from numba import types
from numba.core import cgutils, compiler_machinery, lowering, typed_passes

from bnspec.core.jit.parts import digest

DIGEST = digest(globals())
# The fields of numba's arrays.
_SIZE, _DATA, _SHAPE, _STRIDES = 2, 4, 5, 6
_SHARED = 0, 1, 3  # by a view: the memory's owners, and the size of an item


class _Lower(lowering.Lower):  # type: ignore[misc]
    def _locate(self, array: Any, index: Any) -> tuple[Any, list[Any]] | None:
        """The address at some whole numbers, and the lengths of the remaining axes. None for any other index."""
        kind, given, builder = self.typeof(array.name), self.typeof(index.name), self.builder
        kinds = list(given) if isinstance(given, types.BaseTuple) else [given]
        is_plain = isinstance(kind, types.Array) and kind.layout == "C" and kind.aligned
        if not is_plain or not all(isinstance(each, types.Integer) for each in kinds):
            return None
        whole, places = self.loadvar(array.name), self.loadvar(index.name)
        places = cgutils.unpack_tuple(builder, places, len(kinds)) if isinstance(given, types.BaseTuple) else [places]
        lengths, offset = [builder.extract_value(whole, [_SHAPE, axis]) for axis in range(kind.ndim)], None
        for place, each, length in zip(places, kinds, lengths, strict=False):
            at = self.context.cast(builder, place, each, types.intp)
            if each.signed:
                at = builder.select(builder.icmp_signed("<", at, at.type(0)), builder.add(at, length), at)
            offset = at if offset is None else builder.add(builder.mul(offset, length), at)
        rest = lengths[len(kinds) :]
        return builder.gep(builder.extract_value(whole, _DATA), [reduce(builder.mul, rest, offset)]), rest

    def lower_getitem(self, kind: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        found = None if self.context.enable_boundscheck or kind != signature.return_type else self._locate(array, index)
        if not found:
            return super().lower_getitem(kind, expression, array, index, signature)
        (address, rest), builder = found, self.builder
        if not rest:
            return self.context.unpack_value(builder, kind, address)
        whole, skipped = self.loadvar(array.name), self.typeof(array.name).ndim - len(rest)
        fields = [(field, builder.extract_value(whole, field)) for field in _SHARED]
        fields += (_SIZE, reduce(builder.mul, rest)), (_DATA, address)
        view = self.context.get_constant_undef(kind)
        for field, value in fields:
            view = builder.insert_value(view, value, field)
        for axis, length in enumerate(rest):
            view = builder.insert_value(view, length, [_SHAPE, axis])
            view = builder.insert_value(
                view, builder.extract_value(whole, [_STRIDES, skipped + axis]), [_STRIDES, axis]
            )
        self.incref(kind, view)
        return view

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        found = None if self.context.enable_boundscheck else self._locate(array, index)
        if not found or found[1]:
            return super().lower_setitem(array, index, value, signature)
        item = self.typeof(array.name).dtype
        stored = self.context.cast(self.builder, self.loadvar(value.name), self.typeof(value.name), item)
        return self.context.pack_value(self.builder, item, stored, found[0])


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "bnspec_lowering"
    lowering_class = _Lower
