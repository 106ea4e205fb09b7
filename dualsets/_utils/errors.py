"""The library's own error and warning, and the one way to warn."""

import inspect
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

T = TypeVar("T")
# A warning's text, or a function that makes it if that takes time.
Message: TypeAlias = str | Callable[[], str]

# A warning passes over these packages' frames, to the line of the user who called them.
_GO_BETWEENS = ("dualsets", "sklearn", "joblib", "contextlib", "functools")
# What takes the warnings while one of many problems is fitted, each with the line that gave it.
_gatherer = ContextVar[Callable[[Hashable, Message, type[Warning]], None] | None]("gatherer", default=None)


def warn(message: Message, category: type[Warning] = UserWarning) -> None:
    """Warn at the caller's line, however deep in the library the cause was found."""
    frame, level = inspect.currentframe(), 1
    if (gather := _gatherer.get()) and frame and (caller := frame.f_back):
        gather((caller.f_code, caller.f_lineno), message, category)
        return
    while frame and frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _GO_BETWEENS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message if isinstance(message, str) else message(), category, stacklevel=level)


@contextmanager
def muted() -> Iterator[None]:
    """Drop our warnings, while a problem is only looked at. It gives them again when it is fitted."""
    token = _gatherer.set(lambda line, message, category: None)
    try:
        yield
    finally:
        _gatherer.reset(token)


def once_per_cause(fit: Callable[[int], T], count: int, concerns: Callable[[Sequence[int]], str]) -> list[T]:
    """`fit(0)`, ..., `fit(count − 1)`, of whose warnings only the first from each line of code is given.

    `concerns` of the numbers that gave such a warning is added to it.
    """
    causes: dict[Hashable, tuple[str, type[Warning], dict[int, None]]] = {}
    results: list[T] = []

    def gather(line: Hashable, message: Message, category: type[Warning]) -> None:
        if line not in causes:
            causes[line] = message if isinstance(message, str) else message(), category, {}
        causes[line][2][len(results)] = None

    token = _gatherer.set(gather)
    try:
        for number in range(count):
            results.append(fit(number))
    finally:
        _gatherer.reset(token)
    for message, category, numbers in causes.values():
        warn(message + concerns([*numbers]), category)
    return results


class UnboundedProblemError(ValueError):
    """The primal has no minimizer: the loss's largest slope cannot balance the reward −2ρ.

    Seen from the other side, an uncertainty set is empty at every level.
    """


class OverlapWarning(UserWarning):
    """The two classes' uncertainty sets meet, so the optimum as stated is w = 0."""


class RowsNotSavedError(ValueError, AttributeError):
    """For what a loaded model cannot give. `hasattr` takes it as a no."""

    @classmethod
    def of(cls, name: str) -> "RowsNotSavedError":
        return cls(
            f"{name} needs the training rows, which a saved model leaves out. Store the Solution "
            "(model.solution_) or the Problem, which keep their rows when pickled on their own, as do a "
            "fitted model's sets_. Or fit the model again."
        )
