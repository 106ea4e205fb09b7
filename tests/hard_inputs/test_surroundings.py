"""Ctrl-C, a package that cannot be written to, and requests that are too large."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import cvxpy
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dualsets as ds
from _dualsets import rbf
from dualsets._solvers import low_rank
from dualsets._solvers.newton import solver as newton
from tests.cases import blobs
from tests.hard_inputs.routes import make

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and permissions")


def assert_stops_promptly(call, entered=None):
    """Ctrl-C comes 0.1 s after the call starts, or after the event `entered`. It must end the call."""
    sent, over = [], threading.Event()

    def press():
        if (entered is None or entered.wait(60)) and not over.wait(0.1):
            sent.append(time.monotonic())
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # A test run in the background starts with the signal ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        over.set()
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - sent[0] < 2


def entering(monkeypatch, module, name):
    """An event that is set once a module calls its function of that name."""
    event, function = threading.Event(), getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **options: (event.set(), function(*args, **options))[1])
    return event


LONG_FITS = [
    ("nu-rbf", {}, 50_000),
    ("kernel", {"kernel": "laplacian"}, 50_000),
    ("features", {"n_components": 2048}, 50_000),
    ("robust-rbf", {}, 50_000),
    ("mpm-rbf", {}, 50_000),
    ("sgd", {"max_iter": 10**10, "tol": 1e-12}, 1000),
    ("streaming-features", {"epochs": 10**6}, 1000),
    ("streaming-kernel", {}, 50_000),
]


@posix
@pytest.mark.parametrize(("route", "changes", "rows"), LONG_FITS, ids=[fit[0] for fit in LONG_FITS])
def test_ctrl_c_stops_a_fit_and_keeps_the_last_one(route, changes, rows):
    # Enough rows to compile the loops, which is not what is interrupted here.
    X, y = blobs(300, d=2)
    model = make(route).fit(X, y)
    scores, long = model.decision_function(X), blobs(rows, d=10)
    assert_stops_promptly(lambda: model.set_params(**changes).fit(*long))
    assert_array_equal(model.decision_function(X), scores)


@posix
def test_ctrl_c_stops_newton(monkeypatch):
    problem = ds.Problem(*blobs(10_000, d=500), ds.NuHinge(0.5))
    assert_stops_promptly(lambda: ds.solve(problem), entering(monkeypatch, newton, "start_at"))


@posix
def test_ctrl_c_stops_the_low_rank_route(monkeypatch):
    problem = ds.Problem(*blobs(1000), ds.EstimationError(1), kernel=ds.RBF(2), radius=1e4)
    assert_stops_promptly(lambda: ds.solve(problem), entering(monkeypatch, low_rank, "restated_points"))


@posix
@pytest.mark.parametrize("route", ["nu-rbf", "nu-laplacian", "features", "streaming-features"])
def test_ctrl_c_stops_a_prediction(route):
    model = make(route, **{"n_components": 1024} if "features" in route else {}).fit(*blobs(400, d=4))
    rows = np.random.default_rng(0).random((2_000_000, 4))
    assert_stops_promptly(lambda: model.predict(rows))


CONIC_FIT = """
import dataclasses, os, signal, threading, time
import cvxpy
import dualsets as ds
from _dualsets import rbf
from dualsets._solvers.conic import attempts as conic_run
from tests.cases import blobs

signal.signal(signal.SIGINT, signal.default_int_handler)
# Once within these tolerances, ECOS answers the signal with its point and keeps no record of it.
conic_run._ECOS.update(dict.fromkeys(conic_run._ECOS, 1e-30))
# A fast machine would finish SCS's problem about when the signal comes.
conic_run._SOLVERS["SCS"].attempts[0][2].update(eps_abs=1e-30, eps_rel=1e-30)
# SCS itself drops a signal that comes while it factors its matrix, and ECOS waits, so they get small ones.
for name, shape in ("SCS", (300, 5)), ("ECOS", (1500, 20)), ("CLARABEL", (1500, 60)):
    if name not in cvxpy.installed_solvers():
        continue
    problem = ds.Problem(*blobs(*shape), ds.Exponential(), radius=100)
    solver, sent = conic_run._SOLVERS[name], []

    def call(solve, solver=solver):
        if not sent:
            sent.append(time.monotonic() + 0.2)
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        return solver.call(solve)

    conic_run._SOLVERS[name] = dataclasses.replace(solver, call=call)
    try:
        ds.solve(problem, solver="primal", conic_solver=name, tol=1e-12)
    except KeyboardInterrupt:
        print("stopped", name, time.monotonic() - sent[0] < 2, flush=True)
"""


@posix
def test_ctrl_c_stops_each_conic_solver():
    """In a process of its own, because Clarabel's thread runs on after its caller has stopped waiting."""
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", CONIC_FIT], cwd=root, text=True, timeout=100)
    for name in {"SCS", "ECOS", "CLARABEL"} & set(cvxpy.installed_solvers()):
        assert f"stopped {name} True" in output


READ_ONLY_FIT = """
import os, sys, tempfile

def refuse(*args, **options):
    raise PermissionError(13, "Read-only file system")

# Permissions do not bind the superuser.
if os.geteuid() == 0:
    os.makedirs = tempfile.TemporaryFile = refuse
import dualsets as ds
assert ds.__file__.startswith(sys.argv[1])
print(ds.RandomFourierFeatures(n_components=6).fit_transform([[-1], [1]]).shape)
"""


@posix
def test_a_fit_writes_nothing(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(ds.__file__).parent, tmp_path / "dualsets", ignore=ignored)
    shutil.copytree(Path(rbf.__file__).parent, tmp_path / "_dualsets")
    before = set(tmp_path.rglob("*"))
    folders = [tmp_path, *filter(Path.is_dir, tmp_path.rglob("*"))]
    places = dict.fromkeys(("PYTHONPATH", "HOME", "XDG_CACHE_HOME"), str(tmp_path))
    for folder in folders:
        folder.chmod(0o555)
    try:
        output = subprocess.check_output(
            [sys.executable, "-B", "-W", "error", "-c", READ_ONLY_FIT, str(tmp_path)],
            cwd=tmp_path,
            env=os.environ | places,
        )
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert output.strip() == b"(2, 6)"
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("route", "changes", "shape", "remedy"),
    [
        ("primal", {"kernel": "rbf"}, (6000, 1), 'GB.*solver="auto"'),
        ("dual", {}, (2_400_000, 1), 'GB.*solver="auto"'),
        ("nu-rbf", {}, (2_000_002, 1), "2,000,002.*random features"),
        ("kernel", {}, (2_000_002, 1), "2,000,002.*random features"),
        ("robust-rbf", {}, (2_000_002, 1), "2,000,002.*random features"),
        ("mpm-rbf", {}, (2_000_002, 1), "2,000,002.*random features"),
        ("streaming-kernel", {}, (500_002, 1), "500,002.*random features"),
        ("features", {"n_components": 10**6}, (4, 5001), "GB.*linear kernel"),
    ],
)
def test_a_request_that_is_too_large_is_refused_with_its_size(route, changes, shape, remedy):
    X, y = blobs(shape[0] // 2, d=shape[1])
    with pytest.raises(ValueError, match=remedy):
        make(route, **changes).fit(X, y)
