"""Reading one event from its JSON. msgspec does it in a third of pydantic's time."""

import re
from datetime import UTC, datetime
from itertools import accumulate
from typing import Annotated, Any

from msgspec import UNSET, DecodeError, Meta, Struct, UnsetType, ValidationError, json

from .. import limits
from .records import Refusal

_Text = Annotated[str, Meta(min_length=1, max_length=limits.ID_LENGTH)]
Name = _Text | int
_SURELY_SHALLOW = 2 * limits.NESTING  # bytes
_LAST_SECOND = 1e11  # the year 5138; a larger number is milliseconds


class Event(Struct, kw_only=True, gc=False):
    experiment: _Text
    ts: float | str | None = None


class Reward(Event, kw_only=True):
    """One reward or a sum, for an `arm`; or the reward for a `choice`."""

    type: str = "reward"
    reward: float | bool
    arm: Name | None = None
    trials: Annotated[float, Meta(ge=1, le=1e12)] = 1.0
    id: Name | None = None
    choice: Name | None = None
    holdout: Any = False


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


class Configure(Event, kw_only=True):
    """Defines an experiment, or changes the keys that it names."""


class Reset(Event, kw_only=True):
    """Forgets what was learnt about one arm, or all. Totals stay."""

    arm: Name | None = None


class Delete(Event, kw_only=True):
    """Removes an experiment."""


class Truth(Event, kw_only=True):
    """Marks a change that is known to be real, in one arm or all."""

    arm: Name | None = None


class PerhapsReward(Reward, kw_only=True):
    """What `decode` reads every event as first. It returns one only if `reward` is set."""

    reward: float | bool | UnsetType = UNSET  # pyright: ignore[reportIncompatibleVariableOverride]


class _Typed(Struct, gc=False):
    type: str = "reward"


TYPES: dict[str, type[Event]] = {
    kind.__name__.lower(): kind
    for kind in (Reward, Choose, Exposure, Configure, Reset, Delete, Truth)
}
TYPE_NAMES: dict[type, str] = {kind: name for name, kind in TYPES.items()} | {
    PerhapsReward: "reward"
}
_DECODERS = {name: json.Decoder(kind).decode for name, kind in TYPES.items()}
_decode_reward = json.Decoder(PerhapsReward).decode
_decode_type = json.Decoder(_Typed).decode


def decode(raw: bytes) -> Event:
    if len(raw) > _SURELY_SHALLOW:
        _check_size(raw)
    try:
        try:
            event = _decode_reward(raw)  # most are, and the others pass as one with no `reward`
            kind = event.type
            if kind == "reward" and event.reward is not UNSET:
                return event
        except ValidationError:
            kind = _decode_type(raw).type
        if kind not in _DECODERS:
            raise Refusal("malformed", f"unknown type {kind!r}; use one of: {', '.join(TYPES)}")
        return _DECODERS[kind](raw)
    except ValidationError as error:
        raise Refusal("malformed", f"invalid event: {error}") from None
    except (DecodeError, UnicodeError) as error:
        raise Refusal("malformed", _why_not_json(raw, error)) from None


def check(raw: bytes) -> Event:
    """All that can be checked without knowing the experiment."""
    event = decode(raw)
    if event.ts is not None:
        seconds(event.ts)
    return event


def keys_to_configure(raw: bytes) -> dict[str, Any]:
    try:
        keys = json.decode(raw)
    except (DecodeError, UnicodeError) as error:
        raise Refusal("malformed", _why_not_json(raw, error)) from None
    return {key: keys[key] for key in keys if key not in ("type", "experiment", "ts")}


def seconds(ts: float | str) -> float:
    """Epoch seconds from RFC 3339, or from epoch seconds or milliseconds."""
    if type(ts) is float and 0 <= ts < _LAST_SECOND:
        return ts
    try:
        value = _parse_time(ts) if isinstance(ts, str) else ts
    except ValueError:
        value = -1.0
    if 0 <= value < _LAST_SECOND:
        return value
    if 0 <= value < _LAST_SECOND * 1000:
        return value / 1000
    raise Refusal("malformed", f"`ts` must be RFC 3339, or epoch seconds or milliseconds: {ts!r}")


def _parse_time(text: str) -> float:
    if "-" not in text:
        return float(text)
    moment = datetime.fromisoformat(text.upper())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def check_name(what: str, name: str) -> str:
    """For the name of a new experiment or arm."""
    if not 0 < len(name) <= limits.NAME_LENGTH:
        raise Refusal("limit", f"{what} names have 1 to {limits.NAME_LENGTH} characters")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", name):
        raise Refusal("malformed", f"{what} name {name!r} holds a control character")
    return name


def _check_size(raw: bytes) -> None:
    if len(raw) > limits.EVENT_BYTES:
        reason = f"the record is too large: {len(raw):,} bytes, limit {limits.EVENT_BYTES:,}"
        raise Refusal("limit", reason)
    # The parser's own limit depends on the call stack, and so would differ between drivers.
    if raw.count(b"[") + raw.count(b"{") > limits.NESTING:
        brackets = re.sub(rb'"(?:[^"\\]|\\.)*+"?|[^][{}"]+', b"", raw, flags=re.DOTALL)
        depths = accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)
        if any(depth > limits.NESTING for depth in depths):
            raise Refusal("limit", f"the JSON is nested more than {limits.NESTING} deep")


def _why_not_json(raw: bytes, error: Exception) -> str:
    if not raw.strip():
        return "the record is empty"
    if found := re.search(rb'"(\w+)"\s*:\s*(-?Infinity|NaN)', raw):
        return f"`{found[1].decode()}` is {found[2].decode()}, which is not a finite JSON number"
    return f"not valid JSON: {error}"
