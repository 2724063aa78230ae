"""Reading `name:key=value,...`, and checking the numbers that users pass."""

import inspect
import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

MIN_TRIALS, MAX_TRIALS = 1e-6, 10**12  # the service takes fractions, and also 0


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """
    >>> parse_spec("bglr:delta=0.05, threshold=proved")
    ('bglr', {'delta': 0.05, 'threshold': 'proved'})
    """
    if not isinstance(spec, str):
        raise TypeError(f"expected a name such as 'name:key=value', not {spec!r}")
    name, _, rest = spec.lower().partition(":")
    options: dict[str, Any] = {}
    for item in filter(str.strip, rest.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals or key in options:
            raise ValueError(f"{item.strip()!r} in {spec!r}: write each option once, as key=value")
        try:
            options[key] = float(value)
        except ValueError:
            options[key] = value
    return name.strip(), options


def build[T](
    what: str, makers: Mapping[str, Callable[..., T]], spec: str, options: Mapping[str, Any]
) -> T:
    """Call the maker that `spec` names, with the options in it and beside it."""
    name, written = parse_spec(spec)
    maker = makers[one_of(what, name, makers)]
    accepted = inspect.signature(maker).parameters
    given = {**written, **options}
    for key in given:
        if key not in accepted:
            takes = ", ".join(accepted) or "none"
            raise ValueError(f"{what} {name!r} has no option {key!r}; it takes: {takes}")
    return maker(**given)


def one_of(name: str, value: Any, allowed: Mapping[str, Any]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"unknown {name} {value!r}; choose from: {', '.join(allowed)}")
    return value


def number(name: str, value: Any, low: float, high: float = math.inf, ends: str = "[]") -> float:
    """`value` as a finite float from `low` to `high`; a round bracket leaves that end out."""
    if isinstance(value, Real):
        x = float(value)
        above = x >= low if ends[0] == "[" else x > low
        below = x <= high if ends[1] == "]" else x < high
        if above and below and math.isfinite(x):
            return x
    raise ValueError(
        f"{name} must be a finite number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r}"
    )


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if not isinstance(value, Real) or not low <= value <= high or value % 1:  # pyright: ignore
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)  # pyright: ignore[reportArgumentType]


def check_sum(name: str, total: Any, trials: Any, low: float, high: float) -> tuple[float, float]:
    """The sum of `trials` values, each from `low` to `high`, and `trials`, as floats."""
    count = whole_number("trials", trials, 1, MAX_TRIALS)
    if count > 1:
        name = f"{name} (the sum over {count} trials)"
    if hasattr(total, "item"):  # numpy's bool is no Real
        total = total.item()
    return number(name, total, low * count, high * count), float(count)
