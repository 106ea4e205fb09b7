"""SGD on a `Problem`: shuffled passes over its rows, and the dual points that they leave behind."""

from collections.abc import Iterator

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._certificate.solution import Solution
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.sgd.descent import BATCH, Descent
from dualsets._solvers.sgd.rule import Rule
from dualsets._solvers.sgd.spaces import Coordinates, Expansion, central_origin, check_kernel_rows
from dualsets._utils.types import Array


class Epochs:
    """One run. A row's dual weight is a mean of the slopes ℓ′ of its steps, late ones counting most."""

    def __init__(self, spec: Spec, rule: Rule, generator: np.random.Generator) -> None:
        self.spec, self.rule, self.generator = spec, rule, generator
        self.block, space = spec.space.block, spec.space
        self.space: Coordinates | Expansion
        if isinstance(space, KernelSpace):
            check_kernel_rows(width := len(space.gram))
            self.space, self.origin = Expansion(space.gram, revisited=True), None
        else:
            X, moments = self.block.load(), space.moments
            # A user's steps are taken on the user's own rows.
            centred = rule.adaptive and space.centred
            origin = central_origin(X, moments.mean, moments.variance) if centred else -space.origin
            self.origin = origin if origin is not None and origin.any() else None
            self.space, width = Coordinates(X, self.origin), X.shape[1]
        self.descent, trivial = Descent.at_zero(1, width), spec.trivial
        if rule.adaptive:
            self.descent.move_to(np.zeros(width), 0.0, trivial.intercept, trivial.margin)
        self.slopes: Array = np.where(self.block.y > 0, trivial.slopes[0], trivial.slopes[1])
        self._order = np.empty(0, dtype=np.intp)

    def start_from(self, start: Solution) -> None:
        """Begin at an earlier solution. One whose w lives in another space gives only its dual point."""
        spec = self.spec
        self.slopes = np.concatenate(spec.space.rows.scatter(start.alpha)) / self.block.p
        if located := spec.space.locate(start._function):
            (coef, intercept), w = located, spec.space.weigh(located[0])[0]
            inward = spec.regularizer.inward(w)
            offsets = spec.offsets.held(inward * (intercept + self._shift(coef)), start.margin)
            self.descent.move_to(inward * coef, (inward * w.length) ** 2, *offsets)

    def run_to(self, stop: int) -> Iterator[int]:
        """Take steps until there have been `stop`, and give their number every so often."""
        y, p, descent = self.block.y, self.block.p, self.descent
        while descent.t < stop:
            epoch, place = divmod(descent.t, len(y))
            if place == 0:
                self._order = self.generator.permutation(len(y))
            rows = self._order[place : place + min(BATCH, stop - descent.t)]
            used = descent.advance(self.rule, self.space, rows, y[None, rows], p[rows])[0]
            self.slopes[rows] += 4 / (epoch + 4) * (used - self.slopes[rows])
            yield descent.t

    def candidates(self) -> list[Candidate]:
        """The average with each of two dual points: the mean slopes, and a smooth loss's slopes at it."""
        (coef, intercept, margin), space = self.average(), self.spec.space
        product = space.weigh(coef)[1]
        scores = self.block.load() @ coef if product is None else product.values
        choices: list[Array] = [self.slopes]
        if self.spec.loss._smooth:
            with np.errstate(over="ignore"):
                slopes = self.spec.loss.derivative(margin - self.block.y * (scores + intercept))
            choices += [slopes] if np.abs(slopes).max() < 1e50 else []
        return [
            Candidate(coef, intercept, margin, space.rows.split(a), self.descent.t, product) for a in choices
        ]

    def average(self) -> tuple[Array, float, float]:
        """(w, b, ρ), as the spec's space takes them."""
        (coef,), (intercept,), (margin,) = self.descent.average()
        return coef, float(intercept - self._shift(coef)), float(margin)

    def _shift(self, coef: Array) -> float:
        return 0.0 if self.origin is None else float(coef @ self.origin)
