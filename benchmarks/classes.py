"""Many classes: UncertaintySetClassifier at its defaults, beside LogisticRegression() and LinearSVC().

quality  Half of each set trains. Targets: a mean accuracy at most 0.5 points below the better peer's, and no
         set over 2 below; at most 1.25 times LogisticRegression's log loss, and 10 times its time, as
         geometric means. isolet and orl are read from the folder's many/.
pairs    2,000 x 50 with 100 classes, against our SVC's time. Targets: 3 times, and 8 for MPM and Wasserstein.
large    50,000 x 512 in float32 with 100 classes. Targets: 10 times LogisticRegression's time, and twice X's
         size in extra memory.
"""

import warnings
from functools import partial

import numpy as np
from _common import best_time, best_times, extra_bytes, parser, print_header, print_row, read
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC

import dualsets as ds


def embeddings(classes, rows, columns, signal, dtype=float, seed=0):
    """Rows like a network's: a falling spectrum, and unit length. `rows` is each class's number."""
    random, y = np.random.default_rng(seed), np.repeat(np.arange(classes), rows)
    X = (signal * random.normal(size=(classes, columns))).astype(dtype)[y]
    X += random.standard_normal(X.shape, dtype)
    X *= np.arange(1, columns + 1) ** -0.35
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    return X, y


def blobs(classes, rows, columns, signal, seed=0):
    """Unit Gaussians, whose centres have the standard deviation `signal`."""
    random, y = np.random.default_rng(seed), np.repeat(np.arange(classes), rows)
    return signal * random.normal(size=(classes, columns))[y] + random.normal(size=(len(y), columns)), y


def collection(folder):
    for name in ("isolet", "orl") if folder else ():
        X, y = read(folder / "many", name)
        yield name, scale(X), y
    X, y = datasets.load_digits(return_X_y=True)
    yield "digits", X / 16, y
    yield "embeddings", *embeddings(30, 120, 384, 0.22)
    yield "blobs", *blobs(15, 200, 6, 1.6)


def quality(options):
    print_header(
        "Set", "Scheme", "Accuracy", "LogisticRegression", "LinearSVC", "Log loss", "Seconds", "Time"
    )
    rows = []
    for name, X, y in collection(options.folder):
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=options.seed)
        ours, logistic = ds.UncertaintySetClassifier(multi_class=options.scheme), LogisticRegression()
        times = best_times([partial(model.fit, X, y) for model in (ours, logistic)], options.repeats)
        scores = [100 * model.score(X_test, y_test) for model in (ours, logistic, LinearSVC().fit(X, y))]
        losses = [log_loss(y_test, model.predict_proba(X_test)) for model in (ours, logistic)]
        rows.append(row := (scores[0] - max(scores[1:]), np.divide(*losses), np.divide(*times)))
        print_row(name, ours.multi_class_, *scores, row[1], times[0], row[2])
    leads, *ratios = np.transpose(rows)
    print_header("Mean lead", "Worst", "Log loss", "Time")
    print_row(leads.mean(), leads.min(), *np.exp(np.log(ratios).mean(axis=1)))


def pairs(options):
    X, y = blobs(100, 20, 50, 0.5)
    models = ds.SVC(), ds.UncertaintySetClassifier(), ds.MPMClassifier(), ds.WassersteinClassifier()
    print_header("Estimator", "Seconds", "Over SVC's")
    times = []
    for model in models:
        times.append(best_time(partial(model.fit, X, y), options.repeats)[0])
        print_row(type(model).__name__, times[-1], times[-1] / times[0])


def large(options):
    X, y = embeddings(100, 550, 512, 0.2, np.float32)
    X, X_test, y, y_test = train_test_split(X, y, train_size=50_000, stratify=y, random_state=options.seed)
    print_header("Estimator", "Accuracy", "Seconds", "Extra memory over X's size")
    for model in LogisticRegression(), ds.UncertaintySetClassifier(multi_class=options.scheme):
        seconds, peak = best_time(partial(model.fit, X, y))[0], extra_bytes(partial(model.fit, X, y))
        print_row(type(model).__name__, 100 * model.score(X_test, y_test), seconds, peak / X.nbytes)


def main():
    parts, arguments = {part.__name__: part for part in (quality, pairs, large)}, parser(__doc__)
    arguments.add_argument("--parts", nargs="+", choices=parts, default=[*parts])
    arguments.add_argument("--scheme", choices=["auto", "ovo", "ovr"], default="auto")
    arguments.add_argument("--seed", type=int, default=0, help="of the splits")
    arguments.add_argument("--repeats", type=int, default=2)
    options = arguments.parse_args()
    warnings.filterwarnings("ignore", "lbfgs|Liblinear", ConvergenceWarning)
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
