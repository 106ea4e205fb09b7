"""Design an uncertainty set, and train with it in two ways.

As it is: a rounded box around a class's median, which heavy tails hardly move. It is written as its support
point, added to a ball of measurement error, and sized by cross-validation.

Through its loss: a Mahalanobis ball around a mean that is itself uncertain by r, so that
h(z) = (Mahalanobis distance + r)², the worst case over that mean. With r = 0 the loss is a truncated
quadratic. A larger r puts a straight piece in its middle, and a shelf in the probabilities that it implies.
"""

from functools import partial

import numpy as np
from _common import COLORS, parser, plt, save
from scipy.special import expit

import dualsets as ds

MEANS = {1: np.array([2.0, 1.0]), -1: np.zeros(2)}

MEASUREMENT_ERROR = ds.Ball([0, 0], 0.15)


class RoundedBox(ds.ConvexSet):
    """{median + size·spread∘u : ‖u‖₄ ≤ 1}, where spread is each column's median absolute deviation."""

    def __init__(self, rows, size):
        self.center = np.median(rows, axis=0)
        self.widths = size * np.median(np.abs(rows - self.center), axis=0)

    def support_point(self, direction):
        u = np.cbrt(self.widths * direction)
        return self.center + self.widths * u / (np.linalg.norm(u, 4) or 1.0)


def measured_box(rows, size):
    return RoundedBox(rows, size) + MEASUREMENT_ERROR


def heavy_tailed(rows, generator):
    """Student's t with 3 degrees of freedom. The second column parts the classes, and the first hardly."""
    y = np.repeat([1, -1], rows // 2)
    return generator.standard_t(3, (rows, 2)) * [2.0, 0.5] + np.outer(y, [1.0, 0.9]), y


def train_with_the_set(args, generator):
    X, y = heavy_tailed(100 if args.quick else 400, generator)
    sizes = np.array([0.1, 0.9]) if args.quick else np.linspace(0.1, 1.7, 9)
    makers = [partial(measured_box, size=size) for size in sizes]
    search = ds.PathSearchCV(ds.MinimumDistanceClassifier(makers[0]), {"positive": makers}).fit(X, y)
    size, model = sizes[search.best_index_], search.best_estimator_
    print(f"At size {size:.1f} the sets are {model.distance_:.4f} apart, to within {model.gap_:.0e}.")
    print(f"The test error is {1 - model.score(*heavy_tailed(20_000, generator)):.2%}.")

    fig, (sets, scores, fitted) = plt.subplots(1, 3, figsize=(8.6, 2.9))
    ds.plot.sets([model.sets_[0], RoundedBox(X[y > 0], size)], ax=sets)
    sets.set_title("A set, and its sum with a ball")
    scores.plot(sizes, search.cv_results_["mean_test_score"], "o-")
    scores.set(title="Cross-validation", xlabel="size", ylabel="accuracy")
    central = np.abs(X).max(axis=1) < 4.5
    ds.plot.classifier(model, X[central], y[central], ax=fitted).set_title("The best fit")
    fitted.legend(ncols=2, columnspacing=0.8, loc="upper center")
    save(fig, args, "design_a_set")


def sample(rows, generator):
    """Two unit Gaussians, and the true P(+1|x)."""
    y = np.repeat([1, -1], rows // 2)
    X = generator.standard_normal((rows, 2)) + np.where(y[:, None] > 0, MEANS[1], MEANS[-1])
    return X, y, expit((X - (MEANS[1] + MEANS[-1]) / 2) @ (MEANS[1] - MEANS[-1]))


def uncertain_ball(points, r):
    """The function h whose level sets are the designed sets."""
    mean, precision = points.mean(axis=0), np.linalg.inv(np.cov(points.T))
    return lambda z: (np.sqrt((z - mean) @ precision @ (z - mean)) + r) ** 2


def draw_sets(ax, X, y, r, color):
    """The sets {h ≤ 4}."""
    ticks = np.linspace(-3, 5, 50)
    for label in (1, -1):
        h = uncertain_ball(X[y == label], r)
        heights = [[h(np.array([across, up])) for across in ticks] for up in ticks]
        ax.contour(ticks, ticks, heights, [4], colors=color, linewidths=1.2)


def train_with_its_loss(args, generator):
    X, y, _ = sample(100 if args.quick else 1000, generator)
    test, _, truth = sample(1000 if args.quick else 20_000, generator)
    fig, (sets, losses, chances) = plt.subplots(1, 3, figsize=(8.6, 2.9))
    sets.scatter(*X.T, s=3, c=np.where(y > 0, "0.45", "0.8"), lw=0)
    z, steps = np.linspace(-16, 10, 300), np.linspace(-3, 3, 200)
    length = np.linalg.norm(MEANS[1] - MEANS[-1])
    line = (MEANS[1] + MEANS[-1]) / 2 + steps[:, None] * (MEANS[1] - MEANS[-1]) / length

    print(f"The Bayes error is {np.minimum(truth, 1 - truth).mean():.2%}.")
    print(f"{'r':>4}{'test error':>12}{'error of P(+1|x)':>18}{'relative gap':>14}")
    for r, color in zip((0.0, 0.5, 1.5), COLORS, strict=False):
        loss = ds.loss_from_sets(uncertain_ball(X[y > 0], r), uncertain_ball(X[y < 0], r), X, y)
        model = ds.UncertaintySetClassifier(loss).fit(X, y)
        error = np.where(model.predict(test) > 0, 1 - truth, truth).mean()
        miss = np.abs(model.predict_proba(test)[:, 1] - truth).mean()
        print(f"{r:4g}{error:12.2%}{miss:18.2%}{model.solution_.relative_gap:14.1e}")
        draw_sets(sets, X, y, r, color)
        losses.plot(z, loss(z), color=color, label=f"r = {r:g}")
        chances.plot(steps, model.predict_proba(line)[:, 1], color=color)

    chances.plot(steps, expit(length * steps), "k:", label="true")
    sets.set(
        title="The sets $h(z) \\leq 4$",
        xlabel="$x_1$",
        ylabel="$x_2$",
        xlim=(-3, 5),
        ylim=(-3, 4),
        aspect="equal",
    )
    losses.set(title="Their losses", xlabel="z = ρ − y f(x)", ylabel="ℓ(z)")
    chances.set(
        title="The fitted probabilities", xlabel="distance from the best boundary", ylabel="P(+1 | x)"
    )
    losses.legend()
    chances.legend()
    save(fig, args, "loss_from_sets")


def main():
    args = parser(__doc__).parse_args()
    train_with_the_set(args, np.random.default_rng(0))
    train_with_its_loss(args, np.random.default_rng(0))


if __name__ == "__main__":
    main()
