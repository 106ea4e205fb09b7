"""Compiling inner loops with Numba. Only modules that are themselves imported lazily may import this.

A loop must also run as plain Python, under NUMBA_DISABLE_JIT=1. So it calls only other `compiled` functions
and NumPy, and none of Numba's intrinsics or overloads.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, wraps
from hashlib import sha256
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import is_jitted

from dualsets._utils.threads import interruptibly


def compiled(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit` without the GIL, cached on disk wherever a cache can be kept."""
    if function is None:
        return partial(compiled, **options)
    if numba.config.DISABLE_JIT:
        return _interpreted(function)
    options = {"nogil": True, "error_model": "numpy"} | options
    loop = numba.njit(function, **options)
    # LLVM calls back into Python, where a KeyboardInterrupt would be printed and dropped.
    loop._compile_for_args = partial(interruptibly, loop._compile_for_args)
    # A module inside an archive is no file, and Numba raises if it has no folder to write to.
    if os.path.isfile(function.__code__.co_filename):
        with suppress(RuntimeError):
            loop._cache = _Cache(function, options)
    return loop


def subroutine(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`compiled`, for a function that only compiled code calls. It becomes machine code only in its caller.

    Numba would optimize it again at each level of calls, and compile it again for each constant argument.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        loop = compiled(function, no_cpython_wrapper=True, pipeline_class=_Deferring, **options)
        if is_jitted(loop):
            resolve, loop._cache = loop.get_call_template, NullCache()
            loop.get_call_template = lambda types, named: resolve([*map(numba.types.unliteral, types)], named)
        return loop

    return decorate


class _Deferring(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Unoptimized(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Unoptimized(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Keep a copy for callers to link, and leave nothing to generate code for."""
        self._finalized = True
        self._get_module_for_linking()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


def _interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    """As in compiled code, arithmetic does not warn and a record's fields are its attributes."""

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*map(_with_attributes, arguments), **named)

    return call


def _with_attributes(value: Any) -> Any:
    return value.view(np.recarray) if isinstance(value, np.ndarray) and value.dtype.names else value


class _Cache(FunctionCache):
    """Numba's own watches one file, and lets a damaged entry or a full disk end the caller's work."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function)
        self._options = repr({name: sorted(v) if isinstance(v, set) else v for name, v in options.items()})
        self._module = sys.modules[function.__module__]
        # Read now, since the file may be replaced while this process runs.
        _DIGESTS[self._module] = sha256(Path(function.__code__.co_filename).read_bytes()).digest()

    def _index_key(self, *arguments: Any) -> tuple[Any, ...]:
        ingredients = b"".join(_ingredients(self._module, set()))
        return *super()._index_key(*arguments), self._options, sha256(ingredients).hexdigest()

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:
            self._forget()
            return None

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except Exception:
            # The index is written first, and may now point at an older version's code.
            self._forget()

    def _forget(self) -> None:
        with suppress(OSError):
            os.remove(self._cache_file._index_path)


# Of the source of each module that has compiled code.
_DIGESTS: dict[ModuleType, bytes] = {}


def _ingredients(module: ModuleType, seen: set[ModuleType]) -> Iterator[bytes]:
    """What a module's loops are made from: its source and constants, and those of the loops it imports."""
    package = module.__name__.partition(".")[0]
    seen.add(module)
    yield _DIGESTS.get(module, b"")
    for name, value in sorted(vars(module).items()):
        home = sys.modules[value.__module__] if is_jitted(value) else value
        if isinstance(home, ModuleType):
            if home.__name__.partition(".")[0] == package and home not in seen:
                yield from _ingredients(home, seen)
        elif isinstance(value, Number | tuple | np.ndarray | np.dtype):
            yield pickle.dumps((name, value))
        elif isinstance(value, type) and issubclass(value, tuple):
            yield repr(getattr(value, "_fields", ())).encode()


@compiled(inline="always")
def bits_of(number: float) -> int:
    """A float's bits. Those of non-negative floats are in the same order as the floats."""
    return np.float64(number).view(np.int64)  # type: ignore[return-value]


@compiled(inline="always")
def float_of(bits: int) -> float:
    """The inverse of `bits_of`."""
    return np.int64(bits).view(np.float64)
