"""One split of the rows: the earlier steps are fitted once, and then the last step along each path."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Number
from time import perf_counter
from traceback import format_exc
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from dualsets._estimators.search.metrics import Metric
from dualsets._estimators.search.plan import Params, Path
from dualsets._estimators.search.steps import Arguments, Catcher, ending_in, last_step
from dualsets._utils.errors import warn
from dualsets._utils.reuse import Memory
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


@dataclass
class Fold:
    """A stage of paths on one split. `parts` has the rows to score, and `train` those to fit."""

    given: Arguments
    metrics: list[Metric]
    error_score: float | str
    paths: list[Path]
    train: Index
    parts: dict[str, Index]

    def __post_init__(self) -> None:
        self._pairwise = get_tags(self.paths[0].whole).input_tags.pairwise
        shape: tuple[int, ...] = getattr(self.given.X, "shape", ())
        if self._pairwise and not (len(shape) == 2 and shape[0] == shape[1]):
            raise ValueError("A precomputed X should be a square kernel matrix, as an array or a sparse one.")
        self._memory = Memory()
        starts = self._memory.starts
        self._transformed: dict[tuple[str, str | None], Arguments] = {}
        self._predicted: dict[str, Any] = {}
        # One memory keeps only the last rows that were scored, so each set of rows has its own.
        self._scoring: dict[tuple[str, str], Memory] = defaultdict(lambda: Memory(starts))

    def outcomes(self) -> Iterator[Outcome]:
        for path in self.paths:
            self._memory.starts.clear()
            for number, values in path.points:
                yield self._evaluate(path, number, values)

    def _evaluate(self, path: Path, number: int, values: Params) -> Outcome:
        outcome, began = Outcome(number), perf_counter()
        try:
            model, caught = path.model(values), last_step(self._earlier, {})[1].caught_
            X, y, params = caught if path.ours else deepcopy(caught)
            with _opened(self._memory, path.ours):
                model.fit(X, y, **params)
        except Exception:
            if self.error_score == "raise":
                raise
            return Outcome(number, perf_counter() - began, error=format_exc())
        outcome.fit_time = perf_counter() - began
        for part in self.parts:
            scores = outcome.scores[part] = {}
            for metric in self.metrics:
                scores |= self._score(model, metric, part, path.ours)
            if part == "test":
                outcome.score_time = perf_counter() - began - outcome.fit_time
        return outcome

    @cached_property
    def _earlier(self) -> BaseEstimator:
        """The fitted earlier steps, which end in a `Catcher`."""
        path = self.paths[0]
        X, y, params = self._take(self.train, self.given.params)
        return ending_in(clone(path.whole), Catcher(path.last)).fit(X, y, **params)

    def _score(self, model: BaseEstimator, metric: Metric, part: str, ours: bool) -> Scores:
        try:
            if metric.kind == "custom":
                model, (X, y, params) = (
                    ending_in(self._earlier, model),
                    self._take(self.parts[part], metric.params),
                )
            else:
                X, y, params = self._transform(metric, part)
            with _opened(self._scoring[part, metric.kind], ours and metric.kind != "custom"):
                score = (
                    metric.scorer(model, X, **params) if y is None else metric.scorer(model, X, y, **params)
                )
        except Exception:
            if self.error_score == "raise":
                raise
            score = self.error_score
            warn(
                "Scoring failed. The score on this train-test partition for these parameters will be set to "
                f"{score}. Details: \n{format_exc()}"
            )
        named = score if isinstance(score, dict) and metric.name is None else {metric.name: score}
        return {name: _number(value) for name, value in named.items()}

    def _transform(self, metric: Metric, part: str) -> Arguments:
        """What reaches the last step when this metric scores this part."""
        if (key := (part, metric.name)) not in self._transformed:
            X, y, params = self._take(self.parts[part], metric.params)
            if metric.kind == "own":
                self._transformed[key] = self._earlier.score(X, y, **params)
            else:
                if part not in self._predicted:
                    self._predicted[part] = self._earlier.predict(X)
                self._transformed[key] = Arguments(self._predicted[part], y, params)
        return self._transformed[key]

    def _take(self, rows: Index, params: Params) -> Arguments:
        """Copies of some rows of X, of y, and of each argument that has an entry for every row."""
        X, y, _ = self.given
        params = {k: _rows(v, rows) if _length(v) == _length(X) else v for k, v in params.items()}
        X = X[np.ix_(rows, self.train)] if self._pairwise else _rows(X, rows)
        return Arguments(X, None if y is None else _rows(y, rows), params)


def run_fold(tick: Callable[[], object] | None, *fields: Any) -> list[Outcome]:
    """The outcomes of a `Fold`, which lives no longer than this call. `tick` hears of each."""
    outcomes = []
    for outcome in Fold(*fields).outcomes():
        outcomes.append(outcome)
        if tick:
            tick()
    return outcomes


def _opened(memory: Memory, safe: bool) -> AbstractContextManager[None]:
    """A memory knows arrays by identity, so it is shut to code that might write to them."""
    return memory.opened() if safe else nullcontext()


def _length(value: object) -> int | None:
    return (
        len(value)
        if isinstance(value, list | tuple | range)
        else next(iter(getattr(value, "shape", ())), None)
    )


def _rows(value: Any, rows: Index) -> Any:
    if isinstance(value, list | tuple | range):
        return [value[row] for row in rows]
    if sparse.issparse(value):
        return value.tocsr()[rows]
    # Tables have `take`, but for Polars. NumPy's own would flatten, and Dask has none.
    return value.take(rows) if hasattr(value, "take") and not isinstance(value, np.ndarray) else value[rows]


def _number(score: Any) -> float:
    with suppress(AttributeError, ValueError):
        score = score.item()
    if not isinstance(score, Number):
        raise ValueError(f"scoring must return a number, got {score!r} ({type(score).__name__}) instead.")
    return float(score)  # type: ignore[arg-type]
