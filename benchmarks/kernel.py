"""RBF fits against scikit-learn and, if it is installed, scikit-learn-intelex.

Every fit is at its default tolerance with gamma="scale", and the peers have a 4 GB cache. Sparse data is
made dense for all, since that is faster for the peers. A peer's gap is recomputed from its dual_coef_.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from _common import (
    best_time,
    best_times,
    gaussians,
    load,
    machine,
    parser,
    peak_megabytes,
    print_header,
    print_row,
)
from scipy import sparse, stats
from sklearn import svm

import dualsets as ds

CASES = {"magic04": 0.35, "letter": 0.2, "a9a": 0.4, "cod_rna": 0.15}
PREDICTED_ROWS = 5000


def peers():
    found = {"scikit-learn": svm}
    if find_spec("sklearnex"):
        from sklearnex import svm as patched

        found["intelex"] = patched
    return found


def rbf(X):
    return ds.RBF(1 / (X.shape[1] * X.var()))


def peer_gap(peer, X, y, nu):
    """The relative duality gap of a fit whose decision values are f/ρ, at radius 1."""
    weights, vectors = peer.dual_coef_[0], X[peer.support_]
    kernel = rbf(X)
    scores = np.concatenate(
        [kernel(part, vectors) @ weights for part in np.array_split(X, len(X) // 200 + 1)]
    )
    norm = np.sqrt(weights @ scores[peer.support_])
    primal = (-2 + ds.NuHinge(nu)(1 - y * (scores + peer.intercept_[0])).mean()) / norm
    dual = -2 * norm / np.abs(weights).sum()
    return f"{(primal - dual) / abs(dual):.0e}"


def fits(cases):
    print_header(
        "Data", "ν", "Peer", "Fit: ours, s", "Peer, s", "Speed-up", "Our gap", "Peer's gap", "Prediction"
    )
    ratios = {}
    for name, (X, y, nu) in cases.items():
        ours, model = best_time(lambda X=X, y=y, nu=nu: ds.NuSVC(nu=nu).fit(X, y), 3)
        new = X[:PREDICTED_ROWS]
        our_prediction = best_time(lambda model=model, new=new: model.predict(new), 3)[0]
        for label, module in peers().items():
            peer = module.NuSVC(nu=nu, cache_size=4000)
            theirs = best_time(lambda peer=peer, X=X, y=y: peer.fit(X, y))[0]
            prediction = best_time(lambda peer=peer, new=new: peer.predict(new))[0] / our_prediction
            gaps = f"{model.solution_.relative_gap:.0e}", peer_gap(peer, X, y, nu)
            print_row(name, nu, label, ours, theirs, theirs / ours, *gaps, prediction)
            ratios.setdefault(label, []).append(theirs / ours)
    for label, values in ratios.items():
        print(f"Geometric mean against {label}: {stats.gmean(values):.1f}")


def medium(cases):
    """SVC and NuSVC on the first 5,000 and 10,000 rows."""
    print_header("Data", "Model", "Ours, s", *(f"Speed-up over {label}" for label in peers()))
    ratios = []
    for name, (X, y, nu) in cases.items():
        for rows, (kind, settings) in product((5000, 10_000), {"SVC": {}, "NuSVC": {"nu": nu}}.items()):
            models = [getattr(each, kind)(cache_size=4000, **settings) for each in (ds, *peers().values())]
            ours, *theirs = best_times([partial(model.fit, X[:rows], y[:rows]) for model in models], 2)
            ratios.append(np.array(theirs) / ours)
            print_row(f"{name}, {rows:,}", kind, ours, *ratios[-1])
    print_row("Geometric mean", "", "", *stats.gmean(ratios))


def large_fit():
    X, y = gaussians(100_000, 10)
    seconds, model = best_time(lambda: ds.NuSVC().fit(X, y))
    return seconds, model.solution_.status, peak_megabytes()


def memory():
    with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as fresh:
        seconds, status, peak = fresh.submit(large_fit).result()
    print(f"\n100,000 x 10: {seconds:.1f} s, {status}, with a peak of {peak:.0f} MB for the whole process")


def chart(X, y, nu, path):
    import matplotlib.pyplot as plt

    sizes = [size for size in (250, 500, 1000, 2000, 4000, 8000, 16000, 32000) if size <= len(y)]
    figure, ax = plt.subplots(figsize=(5.6, 3.8), layout="constrained")
    for (label, module), marker in zip({"dualsets": ds, **peers()}.items(), "os^", strict=False):
        model = module.NuSVC(nu=nu, cache_size=4000)
        times = [
            best_time(lambda n=n, model=model: model.fit(X[:n], y[:n]), 5 if n < 5000 else 1)[0]
            for n in sizes
        ]
        ax.loglog(sizes, times, marker=marker, label=label)
        print(label, dict(zip(sizes, np.round(times, 4).tolist(), strict=True)))
    ax.set(xlabel="Rows", ylabel="Seconds to fit", title=f"NuSVC(nu={nu}), RBF kernel, {X.shape[1]} columns")
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.tick_params(axis="x", which="minor", bottom=False)
    ax.grid(alpha=0.3)
    ax.legend(frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)


def main():
    options = parser(__doc__)
    parts = ["memory", "fits", "medium", "chart"]
    options.add_argument("--only", nargs="+", choices=parts, default=parts)
    options.add_argument("--chart", type=Path, default=Path("figures/kernel_times.png"))
    args = options.parse_args()
    print(machine(*["scikit-learn-intelex"] * bool(find_spec("sklearnex"))))
    if "memory" in args.only:
        memory()
    cases = {"Gaussian, 10,000 x 10": (*gaussians(10_000, 10), 0.4)}
    if args.folder is not None:
        loaded = {name: load(args.folder, name) for name in CASES}
        cases = {
            name: (X.toarray() if sparse.issparse(X) else X, y, CASES[name])
            for name, (X, y) in loaded.items()
        }
    if "fits" in args.only:
        fits(cases)
    if "medium" in args.only:
        medium(cases)
    if "chart" in args.only:
        chart(*list(cases.values())[-1], args.chart)


if __name__ == "__main__":
    main()
