"""The order in which a fold takes the candidates, so that each fit can use what the last one left."""

from collections.abc import Callable, Hashable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from math import prod
from numbers import Real
from typing import Any, TypeAlias, TypeVar

from sklearn import clone, get_config
from sklearn.base import BaseEstimator
from sklearn.model_selection import ParameterGrid
from sklearn.utils import get_tags

from dualsets._estimators.search.steps import last_step
from dualsets._estimators.svm.nu_svc import NuSVC
from dualsets._estimators.svm.svc import SVC
from dualsets._utils.reuse import sameness

T = TypeVar("T")
Params: TypeAlias = dict[str, Any]

# The most points of a grid. Each has a line in `cv_results_`, and an outcome on every split.
MAX_CANDIDATES = 100_000
# Candidates that agree in these have one kernel matrix.
_KERNEL = ("kernel", "gamma", "degree", "coef0")


@dataclass(frozen=True)
class Path:
    """Candidates that differ only in the parameters that their last step lists in `_path`.

    `whole` is the estimator with its other parameters set, and `last` is its last step. Each point has a
    candidate's number in the grid, and the values to give `last`.
    """

    whole: BaseEstimator
    last: BaseEstimator
    points: list[tuple[int, Params]]

    @property
    def ours(self) -> bool:
        """Whether the last step is known to leave its parameters and its arguments unchanged."""
        return hasattr(self.last, "_path")

    @property
    def compiled(self) -> bool:
        """Whether the last step's fit is one compiled call, which other threads can run beside."""
        # Probabilities may draw from NumPy's global generator, in an order that threads would upset.
        return (
            type(self.last) in (SVC, NuSVC)
            and isinstance(self.last.kernel, str)
            and self.last.probability is not True
        )

    def model(self, values: Params) -> BaseEstimator:
        """A new last step. Cloning one would take longer than a small fit."""
        if not self.ours:
            return clone(self.last)
        model = object.__new__(type(self.last))
        nested = {name: value for name, value in values.items() if "__" in name}
        vars(model).update(vars(self.last), **{name: values[name] for name in values.keys() - nested})
        if vars(model).get("random_state") is not None:
            model.random_state = deepcopy(model.random_state)
        return model.set_params(**nested) if nested else model


@dataclass(frozen=True)
class _Candidate:
    """Its parameters: those of the `earlier` steps, and the last step's `fixed` and `moving` ones."""

    number: int
    last: BaseEstimator
    earlier: Params
    fixed: Params
    moving: Params

    @classmethod
    def of(cls, estimator: BaseEstimator, number: int, params: Params) -> "_Candidate":
        prefix, last = last_step(estimator, params)
        own = {name.removeprefix(prefix): value for name, value in params.items() if name.startswith(prefix)}
        moving = {n: own.pop(n) for n in getattr(last, "_path", ()) if isinstance(own.get(n), Real | tuple)}
        earlier = {name: value for name, value in params.items() if not name.startswith(prefix)}
        # The choice of a last step matters to the earlier ones only through the metadata that it asks for.
        if not get_config()["enable_metadata_routing"]:
            earlier.pop(prefix.removesuffix("__"), None)
        return cls(number, last, earlier, own, moving)


def candidates_of(param_grid: Any) -> list[Params]:
    """The points of a grid. They are counted before any is made."""
    grid = ParameterGrid(param_grid)
    if (count := sum(prod(map(len, part.values())) for part in grid.param_grid)) > MAX_CANDIDATES:
        raise ValueError(
            f"param_grid has {count:,} candidates, and the limit is {MAX_CANDIDATES:,}. Search a coarser "
            "grid and then a finer one around its best, or sample it with RandomizedSearchCV."
        )
    return list(grid)


def plan(estimator: BaseEstimator, grid: list[Params]) -> list[list[Path]]:
    """The paths, in stages. Those of one stage have the same earlier steps, and split X alike."""
    stages = []
    candidates = [_Candidate.of(estimator, number, params) for number, params in enumerate(grid)]
    for stage in _grouped(candidates, lambda each: _key(each.earlier)):
        paths = [
            _path(estimator, grid[members[0].number], members)
            for same_kernel in _grouped(stage, lambda each: _key({n: each.fixed.get(n) for n in _KERNEL}))
            for members in _grouped(same_kernel, lambda each: (id(each.last), _key(each.fixed), *each.moving))
        ]
        stages += _grouped(paths, lambda path: get_tags(path.whole).input_tags.pairwise)
    return stages


def configured(estimator: BaseEstimator, params: Params) -> BaseEstimator:
    """A clone with these parameters, which may be estimators themselves."""
    return clone(estimator).set_params(**clone(params, safe=False))


def _path(estimator: BaseEstimator, params: Params, members: list[_Candidate]) -> Path:
    # The first candidate's moving values may be invalid, and must fail its own fit alone.
    prefix, first = last_step(estimator, params)[0], members[0]
    moving = {prefix + name for name in first.moving if "__" in name}
    whole = configured(estimator, {name: value for name, value in params.items() if name not in moving})
    ordered = _winding(members, [(name, first.last._path[name]) for name in first.moving])
    return Path(whole, last_step(whole, {})[1], [(each.number, each.moving) for each in ordered])


def _winding(members: list[_Candidate], ways: list[tuple[str, int]]) -> list[_Candidate]:
    """In order of the first parameter, and back and forth along the others, so that every step is short."""
    if not ways:
        return members
    (name, way), *others = ways
    members = sorted(members, key=lambda each: _size(each.moving[name]), reverse=way < 0)
    lines = _grouped(members, lambda each: sameness(each.moving[name]))
    return [each for k, line in enumerate(lines) for each in _winding(line, others)[:: (-1) ** k]]


def _size(value: object) -> float:
    """A number, or the sum of those in a pair such as MPM's radii."""
    return sum(
        float(part) for part in (value if isinstance(value, tuple) else [value]) if isinstance(part, Real)
    )


def _key(params: Params) -> Hashable:
    return frozenset((name, sameness(value)) for name, value in params.items())


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())
