import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from driftarm.kernels.tables import table
from driftarm.service.join import id_log


@given(st.lists(st.integers(-20, 20) | st.sampled_from(["forget", "drop", "reindex"]), max_size=80))
def test_the_log_finds_what_a_list_does(steps):
    log = id_log.Log(table(id_log.Bounds, 1), table(id_log.Entry, 80), np.full(4, -1))
    keys, first = [], 0
    for step in steps:
        if step == "forget":
            first = log.bounds["first"] = min(len(keys), first + 3)
        elif step == "drop":
            id_log.drop_forgotten(log)
        elif step == "reindex":
            id_log.reindex(log := log._replace(buckets=np.full(8, -1)))
        else:
            id_log.append(log, step, id_log.SEEN, 0.0, 0.0, 0.0)
            keys.append(step)
        newest = {key: number for number, key in enumerate(keys) if number >= first}
        assert all(id_log.find(log, key) == newest.get(key, -1) for key in range(-20, 21))
