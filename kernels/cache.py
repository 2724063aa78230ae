"""Where compiled kernels are kept.

numba's own cache refuses a folder that it cannot write to, even to read from it, and raises at
import if it finds no other. An image that runs read-only, or under another uid, has only such
folders. These classes extend private parts of numba, hence its upper bound in pyproject.toml.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core import caching


class _ReadOnlyLocator:
    def ensure_cache_path(self) -> None:
        pass


def _read_only(locator: type) -> type:
    return type(locator.__name__, (_ReadOnlyLocator, locator), {})


class _ReadOnlyImpl(caching.CompileResultCacheImpl):
    # NUMBA_CACHE_DIR if it is set, and else the __pycache__ beside the source.
    _locator_classes = list(map(_read_only, caching.CacheImpl._locator_classes[:2]))  # noqa: RUF012


class _ReadOnlyCache(caching.FunctionCache):
    _impl_class = _ReadOnlyImpl


class KernelCache(caching.NullCache):
    """Loads from wherever the kernel is, and saves it if there is a place for that."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._writable: Any = caching.NullCache()
        with suppress(RuntimeError):  # no folder is writable
            self._writable = caching.FunctionCache(function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):  # another user's files
            if compiled := self._writable.load_overload(sig, target_context):
                return compiled
        with suppress(OSError, RuntimeError):
            return _ReadOnlyCache(self._function).load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next start's time
            self._writable.save_overload(sig, cres)
