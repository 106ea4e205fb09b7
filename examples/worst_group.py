"""Each group's test accuracy, with and without WorstGroup, where a column misleads in the small groups."""

import numpy as np
from _common import parser, plt, save

import dualsets as ds

GROUPS = ["negative, common", "negative, rare", "positive, common", "positive, rare"]


def sample(rows, generator):
    """The first column tells the class everywhere. The second tells it better, but wrongly in a tenth."""
    y, rare = generator.choice([-1, 1], rows), generator.random(rows) < 0.1
    signal = np.c_[y, 1.5 * np.where(rare, -y, y), np.zeros((rows, 3))]
    return signal + generator.standard_normal(signal.shape), y, 2 * (y > 0) + rare


def main():
    args, generator = parser(__doc__).parse_args(), np.random.default_rng(0)
    X, y, groups = sample(1000 if args.quick else 5000, generator)
    X_test, y_test, test_groups = sample(20_000, generator)
    fig, ax = plt.subplots(figsize=(6.5, 3.2))
    for shift, name, weights in [(-0.2, "The mean loss", None), (0.2, "WorstGroup()", ds.WorstGroup())]:
        model = ds.UncertaintySetClassifier("logistic", reweighting=weights).fit(X, y, subgroups=groups)
        right = model.predict(X_test) == y_test
        accuracies = 100 * np.append(np.bincount(test_groups, right) / np.bincount(test_groups), right.mean())
        ax.bar_label(ax.bar(np.arange(5) + shift, accuracies, 0.4, label=name), fmt="%.0f")
        print(f"{name}: {accuracies[-1]:.1f}% of all rows, and {accuracies.min():.1f}% in the worst group")
    ax.set_xticks(range(5), [*GROUPS, "all rows"])
    ax.set(ylabel="Test accuracy (%)", ylim=(0, 100))
    fig.legend(loc="outside upper center", ncols=2)
    save(fig, args, "worst_group")


if __name__ == "__main__":
    main()
