"""Closing clients as the process ends, and renewing them in a forked child."""

import atexit
import os
import threading
from collections.abc import Callable
from multiprocessing import parent_process, util

_renewals: dict[Callable[[], None], Callable[[], None]] = {}  # by each open client's `close`


def watch(close: Callable[[], None], after_fork: Callable[[], None]) -> None:
    _renewals[close] = after_fork
    atexit.register(close)


def forget(close: Callable[[], None]) -> None:
    _renewals.pop(close, None)
    atexit.unregister(close)


def _renew_all() -> None:
    for renew in list(_renewals.values()):
        renew()


def _working_threads() -> list[threading.Thread]:
    own = (threading.current_thread(), threading.main_thread())
    return [t for t in threading.enumerate() if t.is_alive() and not t.daemon and t not in own]


def _close_all() -> None:
    while threads := _working_threads():
        threads[0].join()
    for close in list(_renewals):
        close()


def _end_child() -> None:
    """A child runs its finalizers before it waits for its threads, which may still choose."""
    if _working_threads():
        threading.Thread(target=_close_all, name="driftarm-client-exit").start()
    else:
        _close_all()


def _finalize_child(_: object = None) -> None:
    # A child of multiprocessing leaves by os._exit, which skips atexit but not these finalizers.
    util.Finalize(None, _end_child, exitpriority=0)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_all)
util.register_after_fork(_finalize_child, _finalize_child)  # a new child forgets all finalizers
if parent_process():  # imported only in the child
    _finalize_child()
