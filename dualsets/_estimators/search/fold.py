"""One split of the rows: the earlier steps are fitted once, and then the last step along each path."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from copy import copy, deepcopy
from dataclasses import dataclass, field
from numbers import Number
from time import perf_counter
from traceback import format_exc
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags, indexable

from dualsets._estimators.search.metrics import Metric
from dualsets._estimators.search.plan import Params, Path
from dualsets._estimators.search.steps import Arguments, Catcher, ending_in, last_step
from dualsets._estimators.search.subgroups import for_last_step, for_pipeline
from dualsets._solvers.warm_start import WarmStarts
from dualsets._utils.errors import warn
from dualsets._utils.reuse import Memory
from dualsets._utils.scoring import NotAScore
from dualsets._utils.types import Index

# Scores by name. A lone one has the name None.
Scores: TypeAlias = dict[str | None, float]


@dataclass
class Outcome:
    """One candidate on one split. It has `scores` for "test" and perhaps "train", or else an `error`."""

    number: int
    fit_time: float = 0.0
    score_time: float = 0.0
    scores: dict[str, Scores] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class Task:
    """A stage of paths on one split. `train` has the rows to fit, and `parts` those to score."""

    given: Arguments
    metrics: list[Metric]
    error_score: float | str
    paths: list[Path]
    train: Index
    parts: dict[str, Index]


class Fold:
    """The work on a task. Whatever may be a user's code runs within `turn`, unless it is the last step's."""

    def __init__(self, task: Task, turn: AbstractContextManager[object] | None = None) -> None:
        self._task, self._turn = task, turn or nullcontext()
        self._pairwise = get_tags(task.paths[0].whole).input_tags.pairwise
        shape: tuple[int, ...] = getattr(task.given.X, "shape", ())
        if self._pairwise and not (len(shape) == 2 and shape[0] == shape[1]):
            raise ValueError("A precomputed X should be a square kernel matrix, as an array or a sparse one.")
        self._earlier: BaseEstimator | None = None
        self._transformed: dict[tuple[str, str | None], Arguments] = {}
        self._predicted: dict[str, Any] = {}
        self._memory = Memory(many_kernels=True)
        # One memory keeps only the last rows that were scored, so each set of rows has its own.
        self._scoring: dict[tuple[str, str], Memory] = defaultdict(Memory)

    def outcomes(self) -> Iterator[Outcome]:
        for path in self._task.paths:
            starts = WarmStarts()
            for number, values in path.points:
                yield self._evaluate(path, number, values, starts)

    def _evaluate(self, path: Path, number: int, values: Params, starts: WarmStarts) -> Outcome:
        outcome, began = Outcome(number), perf_counter()
        try:
            model, caught = path.model(values), last_step(self._fitted_earlier(), {})[1].caught_
            X, y, params = caught if path.ours else deepcopy(caught)
            with _opened(self._memory, path.ours), _started(model, starts) if path.ours else nullcontext():
                model.fit(X, y, **for_last_step(model, params))
        except Exception:
            if self._task.error_score == "raise":
                raise
            return Outcome(number, perf_counter() - began, error=format_exc())
        outcome.fit_time = perf_counter() - began
        for part in self._task.parts:
            scores = outcome.scores[part] = {}
            with self._turn:
                began = perf_counter()
                for metric in self._task.metrics:
                    scores |= self._score(model, metric, part, path.ours)
            if part == "test":
                outcome.score_time = perf_counter() - began
        return outcome

    def _fitted_earlier(self) -> BaseEstimator:
        """The earlier steps, which end in a `Catcher`."""
        if self._earlier is None:
            task, path = self._task, self._task.paths[0]
            with self._turn:
                X, y, params = self._take(task.train, for_pipeline(path.whole, task.given.params))
                self._earlier = ending_in(clone(path.whole), Catcher(path.last)).fit(X, y, **params)
        return self._earlier

    def _score(self, model: BaseEstimator, metric: Metric, part: str, ours: bool) -> Scores:
        try:
            if custom := metric.kind == "custom":
                model = ending_in(self._fitted_earlier(), model)
                X, y, params = self._take(self._task.parts[part], metric.params)
            else:
                # These serve every candidate, and a user's step or score may write to what it is given.
                X, y, params = self._transform(metric, part)
                X, y, params = (
                    X if ours else deepcopy(X),
                    _copied(y),
                    {k: _copied(v) for k, v in params.items()},
                )
            with _opened(self._scoring[part, metric.kind], ours and not custom):
                score = metric.scorer(model, *([X] if y is None else [X, y]), **params)
        except Exception:
            if (score := self._task.error_score) == "raise":
                raise
            warn(
                "Scoring failed. The score on this train-test partition for these parameters will be set to "
                f"{score}. Details: \n{format_exc()}"
            )
        named = score if isinstance(score, dict) and metric.name is None else {metric.name: score}
        return {name: _number(value) for name, value in named.items()}

    def _transform(self, metric: Metric, part: str) -> Arguments:
        """What reaches the last step when this metric scores this part."""
        if (key := (part, metric.name)) not in self._transformed:
            earlier, (X, y, params) = (
                self._fitted_earlier(),
                self._take(self._task.parts[part], metric.params),
            )
            if metric.kind == "own":
                self._transformed[key] = earlier.score(X, y, **params)
            else:
                if part not in self._predicted:
                    self._predicted[part] = earlier.predict(X)
                self._transformed[key] = Arguments(self._predicted[part], y, params)
        return self._transformed[key]

    def _take(self, rows: Index, params: Params) -> Arguments:
        """Copies of some rows of X, of y, and of each argument that has an entry for every row."""
        X, y, _ = self._task.given
        params = {k: _rows(v, rows) if _length(v) == _length(X) else v for k, v in params.items()}
        X = X[np.ix_(rows, self._task.train)] if self._pairwise else _rows(X, rows)
        return Arguments(X, None if y is None else _rows(y, rows), params)


def _opened(memory: Memory, safe: bool) -> AbstractContextManager[None]:
    """A memory knows arrays by identity, so it is shut to code that might write to them."""
    return memory if safe else nullcontext()


@contextmanager
def _started(model: BaseEstimator, starts: WarmStarts) -> Iterator[None]:
    """Pass a path's warm starts to one fit, whose own arguments are scikit-learn's."""
    model._warm_starts = starts
    try:
        yield
    finally:
        del model._warm_starts


def _copied(vector: Any) -> Any:
    return vector.copy() if hasattr(vector, "copy") else copy(vector)


def _length(value: Any) -> int | None:
    """The number of rows, of anything that has rows."""
    if hasattr(value, "shape"):
        return next(iter(value.shape), None)
    if isinstance(value, str | bytes | Mapping):
        return None
    if isinstance(value, Sized):
        return len(value)
    return _length(np.asarray(value)) if hasattr(value, "__array__") else None


def _rows(value: Any, rows: Index) -> Any:
    value = np.asarray(value) if hasattr(value, "__array__") and not hasattr(value, "shape") else value
    (value,) = indexable(value)
    if not hasattr(value, "shape") or isinstance(value, memoryview):
        return [value[row] for row in rows.tolist()]
    # Tables have `take`, but for Polars. NumPy's own would flatten, and Dask has none.
    return value.take(rows) if hasattr(value, "take") and not isinstance(value, np.ndarray) else value[rows]


def _number(score: Any) -> float:
    if type(score) in (float, np.float64):
        return float(score)
    if isinstance(score, NotAScore):
        raise ValueError(f"scoring is {score}.")
    with suppress(AttributeError, ValueError):
        score = score.item()
    if not isinstance(score, Number):
        raise ValueError(f"scoring must return a number, got {score!r} ({type(score).__name__}) instead.")
    return float(score)  # type: ignore[arg-type]
