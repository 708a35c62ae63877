"""`kernel`: compiles a function with numba, free of the GIL, and keeps the result on disk."""

# mypy: allow-untyped-calls
from __future__ import annotations

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import caching
from numba.core.runtime import nrt

from emdex.emd.compiling import announce

F = TypeVar("F", bound=Callable[..., Any])

# Parsing the sources would slow every start. Only imports at the top of a module reach a kernel.
_IMPORT = re.compile(r"\n(?:from|import) (emdex[\w.]*)(?: import (\([^)]*|.*))?")


@cache
def _read(module: str) -> tuple[bytes, frozenset[str]]:
    """A hash of a module's source, and the emdex modules that it imports."""
    source = Path(vars(sys.modules[module])["__file__"]).read_bytes()
    named = set()
    for origin, names in _IMPORT.findall("\n" + source.decode()):
        named |= {origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))}
    return hashlib.sha256(source).digest(), frozenset(filter(sys.modules.get, named))


@cache
def _fingerprint(module: str) -> bytes:
    """A hash of every source that could have given a module's kernels a callee or a constant."""
    modules = [module]
    for each in modules:
        modules += sorted(_read(each)[1].difference(modules))
    return hashlib.sha256(b"".join(_read(each)[0] for each in modules)).digest()


class _ReadOnlyLocator(caching.InTreeCacheLocator):
    """With nowhere to write, what was compiled at install time can still be read."""

    def ensure_cache_path(self) -> None:
        pass


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = [*caching.CacheImpl._locator_classes, _ReadOnlyLocator]


class _Cache(caching.FunctionCache):
    """numba's own cache would keep a kernel after a callee or constant changed in another file."""

    _impl_class = _Storage

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _fingerprint(function.__module__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Finished code needs only numba's runtime. numba would first load all of its compiler."""
        nrt.rtsys.initialize(target_context)
        with suppress(OSError):
            if (loaded := self._load_overload(sig, target_context)) is not None:
                return loaded
        announce()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full or read-only disk only costs the next start its time
            super().save_overload(sig, data)


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Use it bare, or with options of `numba.njit`."""
    options["no_cfunc_wrapper"] = True

    def compiled(function: F) -> F:
        dispatcher = numba.njit(nogil=True, **options)(function)
        dispatcher._cache = _Cache(function)
        return cast(F, dispatcher)

    return compiled if function is None else compiled(function)


_INTERNAL: dict[str, Any] = {
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
}


def step(function: F) -> F:
    """A kernel that only kernels call. It allocates nothing, so it counts no references."""
    return cast(F, numba.njit(forceinline=True, **_INTERNAL)(function))


def inlined(function: F) -> F:
    """A step with large callees, which numba would otherwise optimise again at each level."""
    return cast(F, numba.njit(inline="always", **_INTERNAL)(function))
