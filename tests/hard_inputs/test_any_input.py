"""On any finite input, what a fit claims or refuses is confirmed from outside, or has a stated excuse."""

import pickle
import warnings
from collections import Counter

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import dualsets as ds
from tests.cases import measure
from tests.hard_inputs import outsider
from tests.hard_inputs.draws import CONTAINERS, draw_data, draw_estimator, pick

COUNTS = {
    "auto": 150,
    "primal": 25,
    "dual": 25,
    "sgd": 30,
    "nu": 100,
    "robust": 40,
    "mpm": 100,
    "streaming": 80,
}
# The only grounds on which a case may go unconfirmed. For all but the first, the fit warned or raised.
UNSEEN = "the dual values differ by no more than the rounding of the outsider's own ‖v‖"
SHORT = "SGD had 5,000 steps, too few for its tolerance"
CONIC = "a conic solver stopped short, or gave up"
ROUNDING = "the rounding of ‖v‖, at this radius or penalty, is more than the tolerance"
NEAR = "in a kernel's space the hulls are under 1e-4 of the spread apart, which float64 cannot resolve"
EXTREME = "the radius or the penalty allows scores above 1e10"
SINGULAR = "MPM has no ridge and singular covariances, so that rounding decides its κ"
LOCAL = "the extended ν-SVM is not convex, and has no certificate"


@pytest.mark.parametrize("family", COUNTS)
def test_a_fit_is_confirmed_or_has_an_excuse(family):
    outcomes = Counter()
    for seed in range(COUNTS[family]):
        try:
            outcomes[outcome(family, seed) or "confirmed"] += 1
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error
    # The bounds of a short SGD run are confirmed too, though they are far apart.
    assert outcomes["confirmed"] + outcomes[SHORT] >= 0.9 * outcomes.total(), outcomes
    assert outcomes[SHORT] <= outcomes["confirmed"], outcomes


def outcome(family, seed):
    """None if the case is confirmed, or else its excuse."""
    random = np.random.default_rng([seed, *family.encode()])
    X, y, weights = draw_data(random)
    p = np.ones(len(y)) if weights is None else weights.astype(float)
    model = draw_estimator(random, family, min(p[y > 0].sum(), p[y < 0].sum()) / p.sum())
    case = outsider.Case(model, X.astype(float), y, p / p.sum())
    given = CONTAINERS[pick(random, CONTAINERS)](X), y, weights
    before, refusal = pickle.dumps(given), None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            assert np.isfinite(model.fit(*given).decision_function(given[0])).all()
        except (ValueError, ArithmeticError) as error:
            refusal = str(error)
    assert pickle.dumps(given) == before
    warned = {warning.category for warning in caught}
    assert warned <= {ds.OverlapWarning, ConvergenceWarning, UserWarning}
    with warnings.catch_warnings():
        # The checks solve some problems again, and pass no feature names.
        warnings.simplefilter("ignore", UserWarning)
        if refusal is not None:
            assert not hasattr(model, "classes_")
            return judge_refusal(case, family, refusal)
        return judge_fit(case, family, warned)


def judge_refusal(case, family, message):
    model = case.model
    if "is infeasible" in message:
        assert getattr(model, "loss", model).nu - getattr(model, "mu", 0) > 2 * case.lighter
    elif "overlap at nu" in message:
        outsider.confirm_hulls_meet(case)
    elif "float64 cannot work with" in message or "overflowing entries" in message:
        sizes = np.abs(case.X).max(), getattr(model, "radius", 1), getattr(model, "penalty", 1)
        assert any(isinstance(size, float) and abs(np.log10(size)) > 70 for size in sizes)
    else:
        assert family in ("primal", "dual"), message
        assert 'solver="auto"' in message
        return CONIC
    return None


def judge_fit(case, family, warned):
    model = case.model
    # A constant f is never silent, unless w·x is held below the last digit of b.
    assert np.ptp(case.scores[case.p > 0]) or warned or reach(case) < 1e-14
    if family == "mpm":
        if outsider.ellipsoids_hold(case):
            return None
        assert (model.ridge, UserWarning in warned) == (0, True)
        return SINGULAR
    if family == "robust":
        return outsider.confirm_trimming(case)
    if family == "streaming":
        return outsider.confirm_descent(case)
    if family == "nu" and ds.OverlapWarning in warned:
        outsider.confirm_hulls_meet(case)
        if not hasattr(model, "solution_") or model.solution_ is None:
            assert model.on_overlap == "extend"
            return LOCAL
    if not outsider.confirm_certificate(case):
        return UNSEEN
    if model.solution_.status == "optimal":
        return None
    assert ConvergenceWarning in warned
    if family in ("sgd", "primal", "dual"):
        return SHORT if family == "sgd" else CONIC
    found = measure(case.problem(), model.solution_)
    if family == "nu":
        assert model.kernel != "linear"
        assert found.distance < 2e-4 * found.spread
        return NEAR
    if reach(case) > 1e10:
        return EXTREME
    assert found.dual_rounding > model.tol * found.size
    return ROUNDING


def reach(case):
    """The size of the scores that an `UncertaintySetClassifier`'s radius or penalty allows."""
    model, spread = case.model, measure(case.problem(), case.model.solution_).spread
    return spread * model.radius_ if model.penalty is None else spread**2 / model.penalty
