"""What a pull tells its user."""

import time
from collections.abc import Callable

_REPEAT_SECONDS = 3600.0


class Console:
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self._warned_at: dict[str, float] = {}

    def warn(self, message: str, topic: str = "") -> None:
        """At most once an hour for each topic, since most causes recur at every step."""
        now, topic = time.monotonic(), topic or message
        recent = {key: at for key, at in self._warned_at.items() if now - at < _REPEAT_SECONDS}
        if topic not in recent:
            self._warned_at = recent | {topic: now}
            self.say(f"Warning: {message}")


def moment(ts: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(ts))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
