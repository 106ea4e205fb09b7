"""Write an archive of pickles, with their outputs, that later versions are held to.

    python -m tests.storage.write tests/storage/format-3.tar.xz

An archive is written once, by the code that is being released. It has the entries of the catalog that no
other archive has, and those that are stored in `OTHER_WAYS`. format-1.tar.xz is from commit 5b4f255, which
was ahead of this folder on PYTHONPATH (with python -P).
"""

import io
import json
import pickle
import sys
import tarfile
import warnings
from pathlib import Path

import joblib

import dualsets as ds
from tests.storage import catalog
from tests.storage.archives import key_of, needs_rows, pickles
from tests.storage.outputs import outputs

# These are also stored by joblib, and by pickle's oldest protocol.
OTHER_WAYS = (
    "loss/own",
    "set/level",
    "problem/rbf",
    "solution/path",
    "fitted/any_linear",
    "fitted/nu_rbf_many",
    "fitted/mpm_linear",
    "fitted/robust_rbf",
    "stream/sgd_features",
)


def files(key, thing):
    """The contents of an object's files, by their suffixes."""
    kind, name = key.split("/")
    rows = catalog.new_rows(key)
    # A saved model has no sets. Whatever it does have must read as it did before it was saved.
    live, saved = outputs(thing, rows), outputs(pickle.loads(pickle.dumps(thing)), rows)
    record = {"outputs": {path: live[path] for path in live if path in saved or not needs_rows(path)}}
    if kind == "problem":
        record["optimum"] = ds.solve(thing).primal_value
    contents = {"pickle": pickle.dumps(thing)}
    if key in OTHER_WAYS:
        joblib.dump(thing, buffer := io.BytesIO())
        contents |= {"joblib": buffer.getvalue(), "pickle0": pickle.dumps(thing, protocol=0)}
    if kind == "stream":
        record["continued"] = outputs(catalog.feed(thing, name, 1), rows)
    return contents | {"json": json.dumps(record).encode()}


def write(path, makers):
    with tarfile.open(path, "w:xz") as archive, warnings.catch_warnings(action="ignore"):
        for key, make in makers.items():
            for suffix, content in files(key, make()).items():
                member = tarfile.TarInfo(f"{key}.{suffix}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    own = Path(sys.argv[1]).name.removesuffix(".tar.xz")
    held = {key_of(name) for name in pickles() if not name.startswith(f"{own}/")} - set(OTHER_WAYS)
    write(sys.argv[1], {key: make for key, make in catalog.MAKERS.items() if key not in held})
