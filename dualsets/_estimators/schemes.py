"""How many classes become two-class problems: one against one, or one against the rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

from dualsets._estimators.training import Training
from dualsets._estimators.votes import pairing
from dualsets._model.batch import Members
from dualsets._rows.sample import Sketch
from dualsets._rows.source import Data
from dualsets._utils.errors import once_per_cause
from dualsets._utils.types import Array, Index

T = TypeVar("T")

# One against one, this many classes make two million pairs.
MAX_PAIRED_CLASSES = 2000
# A warning names this many of the problems that it concerns.
_NAMED = 6
# "auto" goes one against the rest if a pair has fewer distinct rows than this, for each column.
_FEW_ROWS = 2.0


@dataclass(frozen=True)
class Scheme(ABC):
    """The two-class problems on some training rows, by number."""

    training: Training
    name: ClassVar[str]
    _plural: ClassVar[str]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def data(self, number: int) -> Data:
        """A problem's rows. They keep the caller's places, so that `Training.by_row` serves them all."""

    @property
    @abstractmethod
    def masses(self) -> Array:
        """For each problem, its positive and its negative class's share of the weight."""

    @property
    @abstractmethod
    def labels(self) -> np.ndarray:
        """For each problem, the negative and the positive label of its `data`."""

    @abstractmethod
    def members(self, weights: Array) -> Members:
        """The problems' rows, end to end."""

    @abstractmethod
    def largest(self, counts: Index) -> int:
        """The most rows that a problem has, if the classes have these."""

    @abstractmethod
    def sides(self, number: int) -> tuple[str, str]:
        """What to call a problem's negative and its positive class."""

    def both(self, number: int) -> str:
        """What to call the two together."""
        return " and ".join(self.sides(number)[::-1])

    @abstractmethod
    def _label(self, number: int) -> str: ...

    def each(self, fit: Callable[[int], T]) -> list[T]:
        """`fit` of every problem, with one warning for each cause."""
        return once_per_cause(fit, len(self), self.concerns)

    def concerns(self, numbers: Sequence[int]) -> str:
        """What to add to a warning about these problems."""
        if len(self) == 1:
            return ""
        labels = ", ".join([*map(self._label, numbers[:_NAMED]), *["..."] * (len(numbers) > _NAMED)])
        return f" This concerns {len(numbers):,} of the {len(self):,} {self._plural}: {labels}."

    def _class(self, code: int) -> str:
        return repr(self.training.classes[code : code + 1].tolist()[0])


class Pairs(Scheme):
    """(0, 1), (0, 2), ..., (1, 2), ..., in each of which the second class is positive."""

    name, _plural = "ovo", "pairs of classes"

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def pairs(self) -> Index:
        """The classes' numbers, a line for each problem."""
        return pairing(len(self.training.classes)).pairs

    def data(self, number: int) -> Data:
        return self.training.pair(*self.pairs[number].tolist())

    @property
    def masses(self) -> Array:
        totals = self.training.totals[self.pairs[:, ::-1]]
        return totals / totals.sum(axis=1, keepdims=True)

    @property
    def labels(self) -> np.ndarray:
        return self.training.classes[self.pairs]

    def members(self, weights: Array) -> Members:
        return Members.pairs(self.training.codes, self.pairs, weights)

    def largest(self, counts: Index) -> int:
        return int(np.sort(counts)[-2:].sum())

    def sides(self, number: int) -> tuple[str, str]:
        negative, positive = self.pairs[number]
        return f"class {self._class(negative)}", f"class {self._class(positive)}"

    def both(self, number: int) -> str:
        return f"classes {' and '.join(map(self._class, self.pairs[number]))}"

    def _label(self, number: int) -> str:
        return f"({', '.join(map(self._class, self.pairs[number]))})"


class AgainstRest(Scheme):
    """Each class, which is positive, against all the others."""

    name, _plural = "ovr", "classes"

    def __len__(self) -> int:
        return len(self.training.classes)

    def data(self, number: int) -> Data:
        return self.training.against_rest(number)

    @property
    def masses(self) -> Array:
        shares = self.training.totals / self.training.totals.sum()
        return np.c_[shares, 1 - shares]

    @property
    def labels(self) -> np.ndarray:
        return np.tile([False, True], (len(self), 1))

    def members(self, weights: Array) -> Members:
        return Members.against_rest(self.training.codes, len(self), weights)

    def largest(self, counts: Index) -> int:
        return int(counts.sum())

    def sides(self, number: int) -> tuple[str, str]:
        return "the rest", f"class {self._class(number)}"

    def _label(self, number: int) -> str:
        return self._class(number)


def named_scheme(name: str, training: Training, *, linear: bool) -> Scheme:
    """For a `multi_class` that is valid. Two classes are always one pair."""
    if len(training.classes) > 2 and (name == "ovr" or (name == "auto" and linear and _is_wide(training))):
        return AgainstRest(training)
    check_pair_count(len(training.classes))
    return Pairs(training)


def check_pair_count(n_classes: int) -> None:
    """Refuse more classes than can go one against one."""
    if n_classes > MAX_PAIRED_CLASSES:
        raise ValueError(
            f"y has {n_classes:,} classes, which make {n_classes * (n_classes - 1) // 2:,} pairs, and one "
            f"against one takes at most {MAX_PAIRED_CLASSES:,} classes. If y is not an id or a measurement, "
            'use UncertaintySetClassifier(multi_class="ovr") or KernelSGDClassifier, which fit one function '
            "a class."
        )


def _is_wide(training: Training) -> bool:
    """Whether a pair's rows are too few to show which directions are noise, and a line can part each class
    from all the others, which takes about a column a class."""
    data = training.against_rest(0).narrow
    per_pair = 2 * Sketch(data.rows, data.masses).counts.sum() / len(training.classes)
    columns = np.count_nonzero(data.moments.variance)
    return bool(per_pair < _FEW_ROWS * columns and columns >= len(training.classes))
