"""A robust linear head for ten classes, beside logistic regression, on scikit-learn's digits.

Pixels run from 0 to 1. The robust heads minimize the hinge loss with every pixel free to move by up to a
given amount, an ℓ∞ error bar. Certified accuracy is the share of the test images that no attack of a size can
make wrong. It is exact for logistic regression, and a lower bound for the robust heads, whose pairs of
classes vote. Pairs suit error bars: a digit stays apart from each other one under far larger moves than from
all of them at once.
"""

from itertools import combinations

import numpy as np
from _common import parser, plt, save
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import dualsets as ds

ATTACKS = (0.05, 0.1, 0.15)
SHOWN = [(0, 6), (1, 7), (3, 8), (4, 9)]


def robust_head(size):
    return ds.UncertaintySetClassifier(
        "hinge", penalty=1e-3, perturbation=size, perturbation_norm=np.inf, multi_class="ovo", tol=1e-3
    )


def report(models, X, y):
    print(f"{'':<24}{'accuracy':>9}   certified at {', '.join(map(str, ATTACKS))}   95% sure at 0.1")
    for name, model in models.items():
        radii = ds.certified_radius(model, X, y, norm=np.inf)
        certified = "".join(f"{100 * np.mean(radii > size):8.1f}" for size in ATTACKS)
        promised = 1 - ds.error_bound(model, X, y, radius=0.1, norm=np.inf)
        print(f"{name:<24}{100 * model.score(X, y):9.1f}       {certified}{100 * promised:18.1f}")


def draw_weights(figure, name, weights):
    """Some pairs' w as images. An ℓ∞ attack gains ‖w‖₁, so a robust head uses few pixels."""
    for ax, (pair, w) in zip(figure.subplots(1, len(weights)), weights.items(), strict=True):
        limit = np.abs(w).max()
        ax.imshow(w.reshape(8, 8), cmap="RdBu", vmin=-limit, vmax=limit)
        ax.set(xticks=[], yticks=[], xlabel=f"{pair[0]} (red), {pair[1]} (blue)")
        ax.spines[:].set(visible=True, color="0.7")
    figure.suptitle(f"Weights: {name}", fontsize=10)


def main():
    args = parser(__doc__).parse_args()
    X, y = load_digits(n_class=3 if args.quick else 10, return_X_y=True)
    X, X_test, y, y_test = train_test_split(X / 16, y, train_size=0.5, stratify=y, random_state=0)
    models = {"logistic regression": LogisticRegression(max_iter=1000).fit(X, y)}
    for size in (0.1,) if args.quick else (0.05, 0.1):
        models[f"hinge, trained for {size}"] = robust_head(size).fit(X, y)
    report(models, X_test, y_test)

    fig = plt.figure(figsize=(9.5, 3.6))
    left, right = fig.subfigures(1, 2, width_ratios=[1.05, 1])
    ds.plot.robustness(models, X_test, y_test, left.subplots(), norm=np.inf).set(
        title="An ℓ∞ attack on digits"
    )
    first, *_, last = models
    top, bottom = right.subfigures(2, 1)
    pairs = list(combinations(models[last].classes_.tolist(), 2))
    shown, by_class, by_pair = pairs if args.quick else SHOWN, models[first].coef_, models[last].coef_
    draw_weights(top, first, {(a, b): by_class[b] - by_class[a] for a, b in shown})
    draw_weights(bottom, last, {pair: by_pair[pairs.index(pair)] for pair in shown})
    save(fig, args, "robust_digits")


if __name__ == "__main__":
    main()
