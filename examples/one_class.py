"""The one-class SVM as the duality with one set: a reduced hull against the origin, then the RBF kernel."""

import numpy as np
from _common import parser, plt, save

import dualsets as ds


def main():
    args, generator = parser(__doc__).parse_args(), np.random.default_rng(0)
    X = np.r_[generator.normal([2, 3.5], 0.5, (70, 2)), generator.normal([4, 2], 0.5, (70, 2))]
    fig, axes = plt.subplots(1, 2, figsize=(8, 3.8))
    for ax, kernel in zip(axes, ["linear", "rbf"], strict=True):
        model = ds.OneClassSVM(nu=0.15, kernel=kernel).fit(X)
        ds.plot.classifier(model, X, ax=ax).set_title(f'nu=0.15, kernel="{kernel}"')
        print(f"{kernel}: {np.mean(model.predict(X) < 0):.1%} outliers, {model.solution_}")
    save(fig, args, "one_class")


if __name__ == "__main__":
    main()
