"""What error bars and other norms buy, on scikit-learn's breast-cancer data with standardized columns.

Noise   Gaussian noise is added to all the rows. Its standard deviation is known: 3 in a random half of the
        columns, of the rows or of the entries, and 0.1 elsewhere. An SVM is tuned on 100 rows, with and
        without those as its error bars, and tested on the rest.
Attack  SVMs that are trained against boxes of several sizes meet an ℓ∞ attack on their test rows.
Path    Logistic regression's coefficients, as an ℓ₁ penalty falls.
"""

import warnings

import numpy as np
from _common import COLORS, parser, plt, save
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import dualsets as ds

CANCER = load_breast_cancer()
X, Y = scale(CANCER.data), CANCER.target
NOISE = {"column": (1, X.shape[1]), "row": (len(X), 1), "entry": X.shape}
PLAIN = {"penalty": [10, 1, 0.1, 0.01]}
ROBUST = {"penalty": [1, 0.1], "perturbation": [1, 0.5, 0.25]}


def noisy_accuracies(shape, seed):
    """Without the error bars, and with them."""
    rng = np.random.default_rng(seed)
    bars = np.broadcast_to(np.where(rng.random(shape) < 0.5, 3.0, 0.1), X.shape)
    noisy = X + bars * rng.standard_normal(X.shape)
    rows, test, y, y_test, bars, _ = train_test_split(
        noisy, Y, bars, train_size=100, stratify=Y, random_state=seed
    )
    svm = ds.UncertaintySetClassifier("hinge", tol=1e-3)
    plain = ds.PathSearchCV(svm, PLAIN, cv=3).fit(rows, y)
    robust = ds.PathSearchCV(svm, ROBUST, cv=3).fit(rows, y, error_bars=bars)
    return 100 * plain.score(test, y_test), 100 * robust.score(test, y_test)


def draw_noise(ax, kinds, splits):
    print("noise by   without   with error bars   difference ± its standard error")
    for place, kind in enumerate(kinds):
        runs = np.array([noisy_accuracies(NOISE[kind], seed) for seed in range(splits)])
        (without, within), gains = runs.mean(axis=0), np.diff(runs)
        error = gains.std() / np.sqrt(max(splits - 1, 1))
        print(f"{kind:<8} {without:8.1f} {within:14.1f} {gains.mean():+14.1f} ± {error:.1f}")
        places = [place - 0.17, place + 0.17]
        ax.plot(places, runs.T, color="0.8", lw=0.6, zorder=1)
        dots = [ax.scatter(places[k], runs[:, k].mean(), s=30, color=COLORS[k]) for k in range(2)]
    ax.legend(dots, ["without error bars", "with error bars"])
    ax.set_xticks(range(len(kinds)), [f"by {kind}" for kind in kinds])
    ax.set(title="Noise of known sizes (a line for each split)", ylabel="test accuracy, %")


def draw_attack(ax):
    rows, test, y, y_test = train_test_split(X, Y, test_size=0.5, stratify=Y, random_state=0)
    svm, models = {"loss": "hinge", "penalty": 0.01, "perturbation_norm": np.inf}, {}
    print("\ntrained for   features used   accuracy at an attack of 0, 0.2 and 0.5")
    for size in (0, 0.2, 0.5):
        model = ds.UncertaintySetClassifier(perturbation=size, **svm).fit(rows, y)
        radii, used = ds.certified_radius(model, test, y_test, norm=np.inf), np.count_nonzero(model.coef_)
        print(f"{size:<11} {used:15}  ", *(f"{100 * np.mean(radii > at):6.1f}" for at in (0, 0.2, 0.5)))
        models[f"trained for {size}"] = model
    ds.plot.robustness(models, test, y_test, ax, norm=np.inf).set(title="An ℓ∞ attack", xlim=(0, 1.5))


def draw_path(ax, points):
    penalties = np.geomspace(0.35, 0.01, points)
    problem = ds.Problem(X, Y, ds.Logistic(), norm=1, norm_penalty=1, fit_margin=False)
    path = np.array([s.coef for s in ds.solve_path(problem.replace(norm_penalty=p) for p in penalties)])
    print(f"\nThe ℓ₁ path ends with {np.count_nonzero(path[-1])} of {X.shape[1]} features.")
    order = np.argsort(-np.abs(path).max(axis=0))
    ax.plot(penalties, path[:, order[4:]], color="0.7", lw=0.8)
    ax.plot(penalties, path[:, order[:4]], label=CANCER.feature_names[order[:4]])
    ax.set(title="The ℓ₁ path", xlabel="norm_penalty", ylabel="coefficient", xscale="log")
    ax.invert_xaxis()
    ax.legend()


def main():
    args = parser(__doc__).parse_args()
    # A grid may reach a setting whose optimum is w = 0. That one loses the search.
    warnings.simplefilter("ignore", ds.OverlapWarning)
    fig, axes = plt.subplots(1, 3, figsize=(10, 3.2))
    draw_noise(axes[0], *((["column"], 1) if args.quick else (NOISE, 15)))
    draw_attack(axes[1])
    draw_path(axes[2], 3 if args.quick else 40)
    save(fig, args, "uncertain_features")


if __name__ == "__main__":
    main()
