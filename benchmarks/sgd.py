"""KernelSGDClassifier against scikit-learn's RBFSampler with an averaged SGDClassifier.

speed    one epoch on 1,024 random features, with the accuracy on a held-out fifth
stream   ten million rows through partial_fit, with the process's peak memory
"""

import time

from _common import best_time, gaussians, load, machine, parser, peak_megabytes, print_header, print_row
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline

import dualsets as ds

FEATURES, PENALTY = 1024, 1e-4


def ours(gamma, seed):
    return ds.KernelSGDClassifier(
        penalty=PENALTY, gamma=gamma, n_components=FEATURES, epochs=1, random_state=seed
    )


def peer(gamma, seed):
    return make_pipeline(
        RBFSampler(gamma=gamma, n_components=FEATURES, random_state=seed),
        SGDClassifier("log_loss", alpha=PENALTY, average=True, max_iter=1, tol=None, random_state=seed),
    )


def measure(model, X, y, repeats):
    """The seconds that a fit on four fifths takes, and the accuracy in % on the rest."""
    cut = len(y) * 4 // 5
    seconds, _ = best_time(lambda: model.fit(X[:cut], y[:cut]), repeats)
    return seconds, 100 * model.score(X[cut:], y[cut:])


def speed(args):
    print_header("data", "input", "dualsets, s", "scikit-learn, s", "ratio", "dualsets, %", "scikit-learn, %")
    for name in args.names if args.folder else ["Gaussians"]:
        X, y = load(args.folder, name) if args.folder else gaussians(60_000, 8)
        for dtype in "float64", "float32":
            (mine, accuracy), (theirs, their_accuracy) = (
                measure(make(1 / X.shape[1], 0), X.astype(dtype), y, args.repeats) for make in (ours, peer)
            )
            label = f"{name}, {len(y) * 4 // 5:,} × {X.shape[1]}"
            print_row(label, dtype, mine, theirs, theirs / mine, f"{accuracy:.2f}", f"{their_accuracy:.2f}")


def stream(args):
    model, seconds, length = ours("scale", 0), 0.0, 100_000
    for seed in range(1, max(args.rows // length, 1) + 1):
        X, y = gaussians(length, 10, seed)
        start = time.perf_counter()
        model.partial_fit(X, y, classes=[-1, 1])
        seconds += time.perf_counter() - start
    peak = peak_megabytes()
    print_header("rows of 10 columns", "seconds", "peak memory, MB", "accuracy, % (the best is 84.13)")
    print_row(f"{model.t_:,}", seconds, peak, f"{100 * model.score(*gaussians(200_000, 10)):.2f}")


if __name__ == "__main__":
    # The stream goes first, before anything else has raised the peak memory.
    parts = {"stream": stream, "speed": speed}
    options = parser(__doc__)
    options.add_argument("--only", choices=parts, help="run one part")
    options.add_argument("--names", nargs="+", default=["skin", "cod_rna"], help="data sets in the folder")
    options.add_argument("--repeats", type=int, default=3, help="timings, of which the best counts")
    options.add_argument("--rows", type=int, default=10_000_000, help="the length of the stream")
    args = options.parse_args()
    print(machine())
    for name, part in parts.items():
        if args.only in (None, name):
            part(args)
