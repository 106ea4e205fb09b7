"""Results that fits on the same rows share. Only a search or a path opens a `Memory`."""

from collections.abc import Callable, Hashable
from contextvars import ContextVar, Token
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

# The way to go along a parameter, so that the most regularized fit, which is the easiest, comes first.
RISING, FALLING = 1, -1
_BY_VALUE = (str, int, float, np.number)


class Memory:
    """Exact results, such as a kernel matrix, each with the inputs that it came from. `with` opens it."""

    def __init__(self, *, many_kernels: bool = False) -> None:
        self.many_kernels = many_kernels
        self.results: dict[str, tuple[list[Hashable], object, Any]] = {}
        self._tokens: list[Token] = []

    def __enter__(self) -> None:
        self._tokens.append(_open.set(self))

    def __exit__(self, *error: object) -> None:
        _open.reset(self._tokens.pop())


_open: ContextVar[Memory | None] = ContextVar("memory", default=None)


def remembering() -> bool:
    """Whether more fits on the same rows are likely to follow."""
    return _open.get() is not None


def trying_kernels() -> bool:
    """Whether those may have other kernels."""
    return (memory := _open.get()) is not None and memory.many_kernels


def sameness(value: object) -> Hashable:
    """Equal for equal numbers or strings of one type, and otherwise only for one object while it lives."""
    kind: type = type(value)
    return (kind, value) if isinstance(value, _BY_VALUE) else id(value)


def reused(name: str, make: Callable[[], T], *inputs: object) -> T:
    """`make()`, which depends on the `inputs` alone. An open memory keeps the last result of each name."""
    if (memory := _open.get()) is None:
        return make()
    key = [*map(sameness, inputs)]
    if name not in memory.results or memory.results[name][0] != key:
        # The old result goes first, since it may be large.
        memory.results.pop(name, None)
        memory.results[name] = key, inputs, make()
    return memory.results[name][2]
