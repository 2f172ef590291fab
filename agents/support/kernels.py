"""The decorators that compile Numba kernels, and keep them for later runs."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable

_OWN_IMPORT = re.compile(rb"^from (embryosim\.[\w.]+) import", re.MULTILINE)


@cache
def _sources(module: str) -> frozenset[bytes]:
    """Return the digests of a module's source and of all ours that it imports, however deep."""
    namespace, package, *names = module.split(".")
    path = files(f"{namespace}.{package}").joinpath("/".join(names) + ".py")
    source = path.read_bytes() if path.is_file() else b""
    imported = (_sources(name.decode()) for name in _OWN_IMPORT.findall(source))
    return frozenset({hashlib.sha256(source).digest()}).union(*imported)


class _KernelCache(FunctionCache):
    """Numba's own cache watches only the kernel's file, though its helpers are compiled into it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = sorted(_sources(function.__module__))
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, *overload: Any) -> None:
        with suppress(OSError):  # a full disk only costs the next run its compiling
            super().save_overload(*overload)


_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": True}


def _compiler(**options: Any) -> Any:
    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(nogil=True, **_OPTIONS, **options)(function)
        with suppress(RuntimeError):  # no folder is writable, so each run compiles
            dispatcher._cache = _KernelCache(function)
        return dispatcher

    return compiled


kernel = _compiler()
"""Rounds alike in a vector lane and in a loop's remainder, as a renderer needs."""
fast = _compiler(fastmath=True)
"""Free to reorder sums, so a result may depend on its place in a loop."""
subroutine: Any = register_jitable(**_OPTIONS)
"""For a function that only kernels call. It compiles faster, as Python needs no way into it."""
inlined: Any = register_jitable(forceinline=True, **_OPTIONS | {"_nrt": False})
"""A subroutine that is small or has one caller. It makes no arrays, so counts no references."""
fast_inlined: Any = register_jitable(fastmath=True, forceinline=True, **_OPTIONS)
