"""What a user stated, validated once: the part that every kind of problem shares."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from dualsets._kernels.gram import Gram
from dualsets._losses.base import Loss
from dualsets._losses.names import named_loss
from dualsets._model.spaces import gram_of
from dualsets._model.spec import Spec
from dualsets._rows.source import Data
from dualsets._utils.storage import Stored


class Stated(Stored, ABC):
    """Rows, labels, weights and `_settings`, which are immutable and give a `Spec`."""

    _settings: ClassVar[tuple[str, ...]]
    loss: Loss
    fit_intercept: bool
    kernel: Any
    _spec: Spec

    def _state(self, data: Data, gram: Gram | None, kernel: Any, **settings: Any) -> None:
        spec, stated = self._specify(data, gram, **settings | {"loss": named_loss(settings["loss"])})
        if gram is not None and isinstance(kernel, str) and kernel != "precomputed":
            kernel = gram.kernel
        vars(self).update(stated, loss=spec.loss, kernel=None if gram is None else kernel, _spec=spec)

    @staticmethod
    @abstractmethod
    def _specify(data: Data, gram: Gram | None, **settings: Any) -> tuple[Spec, dict[str, Any]]:
        """The spec, and the settings as they are to be read back."""

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} is immutable. Use problem.replace({name}=...).")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={_brief(value)}" for name, value in self._shown().items())
        return f"{type(self).__name__}({self.X.shape[0]} × {self.X.shape[1]}, {settings})"

    def _shown(self) -> dict[str, Any]:
        return {name: value for name in self._settings if (value := getattr(self, name)) is not None}

    @property
    def X(self) -> Any:
        """The rows, as validated."""
        return self._spec.data.X

    @property
    def y(self) -> Any:
        """The labels, as given."""
        return self._spec.data.y

    @property
    def sample_weight(self) -> Any:
        """The weights, as given."""
        return self._spec.data.sample_weight

    @property
    def classes(self) -> np.ndarray:
        """The negative label, then the positive one."""
        return self._spec.data.classes.copy()

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed."""
        settings = {name: getattr(self, name) for name in self._settings} | changes
        if unknown := changes.keys() - {*self._settings, "X", "y", "sample_weight"}:
            raise TypeError(f"A {type(self).__name__} has no argument {min(unknown)!r}.")
        rows = {name: settings.pop(name, getattr(self, name)) for name in ("X", "y", "sample_weight")}
        data = Data.of(**rows) if changes.keys() & rows.keys() else self._spec.data
        if "X" not in changes and data is not self._spec.data:
            data = replace(data, schema=self._spec.data.schema)
        same = data is self._spec.data and "kernel" not in changes
        problem = object.__new__(type(self))
        problem._state(data, self._gram if same else gram_of(data, settings["kernel"]), **settings)
        return problem

    @property
    def _gram(self) -> Gram | None:
        return getattr(self._spec.space, "gram", None)


def _brief(value: Any) -> str:
    if isinstance(value, list | tuple) and len(value) > 8:
        return f"<{len(value)} values>"
    return f"<array of shape {value.shape}>" if getattr(value, "ndim", 0) else repr(value)


def spec_of(problem: object) -> Spec:
    """What solvers see of the problem that a user passed."""
    if not isinstance(problem, Stated):
        raise TypeError(f"Expected a dualsets.Problem(X, y, loss), got {type(problem).__name__}.")
    return problem._spec
