"""How kernels are compiled, cached and called."""

import ast
import hashlib
import sys
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import config

from .cache import KernelCache

JIT_IS_OFF: bool = config.DISABLE_JIT  # pyright: ignore[reportAttributeAccessIssue]

# Kernels allocate nothing, so they need no reference counting.
_OPTIONS: Any = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# numba warns when one record's fields begin with another's, which is how ours inherit.
warnings.filterwarnings("ignore", r"(?s).*has been considered a subtype of")


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use, and keep the result on disk."""
    return _compile(function)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A kernel on the path of every sample, where a call would cost more than the work."""
    return _compile(function, forceinline=True)


def expanded[F: Callable[..., Any]](function: F) -> F:
    """A kernel that is written into its callers before they compile.

    Each other kernel is optimised together with all that it calls, so a long chain of them is slow
    to compile. Also, only an expanded kernel can return a tuple of records.
    """
    return _compile(function, inline="always")


def threaded[F: Callable[..., Any]](function: F) -> F:
    """A long-running kernel that lets other threads run meanwhile."""
    return _compile(function, nogil=True)


def closure[F: Callable[..., Any]](name: str) -> Callable[[F], F]:
    """An inlined kernel that is made at import time, and cached as part of its callers.

    The linker takes functions of the same name for one, so each closure needs its own `name`.
    """

    def compile(function: F) -> F:
        function.__qualname__ = name
        options: Any = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
        return cast(F, numba.njit(**options)(function))

    return compile


def switch(name: str, cases: Mapping[int, Callable[..., Any]]) -> Callable[..., Any]:
    """A kernel `(key, *arguments)` that calls `cases[key]`. An unknown key gets the last case."""
    (own_key, case), *others = cases.items()
    otherwise = switch(name, dict(others)) if others else None

    def last(key: int, *arguments: Any) -> Any:
        return case(*arguments)

    def either(key: int, *arguments: Any) -> Any:
        return case(*arguments) if key == own_key else otherwise(key, *arguments)  # pyright: ignore

    return closure(f"{name}_from_{own_key}")(either if others else last)


def _compile[F: Callable[..., Any]](function: F, **own: Any) -> F:
    # numba's cache watches only the function's own file. It names its entries after the
    # qualified name, so this makes it miss whenever anything the file imports has changed.
    function.__qualname__ += "_" + fingerprint(function.__module__)
    dispatcher: Any = numba.njit(**_OPTIONS, **own)(function)
    dispatcher._cache = KernelCache(function)  # what `cache=True` would set
    return cast(F, dispatcher)


@cache
def fingerprint(module_name: str) -> str:
    """A hash of the module's source, and of all source that it imports by relative names."""
    module = sys.modules[module_name]
    source = Path(module.__file__ or "").read_bytes()
    digest = hashlib.sha256(source)
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            origin = resolve_name("." * node.level + (node.module or ""), module.__package__)
            for alias in node.names:
                member = f"{origin}.{alias.name}"
                digest.update(fingerprint(member if member in sys.modules else origin).encode())
    return digest.hexdigest()[:12]


class Direct[F: Callable[..., Any]]:
    """`run` calls a kernel without numba's type dispatch, which costs more than a sample does.

    The arrays of the first call fix the types, so every call must pass the same kinds.
    """

    __slots__ = ("_kernel", "run")

    def __init__(self, function: F) -> None:
        self._kernel: Any = function
        self.run = function if JIT_IS_OFF else cast(F, self._first_run)

    def _first_run(self, *arguments: Any) -> Any:
        hints = self._kernel.py_func.__annotations__.values()
        pairs = zip(hints, arguments, strict=False)  # the last hint is that of the result
        examples = (hint() if hint in (float, int, bool) else value for hint, value in pairs)
        self.run = self._kernel.compile(tuple(map(numba.typeof, examples)))
        return self.run(*arguments)
