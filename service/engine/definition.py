"""What an experiment is: the keys of the config file and of a `configure` event."""

import math
import re
from collections import Counter
from functools import lru_cache, partial
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    ValidationError,
    model_validator,
)

from ...detectors import DETECTORS, Detector, make_detector
from ...detectors.spec import one_of, parse_spec
from ...monitoring.config import DELTA, LARGEST_VALUE, MonitorConfig
from ...monitoring.monitor import stream_bytes
from ...policies.catalog import make_config
from ...policies.config import BanditProblem, PolicyConfig
from .. import limits
from ..refusals import Refusal
from .events import check_name

_ZERO_TO_ONE = (0.0, 1.0)
_UNITS = {"ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": limits.HOUR, "d": limits.DAY}
_PART = rf"(\d+(?:\.\d+)?) ?({'|'.join(sorted(_UNITS, reverse=True))}) ?"


def _seconds(duration: Any) -> Any:
    if not isinstance(duration, str):
        return duration
    if not re.fullmatch(f"(?:{_PART})+", text := duration.strip().lower()):
        raise ValueError(f"{duration!r} is not a duration such as '30s', '10m', '1h30m' or '2d'")
    return float(sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, text)))


def _name(what: str, name: Any) -> Any:
    try:
        return check_name(what, str(name)) if type(name) in (str, int) else name
    except Refusal as refusal:
        raise ValueError(refusal.reason) from None


def _lower(word: Any) -> Any:
    return word.strip().lower() if isinstance(word, str) else word


def _shift(shift: Any) -> Any:
    """A relative one is kept as it reads, as in "20%"."""
    if not isinstance(shift, str):
        return shift
    if not (match := re.fullmatch(r"\s*(\d{1,9}(?:\.\d{1,9})?)\s*%\s*", shift)):
        raise ValueError(f"{shift!r} is neither a number nor a share such as '20%'")
    return f"{match[1]}%"


def _at_least_zero(shift: float | str) -> float | str:
    if not isinstance(shift, str) and shift < 0:
        raise ValueError("it must be 0 or more")
    return shift


Range = tuple[float, float]
Spec = Annotated[str, Field(max_length=256)]
Bound = Annotated[StrictFloat, Field(ge=-1e15, le=1e15)]
IN_SECONDS = BeforeValidator(_seconds, json_schema_input_type=str | float)
Window = Annotated[StrictFloat, Field(gt=0, le=limits.REWARD_WINDOW), IN_SECONDS]
Lateness = Annotated[StrictFloat, Field(ge=0, le=limits.ALLOWED_LATENESS), IN_SECONDS]
Shift = Annotated[StrictFloat | str, BeforeValidator(_shift), AfterValidator(_at_least_zero)]

ArmName = Annotated[str, BeforeValidator(partial(_name, "arm"))]
MetricName = Annotated[str, BeforeValidator(partial(_name, "metric"))]
_KEYS = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Metric(BaseModel):
    """A further metric, whose rewards may have any size."""

    model_config = _KEYS

    combine: Annotated[Literal["sum", "max"], BeforeValidator(_lower)] = "sum"
    """How the rewards of one unit, or of one choice with no unit, make its value."""
    better: Annotated[Literal["higher", "lower"], BeforeValidator(_lower)] = "higher"
    """The direction that is good."""
    guardrail: StrictBool = False
    """Whether an arm that is surely worse than the control raises an alert."""


class Definition(BaseModel):
    """One experiment."""

    model_config = _KEYS

    mode: Annotated[Literal["bandit", "monitor"], BeforeValidator(_lower)] = "bandit"
    """A bandit splits traffic and alerts. A monitor only alerts."""
    arms: tuple[ArmName, ...] | None = None
    """The arms' names. A monitor without them starts a stream for any name."""
    reward_window: Window | None = None
    """How long a choice waits for its reward, as '10m' or seconds. Silence counts as 0."""
    allowed_lateness: Lateness = limits.HOUR
    """How long after its window a reward can still arrive and count, as '6h' or seconds."""
    policy: Spec = "auto"
    """As `name:key=value,...`."""
    detector: Spec | None = None
    """As `name:key=value,...`. By default the policy's own, or else `auto`."""
    delta: StrictFloat | None = Field(None, gt=0, lt=1)
    """The chance of any false alarm on one steady stream. By default 0.01, or the policy's own."""
    range: tuple[Bound, Bound] | None = None
    """The lowest and the highest reward. By default [0, 1] for a bandit."""
    min_shift: Shift = 0.0
    """A smaller change raises no alert. It is in the rewards' units, or a share such as '20%'."""
    watch: Annotated[Literal["both", "up", "down"], BeforeValidator(_lower)] = "both"
    """The direction of a change that is worth an alert."""
    floor: StrictFloat = Field(0.0, ge=0, le=1)
    """The least share of traffic for each arm."""
    holdout: StrictFloat = Field(0.0, ge=0, lt=1)
    """The share of traffic kept on an even split, to measure the lift against."""
    seed: StrictInt = Field(0, ge=0, lt=2**63)
    """Another seed gives other draws."""
    split: dict[ArmName, Annotated[StrictFloat, Field(ge=0)]] | None = None
    """Fixed shares of the traffic, in place of the policy's. An arm that is left out gets none."""
    control: ArmName | None = None
    """The arm that the others are compared with. By default a bandit's first."""
    metrics: dict[MetricName, Metric] = Field({}, max_length=limits.METRICS)
    """Further metrics, by name."""
    outcomes: StrictBool = False
    """Whether each closed trial is published."""

    def __hash__(self) -> int:
        return hash(self.algorithm_keys)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        arms = self.arms or ()
        most = limits.BANDIT_ARMS if self.mode == "bandit" else limits.MONITOR_ARMS
        if not arms and (self.mode == "bandit" or self.arms is not None):
            raise ValueError('`arms` needs at least one name, as in arms = ["a", "b"]')
        if len(arms) > most:
            raise ValueError(f"{len(arms):,} `arms` are over a {self.mode}'s limit of {most:,}")
        if twice := [arm for arm, count in Counter(arms).items() if count > 1]:
            raise ValueError(f"`arms` names {twice[0]!r} twice")
        if self.floor * len(arms) > 1 + 1e-9:
            raise ValueError(f"a `floor` of {self.floor} for {len(arms)} arms adds up to over 1")
        low, high = self.range or _ZERO_TO_ONE
        if not high - low > 1e-15:
            raise ValueError("`range` must be [lowest, highest]")
        if self.reward_window and not low <= 0 <= high:
            raise ValueError("with a `reward_window` silence counts as 0, so `range` must hold 0")
        least, most = self.algorithms.accepted
        if not isinstance(self.min_shift, str) and self.min_shift >= most - least:
            shift = f"a `min_shift` of {self.min_shift:g} cannot occur in [{least:g}, {most:g}]"
            raise ValueError(
                f"{shift}; 0.005 is half a percentage point, and '20%' is a share of the mean"
            )
        return self

    @model_validator(mode="after")
    def _check_test(self) -> Self:
        arms = self.arms or ()
        if self.mode == "monitor" and self.split is not None:
            raise ValueError("a monitor makes no choices, so it has no `split`")
        if (self.control or self.metrics) and not 0 < len(arms) <= limits.BANDIT_ARMS:
            raise ValueError(f"`control` and `metrics` need 1 to {limits.BANDIT_ARMS:,} `arms`")
        for key, names in (("control", filter(None, [self.control])), ("split", self.split or ())):
            if unknown := sorted(set(names).difference(arms)):
                raise ValueError(f"`{key}` names {unknown[0]!r}, which is not among the `arms`")
        if self.split is not None and abs((total := sum(self.split.values())) - 1) > 0.0101:
            raise ValueError(f"the shares of `split` add up to {total:g}, not to 1; 0.1 is 10%")
        if "reward" in self.metrics:
            raise ValueError("'reward' is the main metric; give a further one another name")
        return self

    @property
    def control_arm(self) -> str | None:
        """None if the arms are not compared."""
        is_compared = self.mode == "bandit" or self.metrics
        return self.control or (self.arms[0] if self.arms and is_compared else None)

    @property
    def fixed_shares(self) -> dict[str, float] | None:
        """Of the arms that get traffic. None if they may move."""
        policy, shares = self.algorithms.policy, self.split
        if shares is None and policy and policy.is_uniform:
            shares = dict.fromkeys(self.arms or (), 1.0)
        total = math.fsum((shares or {}).values())
        return shares and {arm: share / total for arm, share in shares.items() if share}

    @property
    def has_lift(self) -> bool:
        """Whether there is a holdout whose even split differs from the rest of the traffic."""
        if not self.holdout:
            return False
        arms, shares = len(self.arms or ()), self.fixed_shares
        if shares:
            is_even = len(set(shares.values())) == 1
        else:
            is_even = self.mode == "bandit" and (arms == 1 or self.floor * arms > 1 - 1e-9)
        return not is_even

    @property
    def welcomes_rises(self) -> bool:
        """A bandit seeks rewards. Of a monitor's values, nothing says which way is bad."""
        return self.mode == "bandit" and self.watch != "up"

    @property
    def guardrails(self) -> list[str]:
        return [name for name, metric in self.metrics.items() if metric.guardrail]

    @property
    def algorithms(self) -> Algorithms:
        return _algorithms(*self.algorithm_keys)

    @property
    def algorithm_keys(self) -> tuple[Any, ...]:
        """All that `algorithms` depends on."""
        detecting = (self.detector, self.delta, self.min_shift, self.watch, self.range)
        return self.mode, len(self.arms or "1"), self.policy, *detecting

    def changed(self, keys: dict[str, Any]) -> Definition:
        return define(self.model_dump() | keys)


class Algorithms(NamedTuple):
    """What a definition comes to. Experiments that are defined alike share one."""

    policy: PolicyConfig | None  # a monitor has none
    monitor: MonitorConfig
    accepted: Range  # the lowest and the highest reward
    scale: Range  # the rewards that the policy sees as 0 and 1
    monitor_scale: Range  # the same, unless the detector needs rewards as they are

    @property
    def ranges(self) -> tuple[Range, Range, Range]:
        return self.accepted, self.scale, self.monitor_scale

    @property
    def delta(self) -> float | None:
        detector = self.monitor.detector
        return detector.settings.get("delta") if detector else self.monitor.delta


@lru_cache(maxsize=256)
def _algorithms(
    mode: str,
    arms: int,
    policy_spec: str,
    detector_spec: str | None,
    delta: float | None,
    min_shift: float | str,
    watch: str,
    bounds: Range | None,
) -> Algorithms:
    policy = make_config(policy_spec, BanditProblem(arms))  # a monitor's is checked, too
    policy = policy if mode == "bandit" else None
    detector = _detector(detector_spec, policy and policy.detector, delta)
    scale = bounds or _ZERO_TO_ONE
    widest = (detector.low, detector.high) if detector else (-LARGEST_VALUE, LARGEST_VALUE)
    accepted = bounds or (_ZERO_TO_ONE if policy else widest)
    monitor_scale = _ZERO_TO_ONE if detector and not detector.algorithm.family.rescalable else scale
    if detector and monitor_scale != scale and accepted[0] < detector.low:
        raise ValueError(f"with {detector.name}, `range` must start at {detector.low:g} or above")
    shifts = _shifts(min_shift, *monitor_scale)
    if detector and min_shift:
        detector = detector.adjusted(**shifts)
    restarts_all = bool(policy and policy.restarts_all)
    monitor = MonitorConfig(detector, restarts_all, watch, bool(policy), delta or DELTA, **shifts)
    return Algorithms(policy, monitor, accepted, scale, monitor_scale)


def _shifts(min_shift: float | str, low: float, high: float) -> dict[str, float]:
    """The settings for a monitor that sees `low` as 0 and `high` as 1."""
    if isinstance(min_shift, str):
        return {"relative_shift": float(min_shift[:-1]) / 100, "zero": low / (low - high)}
    return {"min_shift": min_shift / (high - low)}


def _detector(spec: str | None, own: Detector | None, delta: float | None) -> Detector | None:
    """The one that `spec` names, or else the policy's own. None stands for `auto`."""
    name, options = parse_spec(spec) if spec else (None, {})
    if name and one_of("detector", name, {"auto": None, **DETECTORS}) == "auto":
        if options:
            raise ValueError("the detector 'auto' has no options; set `delta` or `min_shift`")
        return None
    detector = make_detector(spec) if spec else own
    if delta is None or not detector:
        return detector
    if "delta" not in detector.settings:
        raise ValueError(f"`delta` does not apply to {type(detector).__name__}")
    if options.get("delta", delta) != delta:
        raise ValueError(f"`delta` is {delta}, but the detector is {spec!r}")
    return detector.adjusted(delta=delta)


def check_size(definition: Definition, streams: int) -> None:
    """Not a rule of `Definition` itself, since a stored experiment must open whatever its size."""
    detector = definition.algorithms.monitor.detector
    if detector and streams * (each := stream_bytes(detector)) > limits.DETECTOR_BYTES:
        needed = f"{streams:,} arms of {each:,} bytes each"
        raise Refusal("limit", f"{needed} are over the detectors' {limits.DETECTOR_BYTES:,} bytes")


def define(keys: dict[str, Any]) -> Definition:
    """A key set to null goes back to its default."""
    known = Definition.model_fields
    try:
        return Definition.model_validate(
            {k: v for k, v in keys.items() if v is not None or k not in known}
        )
    except ValidationError as error:
        raise Refusal("bad_definition", explain(error, Definition)) from None


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    def one(detail: Any) -> str:
        key = ".".join(map(str, detail["loc"]))
        if detail["type"] == "extra_forbidden":
            keys = (Metric if detail["loc"][0] == "metrics" and "." in key else model).model_fields
            return f"unknown key {key!r}; the keys are: {', '.join(keys)}"
        message = detail["msg"].removeprefix("Value error, ").replace("tuple", "list")
        return f"`{key}`: {message}" if key else message

    return "; ".join(map(one, error.errors()[:3]))
