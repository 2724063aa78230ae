from hypothesis import given
from hypothesis import strategies as st

from driftarm.kernels import keyed_log
from driftarm.kernels.keyed_log import Keyed, KeyedLog


class Row(Keyed):
    value: int


@given(st.lists(st.integers(-20, 20) | st.just("forget"), max_size=80))
def test_the_log_finds_what_a_list_does(steps):
    log, keys, first = KeyedLog(Row), [], 0
    for step in steps:
        log.make_room()
        if step == "forget":
            first = log.tables.bounds["first"] = min(len(keys), first + 3)
        else:
            keyed_log.append(log.tables, step)
            keys.append(step)
        newest = {key: number for number, key in enumerate(keys) if number >= first}
        assert all(keyed_log.find(log.tables, key) == newest.get(key, -1) for key in range(-20, 21))


@given(st.lists(st.integers(0, 30) | st.just("restore"), max_size=200))
def test_a_cache_is_bounded_and_keeps_what_is_in_use_through_restores(steps):
    log, stored, counts, used = KeyedLog(Row), {}, {}, []
    for step in steps:
        if step == "restore":
            stored |= log.store()
            bounds, log = log.tables.bounds, KeyedLog(Row)
            log.load(bounds, stored.__getitem__)
            continue
        log.make_room()
        number, is_new = keyed_log.edit(log.tables, step, 16)
        row = log.tables.entries[number - log.tables.bounds["offset"][0]]
        assert not (is_new and step in used[-8:])
        row["value"] = 1 if is_new else row["value"] + 1
        counts[step] = 1 if is_new else counts[step] + 1
        used.append(step)
        assert row["value"] == counts[step]
        assert len(log.tables.entries) <= 30
