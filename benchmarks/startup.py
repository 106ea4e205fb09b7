"""A new process that imports, fits and predicts on 500 rows, against the same with scikit-learn's SVC.

Each figure is the median of the ratios of runs that take turns. Run it after `pip install .`, which
leaves the bytecode that a user has and a clone may lack. The target is 1.5.
"""

import argparse
import subprocess
import sys
from functools import partial

import numpy as np
from _common import best_time, machine, print_header, print_row

SCRIPT = """
import numpy as np
from {module} import *
random = np.random.default_rng(0)
y = random.choice([-1, 1], 500)
X = random.standard_normal((500, 10)) + 0.4 * y[:, None]
{model}.fit(X, y).predict(X)
"""
MODELS = [
    "SVC()",
    "NuSVC()",
    "OneClassSVM()",
    "UncertaintySetClassifier()",
    "WassersteinClassifier()",
    "MPMClassifier()",
    "RobustNuSVC()",
    "KernelSGDClassifier()",
    "MinimumDistanceClassifier(lambda X: ReducedConvexHull(X, 0.01))",
]


def seconds(module, model):
    command = [sys.executable, "-P", "-c", SCRIPT.format(module=module, model=model)]
    return best_time(partial(subprocess.run, command, check=True))[0]


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--repeats", type=int, default=5)
    repeats = options.parse_args().repeats
    print(machine())
    print_header("Estimator", "Seconds", "Over scikit-learn's")
    for model in MODELS:
        times = np.array(
            [[seconds("dualsets", model), seconds("sklearn.svm", "SVC()")] for _ in range(repeats)]
        )
        print_row(model.partition("(")[0], np.median(times[:, 0]), np.median(times[:, 0] / times[:, 1]))
