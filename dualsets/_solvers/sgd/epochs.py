"""SGD on a `Problem`: shuffled passes over its rows, and the dual points that they leave behind."""

from collections.abc import Iterator

import numpy as np

from dualsets._certificate.certify import Candidate
from dualsets._certificate.solution import Solution
from dualsets._model.functions import KernelFunction, LinearFunction
from dualsets._model.problem import Problem
from dualsets._rows.local import LocalRows
from dualsets._solvers.sgd.descent import BATCH, Descent
from dualsets._solvers.sgd.rule import Rule
from dualsets._solvers.sgd.spaces import Coordinates, Expansion, central_origin, check_kernel_rows
from dualsets._utils.types import Array
from dualsets._utils.validation import read_only


class Epochs:
    """One run. A row's dual weight is a mean of the slopes ℓ′ of its steps, late ones counting most."""

    def __init__(self, problem: Problem, rule: Rule, generator: np.random.Generator) -> None:
        self.problem, self.rule, self.generator = problem, rule, generator
        self.block = problem._rows.whole('solver="sgd"')
        self.space: Coordinates | Expansion
        if (gram := problem._gram) is None:
            X, moments = self.block.load(), problem._frame[1]
            centred = rule.adaptive and problem.fit_intercept
            # A user's steps are taken on the user's own rows.
            origin = central_origin(X, moments.mean, moments.variance) if centred else -problem._frame[2]
            self.origin = origin if origin is not None and origin.any() else None
            self.space, width = Coordinates(X, self.origin), X.shape[1]
        else:
            check_kernel_rows(len(gram))
            self.space, width, self.origin = Expansion(gram, revisited=True), len(gram), None
        self.descent, trivial = Descent.at_zero(1, width), problem._trivial
        if rule.adaptive:
            self.descent.move_to(np.zeros(width), 0.0, trivial.intercept, trivial.margin)
        self.slopes: Array = np.where(self.block.y > 0, trivial.slopes[0], trivial.slopes[1])
        self._order = np.empty(0, dtype=np.intp)

    def start_from(self, start: Solution) -> None:
        """Begin at an earlier solution. One whose w lives in another space gives only its dual point."""
        problem, function, gram = self.problem, start._function, self.problem._gram
        self.slopes = np.concatenate(problem._rows.scatter(start.alpha)) / self.block.p
        if gram is None and isinstance(function, LinearFunction):
            coef, squared_norm = function.coef, float(function.coef @ function.coef)
            intercept = start.intercept + float(coef @ problem._frame[2]) + self._shift(coef)
        elif gram is not None and isinstance(function, KernelFunction):
            coef = np.zeros(problem.X.shape[0])
            coef[function.numbers] = function.weights
            coef = coef[gram.numbers]
            squared_norm, intercept = abs(float(coef @ gram.dot(coef))), start.intercept
        else:
            return
        inwards = min(1.0, (problem.radius or np.inf) / np.sqrt(squared_norm)) if squared_norm else 1.0
        offsets = inwards * intercept * problem.fit_intercept, start.margin * problem.fit_margin
        self.descent.move_to(inwards * coef, inwards**2 * squared_norm, *offsets)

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
        (coef, intercept, margin), gram = self._average(), self.problem._gram
        scores = self.block.load() @ coef if gram is None else gram.dot(coef)
        choices: list[Array] = [self.slopes]
        if self.problem.loss._smooth:
            with np.errstate(over="ignore"):
                slopes = self.problem.loss.derivative(margin - self.block.y * (scores + intercept))
            choices += [slopes] if np.abs(slopes).max() < 1e50 else []
        assert isinstance(self.problem._rows, LocalRows)
        product, split = None if gram is None else (coef, scores), self.problem._rows.split
        return [Candidate(coef, intercept, margin, split(a), self.descent.t, product) for a in choices]

    def classifier(self) -> tuple[LinearFunction | KernelFunction, float]:
        """The average's decision function on the user's rows, and its ρ."""
        (coef, intercept, margin), problem = self._average(), self.problem
        if (gram := problem._gram) is None:
            return LinearFunction(read_only(coef), float(intercept - coef @ problem._frame[2])), margin
        # All the checkpoints share the one set of points.
        return KernelFunction(
            gram.kernel, gram.points, gram.numbers, coef, intercept, problem.X.shape[1]
        ), margin

    def _average(self) -> tuple[Array, float, float]:
        """(w, b, ρ) in the coordinates of the problem's frame."""
        (coef,), (intercept,), (margin,) = self.descent.average()
        return coef, float(intercept - self._shift(coef)), float(margin)

    def _shift(self, coef: Array) -> float:
        return 0.0 if self.origin is None else float(coef @ self.origin)
