"""Distributions with a known P(+1|x), so that excess risks are integrals and need no test labels."""

import numpy as np

import dualsets as ds

GAMMA, PENALTY = 2.0, 1e-3


def square_chance(X):
    """P(+1|x) on the four squares 0.1 ≤ |x₁|, |x₂| ≤ 1. It stays 0.3 away from ½: strong low noise."""
    return np.where(X.prod(axis=1) > 0, 0.8, 0.2)


def draw_squares(count, seed):
    generator = np.random.default_rng(seed)
    X = generator.uniform(0.1, 1, (count, 2)) * generator.choice([-1, 1], (count, 2))
    return X, np.where(generator.random(count) < square_chance(X), 1, -1)


def square_grid(side):
    """The centres of side × side equal cells in each square."""
    return _on_squares(np.linspace(0.1, 1, 2 * side + 1)[1::2])


def square_population(side=8):
    """Rows, labels and weights whose weighted mean is the expectation, by Gauss–Legendre quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(side)
    X, weights = _on_squares(0.55 + 0.45 * nodes), np.abs(_on_squares(weights).prod(axis=1))
    chance = square_chance(X)
    return np.vstack([X, X]), np.repeat([1, -1], len(X)), np.r_[weights * chance, weights * (1 - chance)]


def _on_squares(values):
    return np.reshape(np.meshgrid(*2 * [np.r_[-values, values]]), (2, -1)).T


def excess_error(scores, chance, weights=None):
    """The error of sign(f) less the Bayes error: E[|2P − 1| where the two disagree]."""
    return np.average(np.abs(2 * chance - 1) * ((scores > 0) != (chance > 0.5)), weights=weights)


def algorithm_1(n_components, seed, penalty=PENALTY):
    """Plain averaged SGD on the logistic loss. The offset makes the first step 1/max ℓ″ = 4."""
    return ds.KernelSGDClassifier(
        "logistic",
        penalty=penalty,
        gamma=GAMMA,
        n_components=n_components,
        epochs=1,
        step_offset=0.5 / penalty,
        fit_intercept=False,
        shuffle=False,
        calibrate=False,
        random_state=seed,
    )


def along_stream(model, X, y, steps):
    """The model after each of these numbers of steps."""
    for start, stop in zip([0, *steps], steps, strict=False):
        yield model.partial_fit(X[start:stop], y[start:stop], classes=[-1, 1])


def plot_mean(ax, x, runs, **style):
    """The mean of the runs with bars of one standard error. A mean of 0 has no place on a log axis."""
    mean, error = np.mean(runs, axis=0), np.std(runs, axis=0, ddof=1) / np.sqrt(len(runs))
    mean = np.where(mean > 0, mean, np.nan)
    ax.errorbar(
        x, mean, [np.minimum(error, 0.9 * mean), error], marker="o", capsize=2, elinewidth=0.8, **style
    )


def power(x, runs):
    """The slope of log(mean) against log(x), as text with its bootstrap standard error."""
    runs = np.asarray(runs)
    samples = [runs, *np.random.default_rng(0).choice(runs, (200, len(runs)))]
    slopes = [np.polyfit(np.log(x), np.log(np.maximum(s.mean(axis=0), 1e-300)), 1)[0] for s in samples]
    return f"{slopes[0]:.2f} ± {np.std(slopes[1:]):.2f}"
