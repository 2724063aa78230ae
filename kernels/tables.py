"""Kernel state: numpy tables whose rows have named fields."""

import math
from collections.abc import Callable, Iterator
from mmap import ACCESS_COPY, mmap
from typing import Any, ClassVar, Protocol, cast, get_type_hints

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import JIT_IS_OFF

_FORMATS = {float: "<f8", int: "<i8", bool: "?"}
# malloc would keep the memory of each table that is outgrown, so large ones are mapped instead.
_MAPPED_BYTES = 1 << 20


class Record:
    """A row of kernel state. Subclasses only declare fields; `table` makes the rows.

    A field is a float, int or bool, another `Record`, a `NamedTuple` of those, or `Annotated`
    with a numpy format. It starts at 0, unless the class gives it a value.
    """

    dtype: ClassVar[np.dtype]
    defaults: ClassVar[np.ndarray]
    has_defaults: ClassVar[bool]  # other than 0

    def __init_subclass__(cls) -> None:
        cls.dtype = np.dtype((np.record, dtype_of(cls)))  # for attribute access outside the JIT
        if hidden := [name for name in _fields(cls) if hasattr(np.record, name)]:
            raise TypeError(f"outside the JIT, numpy's own attributes would hide {hidden}")
        cls.defaults = np.zeros((), cls.dtype)
        for name, hint in _fields(cls).items():
            cls.defaults[name] = getattr(cls, name, getattr(hint, "defaults", 0))
        cls.has_defaults = any(cls.defaults.tobytes())


class Table[R](Protocol):
    """A numpy array of records, as kernels see it."""

    def __getitem__(self, index: int, /) -> R: ...
    def __iter__(self) -> Iterator[R]: ...
    def __len__(self) -> int: ...


def table(record: type[Record], *shape: int) -> Any:
    """Rows that hold the record's defaults."""
    return _with_defaults(record, np.zeros(shape, record.dtype))


def _with_defaults(record: type[Record], rows: Any) -> Any:
    if record.has_defaults:
        rows[...] = record.defaults
    return rows


def one_row(record: type[Record], values: dict[str, Any]) -> Any:
    """A table of one row, with these fields set."""
    rows = table(record, 1)
    for name, value in values.items():
        rows[name] = value
    return rows


def grown(record: type[Record], rows: Any, length: int) -> Any:
    """A copy of `rows`, with new ones added up to `length`."""
    shape = (length, *rows.shape[1:])
    size = math.prod(shape) * record.dtype.itemsize
    if size < _MAPPED_BYTES:
        longer = table(record, *shape)
    else:
        memory = mmap(-1, size, access=ACCESS_COPY)
        longer = _with_defaults(record, np.ndarray(shape, record.dtype, memory))
    if len(rows):  # as bytes, since numpy would copy field by field
        as_bytes(longer)[: rows.nbytes] = as_bytes(rows)
    return longer


def as_bytes(rows: Any) -> Any:
    """The rows' memory, as a flat array."""
    return np.frombuffer(rows, np.uint8)


def reader[R: Record](record: type[R]) -> Callable[[Any], R]:
    """A kernel that takes an array of bytes, and gives the record at its start, in place."""
    if JIT_IS_OFF:
        return lambda data: data[: record.dtype.itemsize].view(record.dtype)[0]
    kind = numba.from_dtype(record.dtype)

    def cast_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        return builder.bitcast(array.data, context.get_value_type(kind))

    # numba's own `view` would check the sizes at every call.
    return intrinsic(lambda _, data: (kind(data), cast_pointer))  # pyright: ignore


def table_reader[R: Record](
    record: type[R],
) -> Callable[[Any], Table[R]]:
    """A kernel that takes an array of bytes, and gives it as a table, in place."""
    if JIT_IS_OFF:
        return lambda data: data.view(record.dtype)
    kind = numba.from_dtype(record.dtype)[::1]

    def cast_array(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        rows, size = (
            context.make_array(kind)(context, builder),
            array.nitems.type(record.dtype.itemsize),
        )
        data, length = builder.bitcast(array.data, rows.data.type), builder.udiv(array.nitems, size)
        context.populate_array(
            rows, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
        )
        return rows._getvalue()

    return intrinsic(lambda _, data: (kind(data), cast_array))  # pyright: ignore


@intrinsic
def _zero(_: Any, rows: Any) -> Any:
    def fill(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(rows)(context, builder, arguments[0])
        cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)

    return numba.void(rows), fill


def zero(rows: Any) -> None:
    """In a kernel, set every field of these adjacent rows to 0."""
    as_bytes(rows)[:] = 0


if not JIT_IS_OFF:
    zero = cast(Any, _zero)


def _fields(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: hint for name, hint in hints.items() if name not in Record.__annotations__}


def dtype_of(hint: Any) -> Any:
    if hasattr(hint, "__metadata__"):
        return hint.__metadata__[0]
    if hint in _FORMATS:
        return _FORMATS[hint]
    return np.dtype([(name, dtype_of(each)) for name, each in _fields(hint).items()], align=True)
