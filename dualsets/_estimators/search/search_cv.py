"""The grid search."""

from numbers import Integral, Real
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV, check_cv
from sklearn.utils import indexable
from tqdm import tqdm

from dualsets._estimators.search.fold import Outcome, Task
from dualsets._estimators.search.metrics import Metric, route
from dualsets._estimators.search.plan import Params, candidates_of, configured, plan
from dualsets._estimators.search.results import report_failures, score_names, tabulate
from dualsets._estimators.search.steps import Arguments
from dualsets._estimators.search.subgroups import for_refit, for_scorers
from dualsets._estimators.search.workers import run_tasks
from dualsets._estimators.training import fresh_fit
from dualsets._rows.subgroups import subgroup_codes
from dualsets._utils.storage import Stored
from dualsets._utils.types import Index
from dualsets._utils.validation import check_flag


class PathSearchCV(Stored, GridSearchCV):
    """`GridSearchCV`, with the same arguments, results and attributes, whose fits share their work.

    Within a fold it fits a pipeline's earlier steps once, computes distances and each kernel matrix once
    where they fit in memory, and starts each fit from its neighbour along C, nu, radius, penalty,
    norm_penalty, kappa, epsilon, or a reweighting's size. Every fit is still certified to its own `tol`.
    Folds share nothing. A grid may have up to 100,000 candidates.

    Parameters
    ----------
    estimator
        One of this library's, alone or last in a `Pipeline`. Any other is fitted afresh each time.
    param_grid, scoring, cv, refit, error_score, return_train_score, pre_dispatch
        As in `GridSearchCV`.
    n_jobs : int, optional
        How many processes the folds are spread over. As elsewhere, one process may use BLAS's threads.
    verbose : int
        Above 0, show a progress bar.

    Attributes
    ----------
    cv_results_, best_estimator_, best_params_, best_score_, best_index_, scorer_, n_splits_, refit_time_
        As in `GridSearchCV`. Shared work counts in the time of the first fit that needs it.
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every fold, and refit the best. If it fails, the search stays as it was.

        Arguments with an entry for each row, such as `sample_weight` and `error_bars`, are split with the
        rows. `groups` goes to the splitter, and `subgroups` to each fit and each scorer that takes it.
        """
        # GridSearchCV's one hook, `_run_search`, chooses candidates but cannot say how they are fitted.
        self._check_settings()
        X, y = indexable(X, y)
        grid, routes = candidates_of(self.param_grid), route(self, params)
        if (subgroups := for_scorers(self.estimator, params)) is not None:
            # A scorer's complaint would be only a warning, and every score NaN.
            subgroup_codes(subgroups, X.shape[0] if hasattr(X, "shape") else len(X))
        if isinstance(routes.scorer, dict):
            self._check_refit_names(list(routes.scorer))
        splits = list(
            check_cv(self.cv, y, classifier=is_classifier(self.estimator)).split(X, y, **routes.split)
        )
        if not (grid and splits):
            raise ValueError("No fits were performed. Give at least one candidate and one split.")

        table = self._cross_validate(Arguments(X, y, routes.fit), routes.metrics, grid, splits)
        outcomes = [each for line in table for each in line]
        report_failures(outcomes, self.error_score)
        if names := score_names(outcomes):
            self._check_refit_names(names)
        with fresh_fit(self):
            self.cv_results_ = tabulate(grid, table, names, self._parts, self.error_score)
            self.scorer_, self.multimetric_, self.n_splits_ = routes.scorer, bool(names), len(splits)
            if self.refit or not names:
                self._choose(self.refit if names else "score")
            if self.refit:
                self.best_estimator_, began = configured(self.estimator, self.best_params_), perf_counter()
                self.best_estimator_.fit(X, y, **for_refit(self.best_estimator_, routes.fit))
                self.refit_time_ = perf_counter() - began
                if hasattr(self.best_estimator_, "feature_names_in_"):
                    self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    @property
    def _parts(self) -> list[str]:
        return ["test", "train"] if self.return_train_score else ["test"]

    def _cross_validate(
        self, given: Arguments, metrics: list[Metric], grid: list[Params], splits: list[tuple[Index, Index]]
    ) -> list[list[Outcome]]:
        """For each candidate, its outcome on each split."""
        stages, table = plan(self.estimator, grid), list[list[Outcome]]([] for _ in grid)
        tasks = [
            Task(given, metrics, self.error_score, paths, rows["train"], {p: rows[p] for p in self._parts})
            for rows in ({"train": _numbers(train), "test": _numbers(test)} for train, test in splits)
            for paths in stages
        ]
        total = len(grid) * len(splits)
        with tqdm(total=total, desc="dualsets", unit=" fits", disable=not self.verbose) as bar:
            for outcome in run_tasks(tasks, self.n_jobs, self.pre_dispatch, bar.update):
                table[outcome.number].append(outcome)
        return table

    def _choose(self, metric: str) -> None:
        results = self.cv_results_
        if callable(self.refit):
            self.best_index_ = self.refit(results)
            if not isinstance(self.best_index_, Integral):
                raise TypeError(f"best_index_ returned is not an integer: refit gave {self.best_index_!r}.")
            if int(self.best_index_) not in range(len(results["params"])):
                raise IndexError(f"best_index_ index out of range: refit gave {self.best_index_}.")
        else:
            self.best_index_ = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
        self.best_params_ = results["params"][self.best_index_]

    def _check_settings(self) -> None:
        check_flag("return_train_score", self.return_train_score)
        if not (isinstance(self.error_score, Real) or self.error_score == "raise"):
            raise ValueError(f'error_score must be a number or "raise", got {self.error_score!r}.')
        if not (isinstance(self.refit, bool | np.bool_ | str) or callable(self.refit)):
            raise ValueError(f"refit must be True, False, a metric's name or a function, got {self.refit!r}.")

    def _check_refit_names(self, names: list[str]) -> None:
        if self.refit and not callable(self.refit) and self.refit not in names:
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key, one of "
                f"{names}, or to a callable or False. {self.refit!r} was passed."
            )


def _numbers(rows: Any) -> Index:
    """A split's rows, which may come as a list or a mask."""
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows
