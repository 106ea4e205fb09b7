"""What earlier releases pickled opens whole, gives the same outputs, and can still be worked with."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import dualsets as ds
from tests.storage import catalog
from tests.storage.archives import assert_outputs, key_of, load, needs_rows, pickles, record

# Some of the fits are meant to overlap, to be indefinite, or to stop early.
pytestmark = pytest.mark.filterwarnings(
    "ignore::dualsets.OverlapWarning",
    "ignore::sklearn.exceptions.ConvergenceWarning",
    "ignore:The covariances",
    # scikit-learn's own objects, when it is not the version that stored them.
    "ignore::sklearn.exceptions.InconsistentVersionWarning",
)
# A new fit differs by design, since a default has changed.
CORRECTED = {
    *(f"format-1/fitted/{name}.pickle" for name in ("any_default", "any_default_many", "mpm_default_rbf")),
    *(f"format-2/fitted/{name}.pickle" for name in ("any_calibrated", "any_perturbed")),
}


def entry(name):
    return key_of(name).split("/")[1]


@pytest.mark.parametrize("name", pickles())
def test_it_gives_the_same_outputs_and_can_be_stored_again(name):
    thing = load(name)
    again = pickle.loads(pickle.dumps(thing))
    assert_outputs(thing, name)
    # A model that is saved again leaves its rows out, as any other does.
    assert_outputs(again, name, skip=lambda path: "/fitted/" in name and needs_rows(path))
    assert repr(again) == repr(thing) or " at 0x" in repr(thing)


@pytest.mark.parametrize("name", pickles("loss", "kernel"))
def test_a_loss_or_kernel_equals_a_new_one_and_works_in_a_problem(name):
    thing, new = load(name), catalog.MAKERS[key_of(name)]()
    # A tabulated loss depends on the rounding of the machine that sampled it.
    if not entry(name).startswith("from_"):
        assert thing == new
        assert hash(thing) == hash(new)
    problem = catalog.problem("held")
    stored, fresh = (ds.solve(problem.replace(**{name.split("/")[1]: each})) for each in (thing, new))
    assert stored.primal_value == pytest.approx(fresh.primal_value, rel=2e-6)


@pytest.mark.parametrize("name", pickles("set"))
def test_a_set_has_its_distance_from_a_new_one(name):
    far = ds.ConvexHull(catalog.X + 10)
    stored, fresh = (ds.minimum_distance(U, far) for U in (load(name), catalog.MAKERS[key_of(name)]()))
    assert stored.distance == pytest.approx(fresh.distance, rel=2e-6)


@pytest.mark.parametrize("name", pickles("problem"))
def test_a_problem_has_the_same_optimum_and_can_be_changed(name):
    stored, fresh = load(name), catalog.MAKERS[key_of(name)]()
    for problem in stored, fresh:
        assert ds.solve(problem).primal_value == pytest.approx(record(name)["optimum"], rel=2e-6, abs=1e-8)
    values = [ds.solve(each.replace(loss=2 * each.loss)).primal_value for each in (stored, fresh)]
    assert values[0] == pytest.approx(values[1], rel=2e-6, abs=1e-8)


@pytest.mark.parametrize("name", pickles("solution"))
def test_a_solution_can_start_another(name):
    problem = catalog.problem(catalog.SOLUTIONS[entry(name)][0]).replace(radius=1.3)
    warm = ds.solve(problem, start=load(name))
    assert warm.status == "optimal"
    assert warm.primal_value == pytest.approx(ds.solve(problem).primal_value, rel=2e-6, abs=1e-8)


@pytest.mark.parametrize("name", pickles("stream"))
def test_sgd_goes_on_as_it_would_have(name):
    model = load(name)
    for each in pickle.loads(pickle.dumps(model)), model:
        assert_outputs(catalog.feed(each, entry(name), 1), name, "continued")


@pytest.mark.parametrize("name", pickles("unfitted", "fitted"))
def test_an_estimator_can_be_cloned_and_fitted_again(name):
    model, rows = load(name), catalog.new_rows(f"fitted/{entry(name)}")
    assert model.get_params().keys() == clone(model).get_params().keys()
    assert model._repr_html_()
    method = "decision_function" if hasattr(model, "decision_function") else "transform"
    values = getattr(catalog.fit(model, entry(name)), method)(rows)
    # A gap of 1e-6 leaves w free by about its square root.
    if "/fitted/" in name and name not in CORRECTED:
        stored = np.array(record(name)["outputs"][f".{method}"])
        assert_allclose(values, stored, atol=3e-3 * abs(stored).max())
    if name not in CORRECTED:
        fresh = catalog.fit(catalog.ESTIMATORS[entry(name)][1](), entry(name))
        assert_array_equal(values, getattr(fresh, method)(rows))
