"""What is pickled today: it has a format number, no cached values, and the rows once at most."""

import copy
import inspect
import io
import pickle
import re
from functools import cached_property

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import dualsets as ds
from dualsets._legacy.names import Retired
from dualsets._utils import storage
from tests.cases import blobs
from tests.storage import catalog, subclasses
from tests.storage.archives import load, pickles
from tests.storage.outputs import outputs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def contents(thing):
    """Each of this library's objects in the pickle of `thing`, with the names of its stored fields."""
    found = []

    class Watcher(pickle.Pickler):
        def reducer_override(self, part):
            ours = any(cls.__module__.startswith("dualsets") for cls in type(part).__mro__)
            if ours and not isinstance(part, type):
                state = (*part.__reduce_ex__(4), None)[2]
                found.append((part, set(state) if isinstance(state, dict) else set()))
            return NotImplemented

    Watcher(io.BytesIO()).dump(thing)
    return found


def is_cached(part, name):
    member = getattr(type(part), name, None)
    return name == "_remembered" or (
        isinstance(member, cached_property) and member.func.__module__.startswith("dualsets")
    )


def descendants(cls):
    return {cls}.union(*map(descendants, cls.__subclasses__()))


@pytest.mark.parametrize("name", [name for name in ds.__all__ if inspect.isclass(getattr(ds, name))])
def test_every_public_class_has_a_format_number(name):
    assert issubclass(getattr(ds, name), storage.Stored | Exception)


def test_no_class_assigns_to_a_value_that_pickles_leave_out():
    for cls in descendants(storage.Stored):
        cached = any(
            isinstance(member, cached_property) for base in cls.__mro__ for member in vars(base).values()
        )
        if cached and cls.__module__.startswith("dualsets"):
            targets = re.findall(
                r"^ *(self\.[\w., ]+?)(?::[^=\n]+)? = ", inspect.getsource(cls), re.MULTILINE
            )
            for name in re.findall(r"self\.(\w+)", " ".join(targets)):
                assert not isinstance(getattr(cls, name, None), cached_property), f"{cls.__name__}.{name}"


@pytest.mark.parametrize("name", [name for name in pickles() if name.endswith(".pickle")])
def test_cached_values_are_neither_loaded_nor_stored(name):
    thing = load(name)
    assert isinstance(thing, storage.Stored | Exception) or type(thing).__module__.startswith("sklearn")
    for part, _ in contents(thing):
        # A user's set may keep the `_size` that it came with, which is still right.
        assert {field for field in getattr(part, "__dict__", ()) if is_cached(part, field)} <= {"_size"}
    if isinstance(thing, ds.Problem):
        ds.solve(thing)
    outputs(thing, catalog.new_rows(name.partition("/")[2].removesuffix(".pickle")))
    for part, fields in contents(thing):
        assert not [field for field in fields if is_cached(part, field)], type(part)
        assert not isinstance(part, Retired), "What held a Retired object has not converted it."


@pytest.mark.parametrize("key", ["loss/hinge", "problem/rbf", "solution/path", "fitted/nu_subclass"])
@pytest.mark.parametrize("library", [pickle, joblib])
def test_a_newer_format_is_refused_before_its_modules_are_looked_for(monkeypatch, library, key):
    thing, buffer = catalog.MAKERS[key](), io.BytesIO()
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", storage.FORMAT + 1)
        library.dump([thing], buffer)
    module = type(thing).__module__.encode()
    moved = buffer.getvalue().replace(module, module[:-3] + b"new")
    for content in buffer.getvalue(), moved:
        with pytest.raises(ValueError, match=f"format {storage.FORMAT + 1}.*Upgrade dualsets"):
            library.load(io.BytesIO(content))


def test_a_migration_reaches_subclasses_and_only_older_formats(monkeypatch):
    old = pickle.dumps(subclasses.Labelled())
    monkeypatch.setattr(storage, "FORMAT", storage.FORMAT + 1)
    step = storage.FORMAT - 1, lambda state: state.update(nu=state["nu"] / 2)
    monkeypatch.setitem(storage.MIGRATIONS, ds.NuSVC, [*storage.MIGRATIONS[ds.NuSVC], step])
    model = pickle.loads(old)
    assert model.nu == pickle.loads(pickle.dumps(model)).nu == copy.copy(model).nu == 0.25


@pytest.mark.parametrize(
    "key",
    ["loss/own_slotted", "loss/own_state", "problem/laplacian", "solution/weighted", "fitted/nu_rbf"],
)
def test_copies_read_the_same(key):
    thing, rows = catalog.MAKERS[key](), catalog.new_rows(key)
    expected = outputs(thing, rows)
    for duplicate in copy.copy(thing), copy.deepcopy(thing), pickle.loads(pickle.dumps(thing, protocol=0)):
        assert outputs(duplicate, rows) == expected
    assert joblib.hash(thing) == joblib.hash(thing)


@pytest.mark.parametrize("library", [pickle, joblib])
@pytest.mark.parametrize(
    "form", [np.array, lambda X: X + 1000, sparse.csr_array], ids=["near", "far", "sparse"]
)
@pytest.mark.parametrize("weights", [None, np.arange(400) % 9], ids=["even", "some zero"])
def test_the_rows_are_stored_once(library, form, weights):
    def size(thing):
        library.dump(thing, buffer := io.BytesIO())
        return buffer.tell()

    X, y = blobs(200, d=60, shift=2)
    X = form(X)
    for model in ds.NuSVC(kernel="linear"), ds.UncertaintySetClassifier():
        assert size(clone(model).fit(X, y, weights).solution_) < 1.15 * size(X)
    problem = ds.Problem(X, y, ds.Quadratic(), sample_weight=weights)
    assert size([problem, *ds.solve_path([problem, problem.replace(radius=2)])]) < 1.2 * size(X)


def test_what_joblib_maps_from_its_file_keeps_its_sets(tmp_path, monkeypatch):
    model = catalog.MAKERS["fitted/nu_subclass"]()
    joblib.dump(model.solution_, tmp_path / "model")
    monkeypatch.setattr("dualsets._rows.source.SMALL_BYTES", 100)
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert outputs(mapped, catalog.NEW) == outputs(model.solution_, catalog.NEW)
