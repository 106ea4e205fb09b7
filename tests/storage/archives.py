"""Reading the archives that write.py makes."""

import io
import json
import pickle
import tarfile
from functools import cache
from pathlib import Path

import joblib
import numpy as np

from tests.storage.catalog import new_rows
from tests.storage.outputs import outputs


@cache
def files():
    """The contents of each file, by names such as "format-1/fitted/nu_rbf.pickle"."""
    contents = {}
    for path in sorted(Path(__file__).parent.glob("*.tar.xz")):
        with tarfile.open(path) as archive:
            prefix = path.name.removesuffix(".tar.xz")
            contents |= {f"{prefix}/{member.name}": archive.extractfile(member).read() for member in archive}
    return contents


def pickles(*kinds):
    """The names of the plain pickles of these kinds of object, or of every stored file."""
    if not kinds:
        return [name for name in files() if not name.endswith(".json")]
    return [name for name in files() if name.endswith(".pickle") and name.split("/")[1] in kinds]


def key_of(name):
    """The file's entry in the catalog."""
    return name.partition("/")[2].rpartition(".")[0]


def load(name):
    return joblib.load(io.BytesIO(files()[name])) if name.endswith("joblib") else pickle.loads(files()[name])


def record(name):
    return json.loads(files()[f"{name.rpartition('.')[0]}.json"])


def needs_rows(path):
    """Whether a saved model may lack this output."""
    return bool({"sets", "sets_", "worst_rows", "closest_points", "closest_points_"} & {*path.split(".")})


def assert_outputs(thing, name, part="outputs", skip=lambda path: False):
    """Whatever could be read from the object when it was stored reads the same from `thing`."""
    now = outputs(thing, new_rows(key_of(name)), skip=skip)
    for path, value in record(name)[part].items():
        if skip(path):
            continue
        assert path in now, f"{name} has lost {path}"
        if np.asarray(value).dtype.kind == "f":
            assert np.shape(now[path]) == np.shape(value), name + path
            # SGD makes random features in float32, so its last digits depend on the processor.
            tol = 1e-5 if part == "continued" else 1e-8
            np.testing.assert_allclose(now[path], value, rtol=tol, atol=tol, err_msg=name + path)
        else:
            assert now[path] == value, name + path
