from typing import Annotated, Any

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm.kernels import storage
from driftarm.kernels.tables import Record, grown, table


def record(**fields):
    """A field is its type, or a pair of its type and its default."""
    hints = {name: x[0] if isinstance(x, tuple) else x for name, x in fields.items()}
    defaults = {name: x[1] for name, x in fields.items() if isinstance(x, tuple)}
    return type("Row", (Record,), {"__annotations__": hints, **defaults})


FIELDS = {
    "live": bool,
    "n": float,
    "total": float,
    "count": Annotated[int, "<u4"],
    "past": Annotated[Any, ("<f4", 3)],
    "inner": record(flag=bool, n=float),
}
VALUES = {"live": True, "n": 6, "total": 1, "count": 7, "past": [1, 2, 3], "inner": (True, 9)}


def stored():
    rows = table(record(**FIELDS), 2, 3)
    for name, value in VALUES.items():
        rows[name][1, 2] = value
    data = (codec := storage.Codec([])).encode(storage.store(rows))
    return storage.Codec(codec.schemas).decode(data, storage.StoredTable)


@given(st.permutations(list(FIELDS)))
def test_fields_may_come_in_any_order(order):
    rows = storage.load(record(**{name: FIELDS[name] for name in order}), stored())
    assert {name: rows[name][1, 2].tolist() for name in order} == VALUES
    assert rows["n"].sum() == 6


def test_a_new_field_has_its_default_and_a_field_may_widen():
    inner = record(added=(int, 4), n=float, flag=bool)
    rows = storage.load(
        record(**FIELDS | {"inner": inner, "count": int, "x": (float, 0.5)}), stored()
    )
    assert (rows["inner"][1, 2].tolist(), rows["count"][1, 2]) == ((4, 9, True), 7)
    assert (rows["x"] == 0.5).all()


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"inner": record(flag=bool, renamed=float)}, "inner.n"),
        ({"total": int}, "total"),
        ({"past": Annotated[Any, ("<f4", 4)]}, "past"),
    ],
)
def test_a_value_that_would_be_lost_stops_the_load(change, field):
    with pytest.raises(ValueError, match=f"'{field}' has no place"):
        storage.load(record(**FIELDS | change), stored())


def test_a_grown_table_keeps_its_rows_and_stores_no_stray_memory():
    kind = record(flag=bool, factor=(float, 1.0))
    rows = table(kind, 2)
    rows["factor"][1] = 3
    longer = grown(kind, rows, 3)
    assert longer["factor"].tolist() == [1, 3, 1]
    assert not np.frombuffer(storage.store(longer).data, np.uint64)[::2].any()


def test_no_field_is_hidden_by_an_attribute_of_numpys_records():
    """With the JIT off, a field named `base` or `mean` would read as numpy's own."""
    import driftarm.service.engine.engine  # noqa: F401  declares every record of the service

    kinds = Record.__subclasses__()
    for kind in kinds:
        kinds += kind.__subclasses__()
        assert not set(kind.dtype.names) & set(dir(np.record)), kind
    assert len(kinds) > 25
