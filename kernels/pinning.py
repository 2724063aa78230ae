"""Passing many tables to a kernel as one pointer.

At each call from Python, numba converts every array among the arguments to its own form. For an
experiment's dozen tables that takes longer than the kernel does. Pinning converts them once.
"""

from typing import Any, Self, cast

import numba
import numpy as np
from numba.core import types
from numba.extending import NativeValue, intrinsic, models, register_model, typeof_impl, unbox

from .jit import JIT_IS_OFF

_WORDS = 304  # of memory for one tuple; an array takes 5, and 2 for each dimension


class Pinned[T](int):
    """The address of a tuple of tables in numba's form. It keeps those tables alive.

    Pin them again after replacing any, and never resize one in place.
    """

    tables: T
    _memory: np.ndarray

    @classmethod
    def of(cls, tables: T, writer: Any) -> Self:
        """`writer(tables, memory)` is a kernel that returns `write(tables, memory)`. It belongs
        in the module that declares the tuple, so that its cache follows that module."""
        memory = np.empty(_WORDS, np.uint64)
        pinned = cls(writer(tables, memory))
        pinned.tables, pinned._memory = tables, memory
        return pinned

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("an address cannot be copied; copy the tables, and pin those")


class _PinnedType(types.Type):
    def __init__(self, tables: Any) -> None:
        self.tables = tables
        super().__init__(f"Pinned({tables})")


register_model(_PinnedType)(models.OpaqueModel)
typeof_impl.register(Pinned)(lambda pinned, _: _PinnedType(numba.typeof(pinned.tables)))
unbox(_PinnedType)(lambda _, pinned, c: NativeValue(c.pyapi.long_as_voidptr(pinned)))


@intrinsic
def _write(_: Any, tables: Any, memory: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        assert context.get_abi_sizeof(arguments[0].type) <= 8 * _WORDS, "raise _WORDS"
        data = context.make_array(memory)(context, builder, arguments[1]).data
        builder.store(arguments[0], builder.bitcast(data, arguments[0].type.as_pointer()))
        return builder.ptrtoint(data, context.get_value_type(types.uintp))

    return types.uintp(tables, memory), generate


@intrinsic
def _unpin(_: Any, pinned: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(pinned.tables).as_pointer()
        return builder.load(builder.bitcast(arguments[0], pointer))

    return pinned.tables(pinned), generate


def write(tables: Any, memory: Any) -> int:
    """In a kernel, copy `tables` into `memory`, and return its address."""
    return 0


def unpin[T](pinned: Pinned[T]) -> T:
    """The tables, for a kernel to work on."""
    return pinned.tables


if not JIT_IS_OFF:
    write, unpin = cast(Any, _write), cast(Any, _unpin)
