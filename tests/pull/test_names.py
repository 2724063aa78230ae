import pytest

from driftarm.service.engine.events import check_name
from driftarm.service.pull.names import stream_name


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        ({"service": "api", "region": "eu", "__name__": "up"}, "region=eu,service=api"),
        ({"city": "São Paulo", "path": "/v1/a b"}, "city=São Paulo,path=/v1/a b"),
        ({"a": "1,b=2"}, 'a="1,b=2"'),
        ({"a": "two\nlines\x7f\x85"}, r'a="two\nlines\u007f\u0085"'),
        ({"__name__": "up"}, "value"),
        ({}, "value"),
    ],
)
def test_a_name_lists_the_labels(labels, name):
    assert check_name("arm", stream_name(labels)) == name


def test_long_names_are_cut_and_keep_the_hash_that_stored_monitors_know():
    first, second = (stream_name({"path": "é" * 200, "zone": zone}) for zone in "ab")
    assert (len(first), first[:111]) == (128, "path=" + "é" * 106)
    assert (first[111:], second[111:]) == ("~7b6e92f4e191a149", "~5a9da781c7858ccb")
    assert stream_name({"a": "x" * 126}) == "a=" + "x" * 126
