"""Waiting for a server that is away."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ..errors import Unavailable, UserError
from .console import Console

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0
_REMINDER_SECONDS = 300.0


@dataclass
class Retrier:
    console: Console
    patience: float  # seconds of failures, after which it gives up

    async def __call__[T](self, attempt: Callable[[], Awaitable[T]]) -> T:
        pause, failed_at, reminder = _FIRST_PAUSE, None, 0.0
        while True:
            try:
                result = await attempt()
            except Unavailable as error:
                failed_at = failed_at or time.monotonic()
                if (waited := time.monotonic() - failed_at) >= self.patience:
                    raise UserError(str(error)) from None
                if waited >= reminder:
                    self.console.say(f"Trying again, since {error}")
                    reminder += _REMINDER_SECONDS
                await asyncio.sleep(min(pause, self.patience - waited))
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                if failed_at:
                    self.console.say(f"Going on after {time.monotonic() - failed_at:,.0f} s")
                return result
