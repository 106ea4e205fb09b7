"""A study to copy: tune four robust classifiers, and compare them under three kinds of harm.

The data is scikit-learn's breast-cancer set, split in half. Every figure is a mean over the splits.
flipped  A share of the training labels is flipped, and each model is tuned again on those labels.
shifted  All the test rows move by one random vector, whose entries are ± this many standard deviations.
attack   Each test row moves in its own worst direction, by this Euclidean length. The accuracy is exact.
"""

import warnings
from collections import defaultdict

import numpy as np
from _common import parser, plt, save
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import dualsets as ds

# MPM weighs the classes equally, and so do the others here.
SVM = {"class_weight": "balanced", "tol": 1e-3}
# Each grid begins with its most robust setting, which therefore wins a tie.
MODELS = {
    "ν-SVM": (ds.NuSVC(kernel="linear", **SVM), {"nu": [0.9, 0.7, 0.4, 0.15]}),
    "MPM": (ds.MPMClassifier(), {"ridge": [10, 1, 0.1, 0.01]}),
    "error-bar SVM": (ds.UncertaintySetClassifier("hinge", **SVM), {"perturbation": [1, 0.5, 0.25, 0.1]}),
    "Wasserstein SVM": (
        ds.WassersteinClassifier(**SVM),
        {"epsilon": [0.3, 0.1, 0.03], "label_cost": [2, np.inf]},
    ),
}
HARMS = {"flipped": [0, 0.15, 0.3], "shifted": [0, 0.5, 1, 1.5, 2], "attack": [0, 0.5, 1, 1.5, 2]}
AXES = ["share of training labels flipped", "shift of every test feature", "length of the attack"]


def tuned(name, X, y):
    return ds.PathSearchCV(*MODELS[name], cv=3).fit(X, y)


def one_split(X, y, seed, harms):
    """Yield a model's name, a kind of harm, and the test accuracy at each size of it."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
    scaler, rng = StandardScaler().fit(X), np.random.default_rng(seed)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    draws, shifts = rng.random(len(y)), rng.choice([-1, 1], (20, X.shape[1]))
    for name in MODELS:
        models = [tuned(name, X, np.where(draws < share, 1 - y, y)) for share in harms["flipped"]]
        clean, radii = models[0], ds.certified_radius(models[0], X_test, y_test)
        shifted = [[clean.score(X_test + size * u, y_test) for u in shifts] for size in harms["shifted"]]
        yield name, "flipped", [model.score(X_test, y_test) for model in models]
        yield name, "shifted", np.mean(shifted, axis=1)
        yield name, "attack", [np.mean(radii > length) for length in harms["attack"]]


def main():
    args = parser(__doc__).parse_args()
    harms = {harm: sizes[:1] for harm, sizes in HARMS.items()} if args.quick else HARMS
    # A grid may reach a setting whose optimum is w = 0. That one loses the search.
    warnings.simplefilter("ignore", ds.OverlapWarning)
    results = defaultdict(list)
    for seed in range(1 if args.quick else 4):
        for name, harm, accuracies in one_split(*load_breast_cancer(return_X_y=True), seed, harms):
            results[harm, name].append(100 * np.array(accuracies))

    fig, axes = plt.subplots(1, 3, figsize=(9, 3))
    for ax, (harm, sizes), label in zip(axes, harms.items(), AXES, strict=True):
        print(f"\n{harm:<16}", *(f"{size:>6g}" for size in sizes))
        for name in MODELS:
            runs = np.array(results[harm, name])
            print(f"{name:<16}", *(f"{mean:6.1f}" for mean in runs.mean(axis=0)))
            errors = runs.std(axis=0) / np.sqrt(max(len(runs) - 1, 1))
            ax.errorbar(sizes, runs.mean(axis=0), errors, marker="o", capsize=2, label=name)
        ax.set(xlabel=label, xticks=sizes)
    axes[0].set_ylabel("test accuracy, % (± standard error)")
    axes[-1].legend()
    save(fig, args, "study")


if __name__ == "__main__":
    main()
