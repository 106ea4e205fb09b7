"""For each trouble, the models that are meant for it against a tuned LogisticRegression.

Every model is linear and weighs the classes equally. Under one trouble all are tuned by the same score, on
3 folds of the training rows. A cell is a test score in %, "clean / under the trouble". Below
LogisticRegression's own, it is the mean lead over that on the same splits, ± its standard error. Clean
scores are balanced accuracies. A split depends only on its number, so pieces of a run give the same figures.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from _common import gaussians, machine, parser, print_header, print_row, read
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from threadpoolctl import threadpool_limits

import dualsets as ds

DATA = ["spambase", "german", "ionosphere"]
TRAINING_ROWS = 500
NOISE, ATTACK, DRIFT, FLIPS, RARE, OUTLIERS = 2.0, 0.2, 0.05, 0.2, 0.05, 0.05
C = [1e-3, 1e-2, 0.1, 1, 10]
PENALTY = [1, 0.1, 0.01, 1e-3, 1e-4]
EPSILON = [0.1, 0.03, 0.01, 0.003, 0.001]


def balanced_mean(right, y):
    return np.mean([right[y == label].mean() for label in (-1, 1)])


def accuracy(model, X, y):
    return balanced_mean(model.predict(X) == y, y)


@dataclass
class Case:
    """Training rows, the score that both tunes and tests, and each row's group if the score needs it."""

    X: np.ndarray
    y: np.ndarray
    score: object = accuracy
    subgroups: np.ndarray | None = None

    def tuned(self, model, grid, **arguments):
        if self.subgroups is not None:
            arguments["subgroups"] = self.subgroups
        folds = StratifiedKFold(3, shuffle=True, random_state=0)
        search = ds.PathSearchCV(model, grid, scoring=self.score, cv=folds, error_score="raise")
        return search.fit(self.X, self.y, **arguments).best_estimator_

    def peer(self):
        return self.tuned(logistic_regression(), {"C": C})


def logistic_regression(**options):
    return LogisticRegression(**{"class_weight": "balanced", "solver": "newton-cholesky"} | options)


def robust_logistic(**options):
    return ds.UncertaintySetClassifier("logistic", class_weight="balanced", **options)


def wasserstein():
    return ds.WassersteinClassifier("logistic", label_cost=np.inf, class_weight="balanced")


def in_use(case, models, X, y):
    """The scores of models that are fitted on clean rows, and meet the trouble afterwards."""
    models = {"LogisticRegression": case.peer()} | models
    return {name: (accuracy(m, X, y), case.score(m, X, y)) for name, m in models.items()}


def in_training(fit, clean, harmed, X, y):
    """The test scores of models that are fitted on clean rows, and again on harmed ones."""
    before, after = ({"LogisticRegression": case.peer()} | fit(case) for case in (clean, harmed))
    return {name: (accuracy(before[name], X, y), accuracy(after[name], X, y)) for name in before}


def columns(case, X, y, random):
    """In use, a known half of the columns gets Gaussian noise of standard deviation 2."""
    bars = NOISE * (random.permutation(X.shape[1]) % 2)[None, :]

    def noisy(X, y):
        X = np.tile(X, (5, 1))
        return X + bars * np.random.default_rng(0).standard_normal(X.shape), np.tile(y, 5)

    case = replace(case, score=lambda model, X, y: accuracy(model, *noisy(X, y)))
    grid = {"perturbation": [0.03, 0.1, 0.2, 0.4]}
    models = {
        "Error bars by column": case.tuned(robust_logistic(), grid, error_bars=bars),
        "One bar for all columns": case.tuned(robust_logistic(), grid),
        "LogisticRegression on 5 noisy copies": case.peer().fit(*noisy(case.X, case.y)),
    }
    return in_use(case, models, X, y)


def attack(case, X, y, random):
    """An adversary moves every entry by up to 0.2. The score is the certified balanced accuracy."""

    def score(model, X, y):
        return balanced_mean(ds.certified_radius(model, X, y, norm=np.inf) > ATTACK, y)

    case = replace(case, score=score)
    boxes = robust_logistic(perturbation=ATTACK, perturbation_norm=np.inf)
    lasso = robust_logistic(norm=1)
    models = {
        "Boxes of that size": case.tuned(boxes, {"penalty": PENALTY}),
        "An ℓ₁ penalty": case.tuned(lasso, {"norm_penalty": [0.2, *EPSILON[:-1]]}),
    }
    return in_use(case, models, X, y)


def drift(case, X, y, random):
    """The worst distribution within a mean Euclidean move of 0.05."""
    case = replace(case, score=ds.robust_scorer(epsilon=DRIFT, balanced=True))
    return in_use(case, {"A Wasserstein ball": case.tuned(wasserstein(), {"epsilon": EPSILON})}, X, y)


def mix(case, X, y, random):
    """The worst of four groups: each class, on each side of the median of the most telling column."""
    medians = np.median(case.X, axis=0)
    sides = medians < case.X
    shares = np.array([(sides == side)[case.y == label].sum(0) for side in (0, 1) for label in (-1, 1)])
    usable = shares.min(axis=0) >= 0.05 * len(case.y)
    column = np.argmax(usable * np.abs((case.y - case.y.mean()) @ case.X))
    groups = 2 * sides[:, column] + (case.y > 0)
    case = replace(case, score=ds.robust_scorer(reweighting=ds.WorstGroup()), subgroups=groups)

    def worst_group(model, X, y):
        return case.score(model, X, y, subgroups=2 * (X[:, column] > medians[column]) + (y > 0))

    # The groups reach only the score of the model that is not told them.
    untold = Case(case.X, case.y, worst_group)
    models = {
        "WorstGroup": case.tuned(robust_logistic(reweighting=ds.WorstGroup()), {"penalty": PENALTY}),
        "ChiSquare, not told the groups": untold.tuned(
            robust_logistic(reweighting=ds.ChiSquare(0.1)), {"reweighting__epsilon": [0.01, 0.03, 0.1, 0.3]}
        ),
        "LogisticRegression, groups weighed equally": case.tuned(
            logistic_regression(class_weight=None),
            {"C": C},
            sample_weight=compute_sample_weight("balanced", groups),
        ),
    }
    return in_use(untold, models, X, y)


def labels(case, X, y, random):
    """A fifth of the training labels are flipped at random."""

    def fit(case):
        grid = {"epsilon": EPSILON[:3], "label_cost": [0.3, 3]}
        return {"A Wasserstein ball with flips": case.tuned(wasserstein(), grid)}

    flipped = np.where(random.random(len(case.y)) < FLIPS, -case.y, case.y)
    return in_training(fit, case, replace(case, y=flipped), X, y)


def rare(case, X, y, random):
    """The smaller class is cut to 5% of the training rows."""

    def fit(case):
        return {
            "MPM, untuned": ds.MPMClassifier().fit(case.X, case.y),
            "UncertaintySetClassifier, untuned": ds.UncertaintySetClassifier(class_weight="balanced").fit(
                case.X, case.y
            ),
        }

    kept = case.y == (1 if case.y.mean() > 0 else -1)
    kept[random.choice(np.flatnonzero(~kept), round(kept.sum() * RARE / (1 - RARE)), replace=False)] = True
    return in_training(fit, case, Case(case.X[kept], case.y[kept]), X, y)


def outliers(case, X, y, random):
    """5% of the training rows are multiplied by −20, which puts them far out on the wrong side."""

    def fit(case):
        trimming = ds.RobustNuSVC(mu=0.08, kernel="linear", class_weight="balanced")
        clipping = make_pipeline(FunctionTransformer(lambda X: X.clip(-3, 3)), logistic_regression())
        return {
            "RobustNuSVC": case.tuned(trimming, {"nu": [0.3, 0.5, 0.7]}),
            "LogisticRegression, entries clipped at 3": case.tuned(clipping, {"logisticregression__C": C}),
        }

    factors = np.where(random.permutation(len(case.y)) < OUTLIERS * len(case.y), -20, 1)
    return in_training(fit, case, replace(case, X=case.X * factors[:, None]), X, y)


TROUBLES = {trouble.__name__: trouble for trouble in (columns, attack, mix, outliers, labels, drift, rare)}


def measure(trouble, X, y, splits):
    """Each model's cell of the table."""
    results = []
    for seed in range(splits):
        X_train, X_test, y_train, y_test = train_test_split(
            X, y, train_size=min(len(y) // 2, TRAINING_ROWS), stratify=y, random_state=seed
        )
        scale = StandardScaler().fit(X_train).transform
        results.append(
            trouble(Case(scale(X_train), y_train), scale(X_test), y_test, np.random.default_rng(seed))
        )
    peer, *others = 100 * np.array([list(scores.values()) for scores in results]).swapaxes(0, 1)
    cells = [" / ".join(f"{score:.1f}" for score in peer.mean(axis=0))]
    for scores in others:
        leads = (scores - peer).T
        cells.append(" / ".join(f"{d.mean():+.1f} ± {d.std(ddof=1) / np.sqrt(splits):.1f}" for d in leads))
    return {name: cell.replace("-", "−") for name, cell in zip(results[0], cells, strict=True)}


def main():
    options = parser(__doc__)
    options.add_argument("--troubles", nargs="+", choices=TROUBLES, default=list(TROUBLES))
    options.add_argument("--data", nargs="+", default=DATA, help="dense sets with the labels ±1")
    options.add_argument("--splits", type=int, default=10)
    args = options.parse_args()
    if args.splits < 2:
        options.error("--splits must be at least 2, to give a standard error")
    data = (
        {name: read(args.folder, name) for name in args.data}
        if args.folder
        else {"Gaussian": gaussians(2000, 20)}
    )
    # A grid reaches settings where the optimum is w = 0; they lose the search.
    warnings.simplefilter("ignore", UserWarning)
    warnings.simplefilter("default", ConvergenceWarning)
    print(machine())
    for name in args.troubles:
        print(f"\n{name}: {TROUBLES[name].__doc__}")
        print_header("Model", *data)
        cells = [measure(TROUBLES[name], X, y, args.splits) for X, y in data.values()]
        for model in cells[0]:
            print_row(model, *(column[model] for column in cells))


if __name__ == "__main__":
    # The matrices are too small to gain from threads.
    with threadpool_limits(1):
        main()
