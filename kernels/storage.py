"""Tables as stored: their bytes, with the schema that says what the bytes mean.

A table is loaded by field name. So fields may move, and a new field starts at its default. A
field that is dropped, renamed or reshaped needs a migration; loading refuses to guess.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct, json, msgpack

from .tables import Record, as_bytes, table


class Schema(str):
    """A `_Layout` as JSON, which is quick to compare with the program's own."""


class StoredTable(Struct, array_like=True, gc=False):
    schema: Schema
    shape: tuple[int, ...]
    data: bytes


class _Field(Struct, array_like=True):
    format: str  # numpy's, such as "<f8"
    offset: int
    shape: tuple[int, ...] = ()


class _Layout(Struct):
    row_bytes: int
    fields: dict[str, _Field]  # those of a nested record are named "outer.inner"


class Codec:
    """MessagePack for values that hold stored tables.

    Many tables have the same schema, so each refers to it by its number in `schemas`. That list
    only grows, and must be stored with the values.
    """

    def __init__(self, schemas: list[str]) -> None:
        self.schemas = schemas
        self._by_number = list(map(Schema, schemas))
        self._numbers = {schema: number for number, schema in enumerate(self._by_number)}

    def encode(self, value: Any) -> bytes:
        return msgpack.encode(value, enc_hook=self._number)

    def decode[T](self, data: bytes, kind: type[T]) -> T:
        return msgpack.decode(data, type=kind, dec_hook=lambda _, number: self._by_number[number])

    def _number(self, schema: Schema) -> int:
        if schema not in self._numbers:
            self._numbers[schema] = len(self.schemas)
            self._by_number.append(schema)
            self.schemas.append(str(schema))
        return self._numbers[schema]


def store(rows: Any) -> StoredTable:
    """The result shares the rows' memory, so encode it before they change."""
    return StoredTable(_schema_of(rows.dtype), rows.shape, as_bytes(rows).data)


def load(record: type[Record], stored: StoredTable) -> Any:
    schema = _schema_of(record.dtype)
    if stored.schema == schema:
        rows = np.empty(stored.shape, record.dtype)
        as_bytes(rows)[:] = np.frombuffer(stored.data, np.uint8)
        return rows
    rows = table(record, *stored.shape)
    source, target = _columns_of(stored), rows.view(_flat_dtype(schema))
    for name in _carried_fields(record, stored.schema):
        target[name] = source[name]
    return rows


def _columns_of(stored: StoredTable) -> Any:
    """The rows as their own schema describes them, with dotted names for nested fields."""
    return np.frombuffer(stored.data, _flat_dtype(stored.schema)).reshape(stored.shape)


@lru_cache(maxsize=256)
def _carried_fields(record: type[Record], schema: str) -> tuple[str, ...]:
    old, new = _flat_dtype(schema), _flat_dtype(_schema_of(record.dtype))
    for name in old.names:
        fits = name in new.names and old[name].shape == new[name].shape
        if not (fits and np.can_cast(old[name].base, new[name].base)):
            raise ValueError(
                f"the stored field {name!r} has no place in {record.__name__}; it needs a migration"
            )
    return old.names


@lru_cache(maxsize=256)
def _schema_of(dtype: np.dtype) -> Schema:
    return Schema(json.encode(_Layout(dtype.itemsize, dict(_leaves(dtype)))).decode())


def _leaves(dtype: Any, prefix: str = "", start: int = 0) -> Iterator[tuple[str, _Field]]:
    for name, (field, offset) in dtype.fields.items():
        if field.names is None:
            yield prefix + name, _Field(field.base.str, start + offset, field.shape)
        else:
            yield from _leaves(field, f"{prefix}{name}.", start + offset)


@lru_cache(maxsize=256)
def _flat_dtype(text: str) -> Any:
    schema = json.decode(text.encode(), type=_Layout)
    fields = schema.fields.values()
    return np.dtype(
        {
            "names": list(schema.fields),
            "formats": [(field.format, field.shape) for field in fields],
            "offsets": [field.offset for field in fields],
            "itemsize": schema.row_bytes,
        }
    )
