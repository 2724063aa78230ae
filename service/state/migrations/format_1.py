"""From format 1 to format 2.

Format 1 stored its tables as bare bytes, so their layouts are written out here. One table held an
arm's detector, monitor and policy; format 2 has tables for each.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from zlib import crc32

import numpy as np
from msgspec import json, msgpack
from numpy.lib.recfunctions import repack_fields

from ....kernels.storage import Codec, store


def _layout(fields: str, **nested: np.dtype) -> np.dtype:
    """A field is `name`, `name:format` or `name:format[shape]`. By default it is a float64."""
    parsed = re.findall(r"(\w+)(?::([\w?]+))?(\[\S+\])?", fields)
    return np.dtype(
        [
            (name, nested.get(name, f"<{format or 'f8'}"), tuple(json.decode(shape or "[]")))
            for name, format, shape in parsed
        ],
        align=True,
    )


_FINDING = _layout("at change before after statistic threshold change_ts head tail")
_POINT = _layout("n total ts count squares")
_TEST = _layout(
    """kind:i8 rule:i8 delta length epsilon limit min_shift start n total found lower:i8 upper:i8
    slope slack caution to_alarm valid_until cost_of_one cost_of_zero level dispersion steps
    stepped origin rise fall count squares previous weight repeats held:i8""",
    found=_FINDING,
)
_CASE = _layout(
    """n total past_n[16] past_total[16] start_n start_total split_n split_total before_n
    before_total suspect:? turned:? ts found""",
    found=_FINDING,
)
_BELIEF = _layout("chance[9] n[9] total[9] changes:f4[9] rate new_n new_total")
_ARM = _layout(
    "live:? recent:u4 n total pending since preference owed weight planned test case belief",
    test=_TEST,
    case=_CASE,
    belief=_BELIEF,
)
_INQUIRY = _layout(
    """open:? ever_shared:? scope:i8 arm:i8 since rate factor alarm_n alarm_total doubted:? spent
    trials updates idle"""
)
_MOMENTS = _layout("ts[16] at[16] trials latest pause rewards updates")
_CYCLE = _layout(
    """known:? disturbed:? hour:i8 hours:i8 days:i8 noise offsets squared_offsets trials[24]
    rewards[24] waves:f4[22,7] fitted:f4[22] profile:f4[48]"""
)
_CORE = _layout(
    """memory:i8 discount index:i8 scale log_log sharing exploration:i8 explore watchful:? random:u8
    live:i8 t remembered chosen:i8 rotation:i8 leader:i8 oldest:i8 entries:i8 due unserved folded
    typical prior_n prior_total changes inquiry moments cycle""",
    inquiry=_INQUIRY,
    moments=_MOMENTS,
    cycle=_CYCLE,
)
_WINDOW_ENTRY = _layout("arm:i8 n total")
_BOOKS = _layout(
    """low span floor served trials ts next_sample judged:i8 chooses:? unbounded:? windowed:?
    saw_zero:? warned:? holdout_trials holdout_reward other_trials other_reward"""
)
_TALLY = _layout(
    "trials reward changed_at reset_at:i8 alarm_trials truth:i8 truth_trials truth_ts retest",
    retest=_layout("alert:i8 verdict:i8 before after variance ratio n total left"),
)
_LEDGER_ENTRY = _layout("key:i8 time value back:u4 version:u4 arm:i4 kind:u1 holdout:?")

_REWARD, _VOID = 1, 2  # a ledger entry's `kind`
_EARLY = 2  # the kind that takes `_VOID`'s place
_KEY_STEP = 0x1E3779B97F4A7C15  # an entry's key is the hash of its id, xor its kind times this
_BATCH, _TICK = 0, 1  # a journal step's tag
_FIRST_SPLIT = 2  # the design of trials whose shares are fixed
_BELIEFS = 5  # `auto`'s `memory`
_BGLR, _GAUSSIAN_GLR, _CUSUM, _PAGE_HINKLEY, _M_TEST = range(5)  # a test's `kind`

# Below, `new=old` renames a field, and a bare name keeps it.
_EVERY_DETECTOR = """start n total threshold_offset=caution slack to_alarm
    dispersion.factor=dispersion dispersion.differences=steps dispersion.squares=stepped"""
_CUSUMS = "trials=n reference=origin rise fall"
_DETECTORS = {
    _BGLR: """trials=count lower upper slope valid_until cost_of_one cost_of_zero
        last.rate=previous last.exposure=weight""",
    _GAUSSIAN_GLR: """trials=n lower upper slope origin count squares last_value=previous
        last_trials=weight repeats held""",
    _CUSUM: _CUSUMS,
    _PAGE_HINKLEY: _CUSUMS,
    _M_TEST: "trials=n",
}
_SPLITS = dict.fromkeys(_DETECTORS, "n total ts") | {
    _BGLR: "n total ts count",
    _GAUSSIAN_GLR: "n total ts count squares",
}

Columns = dict[str, Any]


def upgrade(stored: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    codec, shifts, clock = Codec([]), {}, 0.0
    for name in _names(stored, "experiment"):
        old = msgpack.decode(stored[f"experiment/{name}"])
        sources = _sources(old["ledger"]).values()
        shifts[name] = max((source["shift"] for source in sources), default=0.0)
        clock = max([clock, *(_arrival(source) + source["idle"] for source in sources)])
        yield f"experiment/{name}", codec.encode(_experiment(old))
    segments = defaultdict[str, list[str]](list)
    for name in _names(stored, "ledger"):
        segments[name.partition("/")[2]].append(name)
    for experiment, names in segments.items():
        unmatched = _unmatched(msgpack.decode(stored[f"ledger/{name}"]) for name in names)
        for name in names:
            old = msgpack.decode(stored[f"ledger/{name}"])
            yield f"ids/{name}", codec.encode(_segment(old, shifts[experiment], unmatched))
    for entry in range(len(_names(stored, "journal"))):
        steps, clock = _steps(msgpack.decode(stored[f"journal/{entry}"]), clock)
        yield f"journal/{entry}", msgpack.encode(steps)
    past = msgpack.decode(stored["past"]) if "past" in stored else {}
    past.pop("forecast", None)
    yield "registry", msgpack.encode(past | {"schemas": codec.schemas})


def _names(stored: Mapping[str, bytes], kind: str) -> list[str]:
    return [name.partition("/")[2] for name in stored if name.startswith(f"{kind}/")]


def _steps(old: list[list[Any]], clock: float) -> tuple[list[list[Any]], float]:
    """A tick had the idle seconds, and now has the time. Forecasts of partitions are gone."""
    steps = []
    for tag, *fields in old:
        if tag == _BATCH:
            clock = max([clock, *(fields[1] or ())])
            steps.append([tag, *fields])
        elif tag == _TICK:
            steps.append([tag, clock := clock + fields[0]])
    return steps, clock


def _unmatched(segments: Iterable[dict[str, Any]]) -> set[int]:
    """The hashes of the ids whose rewards came early, and whose choices have not come since."""
    early, keys = [], []
    for segment in segments:
        keys.append(np.frombuffer(segment["entries"], _LEDGER_ENTRY)["key"].copy())
        early += [keys[-1][number - segment["start"]] ^ _KEY_STEP for number in segment["early"]]
    return set(np.setdiff1d(early, np.concatenate(keys)).tolist()) if early else set()


def _segment(old: dict[str, Any], shift: float, unmatched: set[int]) -> dict[str, Any]:
    """An entry had one time, which was its own plus the experiment's `shift`."""
    rows, early = np.frombuffer(old["entries"], _LEDGER_ENTRY).copy(), {}
    rows["time"] -= shift
    rows["kind"][rows["kind"] == _VOID] = _REWARD  # of 0, which hides a rejected one
    for number, (source, raw) in old["early"].items():
        row = rows[number - old["start"]]
        if (id_hash := int(row["key"]) ^ _KEY_STEP) in unmatched:
            early[number] = [
                id_hash,
                float(row["time"]),
                math.inf,
                float(row["value"]),
                source,
                raw,
            ]
            row["key"], row["kind"] = id_hash ^ (_EARLY * _KEY_STEP), _EARLY
    entries = _table(_take_all(rows, ""), _take(rows, "ts=time"))
    return {"start": old["start"], "entries": entries, "early": early}


def _experiment(old: dict[str, Any]) -> dict[str, Any]:
    roster = old["roster"]
    core, arms = np.frombuffer(roster["core"], _CORE), np.frombuffer(roster["arms"], _ARM)
    books, tallies = np.frombuffer(old["books"], _BOOKS), np.frombuffer(roster["tallies"], _TALLY)
    chooses = bool(books["chooses"][0])
    learner = {
        **{key: roster[key] for key in ("names", "retired")},
        **{key: old[key] for key in ("counts", "allocation", "version", "alerts")},
        "timeline": _timeline(old["timeline"]["samples"], tallies, float(books["ts"][0])),
        "traffic": _table(_take(books, "saw_zero warned served trials ts")),
        "results": {"lift": _lift(books) if json.decode(old["definition"])["holdout"] else None},
        "totals": _table(_take(tallies, "trials reward")),
        "truths": _table(
            _take(tallies, "state=truth ts=truth_ts trials=truth_trials alarm_trials")
        ),
        "monitor": _monitor(core, arms, tallies, roster["points"], chooses) if len(arms) else None,
        "policy": _policy(core, arms, roster["window"]) if chooses else None,
    }
    join = old["ledger"] and _join(old["ledger"], tallies, books)
    return {"definition": old["definition"], "learner": learner, "join": join}


def _timeline(samples: list[tuple[float, bytes]], tallies: Any, now: float) -> Any:
    """Each sample had the running trials, and then the rewards, of the first 12 arms. What they
    gained from one sample to the next becomes a column."""
    if not samples:
        return None
    charted = tallies[:12]
    sums = np.zeros((len(samples) + 1, 2, len(charted)))
    for row, (_, data) in zip(sums, samples, strict=False):
        row[:, : len(data) // 16] = np.frombuffer(data).reshape(2, -1)
    sums[-1] = charted["trials"], charted["reward"]
    # Times may have gone back. Of the samples that are then left at one time, the last has all.
    times = np.minimum.accumulate([now, *(ts for ts, _ in reversed(samples))])[::-1]
    is_last = np.diff(times, append=math.inf) > 0
    last, gains = times[is_last], np.diff(sums[is_last], axis=0, prepend=0)
    gains *= gains[:, :1] > 0  # a slot that another arm took over fell back to 0
    first = np.concatenate([last[:1], np.nextafter(last[:-1], math.inf)])
    cells = np.zeros(gains[:, 0].shape, _layout("trials total expected latest"))
    cells["trials"], cells["total"], cells["latest"] = gains[:, 0], gains[:, 1], last[:, None]
    cells["expected"] = np.where(cells["trials"] > 0, math.nan, 0.0)
    columns = _table({"first": first, "last": last, "row": np.arange(len(last))})
    return [_table({"used": np.array([len(last)])}), columns, store(cells)]


def _lift(books: Any) -> dict[str, Any]:
    """Only sums were kept, and scaled ones. Their squares are taken as the largest possible."""
    trials = np.concatenate([books["holdout_trials"], books["other_trials"]])
    scaled = np.concatenate([books["holdout_reward"], books["other_reward"]])
    low, high = books["low"][0], books["low"][0] + books["span"][0]
    total = low * trials + (high - low) * scaled
    squares = (low + high) * total - low * high * trials
    sums = dict.fromkeys(("subjects", "weights", "subject_squares"), trials)
    sums |= dict.fromkeys(("total", "products", "gains"), total)
    squares = np.where((scaled < 0) | (scaled > trials), math.inf, squares)
    sums |= dict.fromkeys(("total_squares", "gain_squares"), squares)
    period = dict.fromkeys(("trials", "subjects", "new_units"), trials.sum())
    period |= {"start": 0, "design": _FIRST_SPLIT}
    shared = {f"period.{name}": value for name, value in period.items()} | {"is_per_trial": True}
    return {
        "shared": _table({name: np.array([value]) for name, value in shared.items()}),
        "pairs": _table({f"current.{name}": column for name, column in sums.items()}),
    }


def _monitor(core: Any, arms: Any, tallies: Any, points: bytes, chooses: bool) -> dict[str, Any]:
    test, case, retest = arms["test"], arms["case"], tallies["retest"]
    inquiry = "open ever_shared stream=arm since rate updates"
    moments = "ts at exposure=trials latest_ts=latest rewards updates"
    evidence = (
        "split_n split_total before_n before_total alarmed=suspect reversed=turned alarm_ts=ts"
    )
    retesting = "alert verdict before after variance log_ratio=ratio n total trials_left=left"
    family = np.where(retest["variance"] > 0, crc32(b"gaussian"), crc32(b"bernoulli"))
    # An arm's own sums were its policy's, which may have been discounted. BGLR's never were.
    is_forgetful = chooses and test["kind"][0] == _BGLR
    splits = np.frombuffer(points, _POINT).reshape(len(arms), -1)
    return {
        "shared": _table(
            _take(core, "live"),
            _take_all(core["cycle"], "cycle."),
            _take(core["moments"], moments, "checkpoints."),
            _take(core["inquiry"], inquiry, "attribution."),
            _take(core["moments"], "latest_ts=latest pause", "attribution."),
        ),
        "streams": _table(
            _take(arms, "live"),
            _take(test, "trials=count total") if is_forgetful else _take(arms, "trials=n total"),
            _take(tallies, "changed_at"),
            _take_all(test["found"], "last_alarm."),
            _take(case, evidence, "evidence."),
            _take_all(case["found"], "evidence.alarm."),
            _take(retest, retesting, "retest."),
            {"retest.family": family},
        ),
        "sums": _table(_take(case, "n total past_n past_total start_n start_total")),
        "detectors": {
            "states": _table(_detector_columns(test, splits)),
            "splits": store(repack_fields(splits[_SPLITS[test["kind"][0]].split()])),
        },
    }


def _detector_columns(test: Any, splits: Any) -> Columns:
    columns = _take(test, f"{_EVERY_DETECTOR} {_DETECTORS[test['kind'][0]]}")
    if test["kind"][0] == _GAUSSIAN_GLR:  # its first eight values wait in its last splits
        held = splits["n"][:, -8:]
        waits = (np.arange(8) < test["held"][:, None]) & (test["count"][:, None] == 0)
        columns["trials"] = test["n"] + (held * waits).sum(axis=1)
    return columns


def _policy(core: Any, arms: Any, window: bytes) -> dict[str, Any]:
    own = "random.word=random live t remembered chosen leader trials_left=due pulls_left=unserved"
    belief = "probability=chance n total changes rate new_n new_total"
    return {
        "shared": _table(
            _take(core, own),
            _take(core, "updated_at=folded typical prior_n prior_total changes", "auto."),
            {"auto.spent": core["inquiry"]["spent"] * core["inquiry"]["open"]},
            _take(core, "rotation oldest entries", "published."),
        ),
        "arms": _table(_take(arms, "live recent n total pending since preference weight")),
        "beliefs": _table(_take(arms["belief"], belief)) if core["memory"][0] == _BELIEFS else None,
        "window": store(np.frombuffer(window, _WINDOW_ENTRY)) if window else None,
    }


def _join(ledger: dict[str, Any], tallies: Any, books: Any) -> dict[str, Any]:
    """The windows that format 1 closed stay closed for good."""
    sources = _sources(ledger)
    shift = max((source["shift"] for source in sources.values()), default=0.0)
    watermark: dict[str, Any] = {"reached": ledger["swept"] - shift}
    if sources:
        leader = max(sources.values(), key=lambda source: source["now"])
        latest, arrival = leader["now"] - shift, _arrival(leader)
        watermark |= {
            "partitions": {number: source["now"] - shift for number, source in sources.items()},
            "latest": latest,
            "latest_arrival": arrival,
            "unsettled": [latest, arrival],
        }
    open = ledger["open"] if books["windowed"][0] else ledger["end"]
    bounds = {"first": ledger["first"], "final": open, "open": open, "end": ledger["end"]}
    bounds["observed"] = bounds["awaited"] = open
    return {
        "bounds": _table(
            {key: np.array([n]) for key, n in bounds.items()}, _take(books, "observed_at=ts")
        ),
        "arms": _table(_take(tallies, "reset_at")),
        "watermark": watermark,
    }


def _sources(ledger: dict[str, Any] | None) -> dict[int, dict[str, Any]]:
    """The clocks of the partitions that have had events. A jump that waits is taken as true."""
    clocks = ledger["clocks"]["by_source"] if ledger else {}
    times = {n: c["now"] if math.isfinite(c["now"]) else c["claimed"] for n, c in clocks.items()}
    return {n: clocks[n] | {"now": time} for n, time in times.items() if math.isfinite(time)}


def _arrival(source: dict[str, Any]) -> float:
    """Of the partition's latest event, or 0 if that is not known."""
    return source["now"] - source["lead"] if math.isfinite(source["lead"]) else 0.0


def _take(rows: Any, fields: str, prefix: str = "") -> Columns:
    pairs = (field.partition("=") for field in fields.split())
    return {prefix + new: rows[old or new] for new, _, old in pairs}


def _take_all(rows: Any, prefix: str) -> Columns:
    return {prefix + name: rows[name] for name in rows.dtype.names}


def _table(*parts: Columns) -> Any:
    columns = {name: column for part in parts for name, column in part.items()}
    layout = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    rows = np.zeros(len(next(iter(columns.values()))), layout)
    for name, column in columns.items():
        rows[name] = column
    return store(rows)
