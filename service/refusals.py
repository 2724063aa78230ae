"""Why an event is not taken."""

from typing import Literal

RAW_BYTES = 1024  # of an event, that its reject shows

Source = dict[str, int | str]  # where the event came from
Cause = Literal[
    "malformed",
    "limit",
    "unknown_experiment",
    "unknown_arm",
    "unknown_metric",
    "out_of_range",
    "wrong_form",
    "bad_definition",
    "late",
    "unmatched",
    "clicks_only",
    "lost",
    "failed",
]


class Refusal(Exception):
    """An event is not taken. It becomes a reject."""

    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause: Cause = cause
        self.reason = reason
