"""Compiling inner loops with Numba. Only modules that are themselves imported lazily may import this."""

import os
from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit` without the GIL, cached on disk wherever a cache can be kept."""

    def decorate(function: Callable[..., Any]) -> Any:
        settings = {"nogil": True, "error_model": "numpy"} | options
        try:
            # A module inside an archive is no file, and has no folder for a cache.
            return numba.njit(function, cache=os.path.isfile(function.__code__.co_filename), **settings)
        except RuntimeError:
            # Neither the package's folder nor the user's cache folder is writable.
            return numba.njit(function, **settings)

    return decorate if function is None else decorate(function)
