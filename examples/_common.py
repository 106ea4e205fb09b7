"""What the examples share: their options, one figure style, and saving."""

import argparse
import importlib
import sys
from pathlib import Path


def require(module):
    """Import a module of the examples extra, or stop with the command that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        sys.exit(f'The examples need {error.name}. In a clone of dualsets, run: pip install ".[examples]"')


plt = require("matplotlib.pyplot")

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLORS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]

plt.rcParams.update(
    {
        "axes.prop_cycle": plt.cycler(color=COLORS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.linewidth": 0.7,
        "axes.titlesize": 10,
        "figure.constrained_layout.use": True,
        "figure.figsize": (6.5, 3.6),
        "font.size": 9,
        "legend.fontsize": 8,
        "legend.frameon": False,
        "lines.linewidth": 1.5,
        "lines.markersize": 4,
        "pdf.fonttype": 42,
        "savefig.dpi": 160,
        "xtick.labelsize": 8,
        "ytick.labelsize": 8,
    }
)


def parser(doc):
    """An argument parser with the options that every example takes."""
    # A console whose encoding lacks a letter, as cp1252 lacks ν, shows its code.
    sys.stdout.reconfigure(errors="backslashreplace")
    result = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawDescriptionHelpFormatter)
    result.add_argument(
        "--output", type=Path, default=Path("figures"), metavar="DIR", help="where to save (default: figures)"
    )
    result.add_argument("--quick", action="store_true", help="a small run of a few seconds")
    return result


def save(fig, args, name):
    """Write a figure as NAME.png and, except in a quick run, as NAME.pdf. Then close it."""
    paths = [args.output / f"{name}.{suffix}" for suffix in (["png"] if args.quick else ["png", "pdf"])]
    try:
        args.output.mkdir(parents=True, exist_ok=True)
        for path in paths:
            fig.savefig(path)
    except OSError as error:
        sys.exit(f"Cannot save the figure: {error}. Choose another folder with --output.")
    plt.close(fig)
    print("Saved", " and ".join(map(str, paths)))
