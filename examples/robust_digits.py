"""A robust linear head for ten classes, beside logistic regression, on scikit-learn's digits.

Pixels run from 0 to 1. The robust heads minimize the hinge loss with every pixel free to move by up to a
given amount, an ℓ∞ error bar. Each class has one score and the greatest wins, so the certified accuracy is
exact: it is the share of the test images that no attack of that size can make wrong.
"""

import numpy as np
from _common import parser, plt, save
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import dualsets as ds

ATTACKS = (0.05, 0.1, 0.15)


def robust_head(size):
    return ds.UncertaintySetClassifier(
        "hinge", penalty=1e-3, perturbation=size, perturbation_norm=np.inf, multi_class="ovr", tol=1e-3
    )


def report(models, X, y):
    print(f"{'':<24}{'accuracy':>9}   certified at {', '.join(map(str, ATTACKS))}   95% sure at 0.1")
    for name, model in models.items():
        radii = ds.certified_radius(model, X, y, norm=np.inf)
        certified = "".join(f"{100 * np.mean(radii > size):8.1f}" for size in ATTACKS)
        promised = 1 - ds.error_bound(model, X, y, radius=0.1, norm=np.inf)
        print(f"{name:<24}{100 * model.score(X, y):9.1f}       {certified}{100 * promised:18.1f}")


def draw_weights(axes, name, model):
    """Each class's w as an image. An ℓ∞ attack gains ‖w‖₁, so the robust head uses few pixels."""
    limit = np.abs(model.coef_).max()
    for ax, label, w in zip(axes, model.classes_, model.coef_, strict=True):
        ax.imshow(w.reshape(8, 8), cmap="RdBu", vmin=-limit, vmax=limit)
        ax.set(xticks=[], yticks=[], xlabel=label)
        ax.spines[:].set(visible=True, color="0.7")
    axes[0].figure.suptitle(f"Weights of {name}", fontsize=10)


def main():
    args = parser(__doc__).parse_args()
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(
        X / 16, y, train_size=100 if args.quick else 0.5, stratify=y, random_state=0
    )
    models = {"logistic regression": LogisticRegression(max_iter=1000).fit(X, y)}
    for size in (0.1,) if args.quick else (0.05, 0.1):
        models[f"hinge, trained for {size}"] = robust_head(size).fit(X, y)
    report(models, X_test, y_test)

    fig = plt.figure(figsize=(9, 4))
    left, right = fig.subfigures(1, 2, width_ratios=[1.2, 1])
    ds.plot.robustness(models, X_test, y_test, left.subplots(), norm=np.inf).set(
        title="An ℓ∞ attack on digits"
    )
    first, *_, last = models
    for part, name in zip(right.subfigures(2, 1), (first, last), strict=True):
        draw_weights(part.subplots(2, 5).ravel(), name, models[name])
    save(fig, args, "robust_digits")


if __name__ == "__main__":
    main()
