"""How kernels are compiled and called, and how their state gets named fields."""

import ast
import hashlib
import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar, cast, get_type_hints

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R", covariant=True)

_STORED_AS = {float: "<f8", int: "<i8", bool: "?"}


class Record:
    """A row of kernel state. Subclasses only annotate fields; `table` makes the rows."""

    dtype: ClassVar[np.dtype]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        fields = [(name, _stored_as(hint)) for name, hint in hints.items() if name != "dtype"]
        # np.record gives attribute access when the JIT is off.
        cls.dtype = np.dtype((np.record, np.dtype(fields, align=True)))

    @classmethod
    def fields_before(cls, field: str) -> tuple[str, ...]:
        names = cls.dtype.names or ()
        return names[: names.index(field)]


def _stored_as(hint: Any) -> Any:
    if hasattr(hint, "__metadata__"):  # Annotated[int, "<u4"]
        return hint.__metadata__[0]
    return _STORED_AS.get(hint) or hint.dtype


class Table(Protocol[R]):
    """A numpy array of records, as kernels see it."""

    def __getitem__(self, index: int, /) -> R: ...
    def __iter__(self) -> Iterator[R]: ...
    def __len__(self) -> int: ...


def table(record: type[Record], *shape: int) -> Any:
    """Zeroed rows."""
    return np.zeros(shape, record.dtype)


def table_from(record: type[Record], data: bytes) -> Any:
    """The rows that `tobytes` saved."""
    rows = table(record, len(data) // record.dtype.itemsize)
    rows.view(np.uint8)[:] = np.frombuffer(data, np.uint8)
    return rows


def kernel(function: F) -> F:
    """Compile on first use. Kernels allocate nothing, so they need no reference counting."""
    return _compile(function)


def inlined(function: F) -> F:
    """A kernel on the path of every sample, where a call would cost more than the work."""
    return _compile(function, forceinline=True)


def threaded(function: F) -> F:
    """A long-running kernel that lets other threads run meanwhile."""
    return _compile(function, nogil=True)


def _compile(function: F, **own: Any) -> F:
    # numba's cache watches only the function's own file. It names its entries after the
    # qualified name, so this makes it miss whenever anything the file imports has changed.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    options: Any = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(cache=True, **options, **own)(function))


@cache
def _fingerprint(module_name: str) -> str:
    module = sys.modules[module_name]
    source = Path(module.__file__ or "").read_bytes()
    digest = hashlib.sha256(source)
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            origin = resolve_name("." * node.level + (node.module or ""), module.__package__)
            members = [f"{origin}.{alias.name}" for alias in node.names]
            for name in [name for name in members if name in sys.modules] or [origin]:
                digest.update(_fingerprint(name).encode())
    return digest.hexdigest()[:12]


class Direct(Generic[F]):
    """`run` calls a kernel without numba's type dispatch, which costs more than a sample does.

    The arrays of the first call fix the types, so every call must pass the same kinds.
    """

    __slots__ = ("_kernel", "run")

    def __init__(self, function: F) -> None:
        self._kernel: Any = function
        self.run = cast(F, self._first_run) if hasattr(function, "compile") else function

    def _first_run(self, *arguments: Any) -> Any:
        hints = self._kernel.py_func.__annotations__.values()
        examples = (hint() if hint in _STORED_AS else x for hint, x in zip(hints, arguments))  # noqa: B905
        self.run = self._kernel.compile(tuple(map(numba.typeof, examples)))
        return self.run(*arguments)
