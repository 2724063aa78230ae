"""Reading one event from its JSON. msgspec does it in a third of pydantic's time."""

import math
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import UNSET, DecodeError, Meta, Struct, UnsetType, ValidationError, field, json

from ...detectors.spec import MAX_TRIALS
from .. import limits
from ..refusals import Refusal
from .nesting import depths

_Text = Annotated[str, Meta(min_length=1, max_length=limits.ID_LENGTH)]
Name = _Text | int
NAME_TYPES = (str, int)
_SURELY_SHALLOW = 2 * limits.NESTING  # bytes
_LAST_SECOND = 1e11  # the year 5138; a larger number is milliseconds


class Event(Struct, kw_only=True, gc=False):
    experiment: _Text
    ts: float | str | None = None


class Reward(Event, kw_only=True):
    """One reward or a sum, for an `arm`; or the reward for a `choice` or a `unit`."""

    type: str = "reward"
    reward: float | bool
    arm: Name | None = None
    trials: Annotated[float, Meta(ge=0, le=MAX_TRIALS)] = 1.0
    id: Name | None = None
    choice: Name | None = None
    unit: Any = None  # one that is no name is ignored, as any extra field is
    metric: Any = None
    holdout: Any = False


class Sample(Reward, kw_only=True):
    """A row of an arm's time series. It counts only if it is later than the arm's last one."""

    backfill: bool = False


class Choose(Event, kw_only=True):
    """A request for an arm."""

    id: Name
    unit: Name | None = None
    eligible: list[Name] | None = None


class Exposure(Event, kw_only=True):
    """An arm that was chosen elsewhere."""

    id: Name
    arm: Name
    propensity: Annotated[float, Meta(gt=0, le=1)] | None = None
    version: Annotated[int, Meta(ge=0, lt=2**32)] | None = None
    unit: Name | None = None
    holdout: bool | None = None
    restricted: Any = False


class Operation(Event, kw_only=True):
    """An event that changes an experiment, and is kept in its history."""

    by: Any = None
    note: Any = None
    request: Any = field(default=None, name="_request")  # a worker's token, for the receipt


class Configure(Operation, kw_only=True):
    """Defines an experiment, or changes the keys that it names."""

    file: str | None = field(default=None, name="_file")  # that `driftarm apply` has read it from


class Pause(Operation, kw_only=True):
    """Stops serving an arm, until a `resume`."""

    arm: Name


class Resume(Operation, kw_only=True):
    """Serves a paused arm again."""

    arm: Name


class Reset(Operation, kw_only=True):
    """Forgets what was learnt about one arm, or all. Totals stay."""

    arm: Name | None = None


class Delete(Operation, kw_only=True):
    """Removes an experiment."""


class Truth(Event, kw_only=True):
    """Marks a change that is known to be real, in one arm or all."""

    arm: Name | None = None


class PerhapsReward(Reward, kw_only=True):
    """What `decode_all` reads every event as first. It yields one only if `reward` is set."""

    reward: float | bool | UnsetType = UNSET  # pyright: ignore[reportIncompatibleVariableOverride]


class Unreadable(Struct):
    """Stands in the place of an event that is refused whatever its experiment."""

    refusal: Refusal
    experiment: str = ""
    ts: None = None


class _Heading(Struct, gc=False):
    type: str = "reward"


TYPES: dict[str, type[Event]] = {
    kind.__name__.lower(): kind
    for kind in (Reward, Sample, Choose, Exposure, Configure, Pause, Resume, Reset, Delete, Truth)
}
TYPE_NAMES = {kind: name for name, kind in TYPES.items()} | {PerhapsReward: "reward"}
_DECODERS = {name: json.Decoder(kind).decode for name, kind in TYPES.items()}
_decode_reward = json.Decoder(PerhapsReward).decode
_decode_heading = json.Decoder(_Heading).decode


def decode_all(values: Iterable[bytes]) -> Iterator[Event | Unreadable]:
    """Makes every check that needs no experiment. Each `ts` that is given becomes seconds."""
    for raw in values:
        try:
            if len(raw) > _SURELY_SHALLOW:
                _check_size(raw)
            try:
                event = _decode_reward(raw)  # most are; the others pass as one with no `reward`
            except ValidationError:
                event = _decode_as(_decode_heading(raw).type, raw)
            else:
                if event.type != "reward" or event.reward is UNSET:
                    event = _decode_as(event.type, raw)
            ts = event.ts
            if ts is not None and not (type(ts) is float and ts >= 0.0 and ts < _LAST_SECOND):
                event.ts = seconds(ts)
        except ValidationError as error:
            event = Unreadable(Refusal("malformed", f"invalid event: {error}"))
        except (DecodeError, UnicodeError) as error:
            event = Unreadable(Refusal("malformed", _why_not_json(raw, error)))
        except Refusal as refusal:
            event = Unreadable(refusal)
        yield event


def _decode_as(kind: str, raw: bytes) -> Event:
    if kind not in _DECODERS:
        raise Refusal("malformed", f"unknown type {kind!r}; use one of: {', '.join(TYPES)}")
    return _DECODERS[kind](raw)


def keys_to_configure(raw: bytes) -> dict[str, Any]:
    try:
        keys = json.decode(raw)
    except (DecodeError, UnicodeError) as error:
        raise Refusal("malformed", _why_not_json(raw, error)) from None
    return {
        key: keys[key] for key in keys if key not in ("type", *Configure.__struct_encode_fields__)
    }


def signature(event: Operation) -> tuple[str | None, str | None]:
    """Its `by` and its `note`, as text."""
    by, note = (
        each if each is None or isinstance(each, str) else json.encode(each).decode()
        for each in (event.by, event.note)
    )
    if max(len(by or ""), len(note or "")) > limits.NOTE_LENGTH:
        raise Refusal("limit", f"`by` and `note` have up to {limits.NOTE_LENGTH:,} characters")
    return by, note


def seconds(ts: float | str) -> float:
    """Epoch seconds from RFC 3339, or from epoch seconds or milliseconds."""
    try:
        if isinstance(ts, str) and "-" in ts[1:]:
            moment = datetime.fromisoformat(ts.upper())
            value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        elif (value := float(ts)) >= _LAST_SECOND:
            value /= 1000.0
    except ValueError:
        value = math.nan
    if value >= 0.0 and value < _LAST_SECOND:
        return value
    forms = "RFC 3339, or epoch seconds or milliseconds, in the years 1970 to 5000"
    raise Refusal("malformed", f"`ts` must be {forms}: {ts!r}")


def check_name(what: str, name: str) -> str:
    """For the name of a new experiment or arm."""
    if not 0 < len(name) <= limits.NAME_LENGTH:
        raise Refusal("limit", f"{what} names have 1 to {limits.NAME_LENGTH} characters")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", name):
        raise Refusal("malformed", f"{what} name {name!r} holds a control character")
    if what == "experiment" and name in (".", ".."):
        raise Refusal("malformed", f"an experiment cannot be named {name!r}: no URL could reach it")
    return name


def _check_size(raw: bytes) -> None:
    if len(raw) > limits.EVENT_BYTES:
        reason = f"the record is too large: {len(raw):,} bytes, limit {limits.EVENT_BYTES:,}"
        raise Refusal("limit", reason)
    # The parser's own limit depends on the call stack, and so would differ between drivers.
    brackets = raw.count(b"[") + raw.count(b"{")
    if brackets > limits.NESTING and any(depth > limits.NESTING for _, depth in depths(raw)):
        raise Refusal("limit", f"the JSON is nested more than {limits.NESTING} deep")


def _why_not_json(raw: bytes, error: Exception) -> str:
    if not raw.strip():
        return "the record is empty"
    if found := re.search(rb'"(\w+)"\s*:\s*(-?Infinity|NaN)', raw):
        return f"`{found[1].decode()}` is {found[2].decode()}, which is not a finite JSON number"
    hint = "; send one event a line (with curl, use --data-binary)" * (
        "trailing characters" in str(error)
    )
    return f"not valid JSON: {error}{hint}"
