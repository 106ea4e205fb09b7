"""The outcomes of a search as `GridSearchCV` reports them."""

from collections import Counter
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from dualsets._estimators.search.fold import Outcome
from dualsets._estimators.search.plan import Params
from dualsets._utils.errors import warn


def report_failures(outcomes: list[Outcome], error_score: float | str) -> None:
    """Warn if some fits failed, and raise if all did."""
    errors = Counter(each.error for each in outcomes if each.error)
    details = "You can try to debug them by setting error_score='raise'.\n" + "".join(
        f"\n{'-' * 80}\n{count} fits failed with the following error:\n{error}"
        for error, count in errors.items()
    )
    if errors.total() == len(outcomes):
        raise ValueError(f"\nAll the {len(outcomes)} fits failed. {details}")
    if errors:
        warn(
            f"\n{errors.total()} fits failed out of a total of {len(outcomes)}.\nThe score on these "
            f"train-test partitions for these parameters will be set to {error_score}.\n{details}",
            FitFailedWarning,
        )


def score_names(outcomes: list[Outcome]) -> list[str]:
    """The metrics' names, which a callable may give only as it scores. Empty for a lone score."""
    return list({name: None for each in outcomes for name in each.scores.get("test", ()) if name is not None})


def tabulate(
    grid: list[Params],
    table: list[list[Outcome]],
    names: list[str],
    parts: list[str],
    error_score: float | str,
) -> dict[str, Any]:
    """`cv_results_`, from a line of outcomes for each candidate."""
    results: dict[str, Any] = {}
    for key in ("fit_time", "score_time"):
        times = np.array([[getattr(each, key) for each in line] for line in table])
        results |= {f"mean_{key}": times.mean(axis=1), f"std_{key}": times.std(axis=1)}
    for name in dict.fromkeys(name for params in grid for name in params):
        results[f"param_{name}"] = _column(grid, name)
    results["params"] = grid
    for metric in names or (None,):
        for part in parts:
            key = f"{part}_{metric or 'score'}"
            scores = np.array(
                [[each.scores.get(part, {}).get(metric, error_score) for each in line] for line in table],
                float,
            )
            results |= {f"split{split}_{key}": column for split, column in enumerate(scores.T)}
            means = scores.mean(axis=1)
            if not np.isfinite(means).all():
                warn(f"One or more of the {part} scores are non-finite: {means}")
            with np.errstate(invalid="ignore"):
                results |= {f"mean_{key}": means, f"std_{key}": scores.std(axis=1)}
            if part == "test":
                losses = np.where(np.isnan(means), np.inf, -means)
                results[f"rank_{key}"] = rankdata(losses, method="min").astype(np.int32)
    return results


def _column(grid: list[Params], name: str) -> np.ma.MaskedArray:
    """A parameter's value in each candidate, masked where it has none."""
    values = {number: params[name] for number, params in enumerate(grid) if name in params}
    numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in values.values())
    column = np.ma.masked_all(len(grid), np.array([*values.values()]).dtype if numeric else object)
    for number, value in values.items():
        column[number] = value
    return column
