"""Data, timing and reporting for the benchmarks."""

import argparse
import os
import platform
import sys
import time
import tracemalloc
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info


def parser(description):
    result = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    result.add_argument(
        "folder",
        nargs="?",
        type=Path,
        help="holds NAME.csv.gz (a header, the label last) or NAME.svm.gz; without it, data is generated",
    )
    return result


def read(folder, name):
    """A data set as it is stored: dense from a CSV file, or sparse from a LIBSVM one."""
    table, libsvm = Path(folder) / f"{name}.csv.gz", Path(folder) / f"{name}.svm.gz"
    if table.exists():
        columns = np.loadtxt(table, delimiter=",", skiprows=1)
        return np.ascontiguousarray(columns[:, :-1]), columns[:, -1].astype(int)
    if not libsvm.exists():
        raise SystemExit(f"Found neither {table} nor {libsvm}.")
    X, y = load_svmlight_file(libsvm)
    # scikit-learn's SVMs take 32-bit indices only.
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, y.astype(int)


def load(folder, name):
    """A data set, shuffled, and standardized if it is dense."""
    X, y = read(folder, name)
    order = np.random.default_rng(0).permutation(len(y))
    return (X if sparse.issparse(X) else StandardScaler().fit_transform(X))[order], y[order]


def gaussians(rows, columns, seed=0):
    """Two unit Gaussians whose means are 2 apart. The least error is 16%."""
    generator = np.random.default_rng(seed)
    y = generator.choice([-1, 1], rows)
    X = generator.standard_normal((rows, columns))
    X += (y / np.sqrt(columns))[:, None]
    return X, y


def best_time(function, repeats=1):
    """The least time of `repeats` calls, in seconds, and the last call's result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def best_times(functions, repeats):
    """Each function's least time. They take turns, so that a busy spell of the machine slows them all."""
    return np.min([[best_time(function)[0] for function in functions] for _ in range(repeats)], axis=0)


def extra_bytes(function):
    """The most that a call holds at once. Tracing slows it, so it is timed in another call."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def peak_megabytes():
    """The most memory that this process has held. macOS counts it in bytes, and Linux in kibibytes."""
    import resource  # Not on Windows, where the other benchmarks still run.

    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


def print_row(*cells):
    """One line of a Markdown table."""
    print("| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print("|" + "---|" * len(names))


def machine(*packages):
    """The hardware, and the versions of what was timed."""
    blas = {library.get("architecture") for library in threadpool_info() if library["user_api"] == "blas"}
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn", *packages))
    return (
        f"{os.cpu_count()} cores, {platform.machine()}, BLAS kernels for {'/'.join(sorted(map(str, blas)))}; "
        f"Python {platform.python_version()}, {versions}"
    )
