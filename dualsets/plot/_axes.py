"""Axes, colours, and text that is drawn as typed."""

from typing import TYPE_CHECKING, Any

from dualsets._utils.types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart. The negative class comes first.
COLORS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "^osDvP"


def axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'dualsets.plot needs matplotlib. Install the plot extra: pip install ".[plot]" in a clone.',
            name=error.name,
        ) from error
    return plt.subplots(layout="constrained")[1]


def color(code: int) -> str:
    return COLORS[code % len(COLORS)]


def literal(text: Any) -> str:
    """A label in which dollar signs do not start a formula."""
    return str(text).replace("$", r"\$")


def scatter(ax: "Axes", points: Array, code: int, label: Any, crowd: int) -> None:
    """One class's rows, which are smaller and paler in a larger `crowd`."""
    size, alpha = (14, 0.7) if crowd <= 300 else (7, 0.5) if crowd <= 1500 else (3, 0.35)
    marker: Any = _MARKERS[code % len(_MARKERS)]
    x, y = points.T
    ax.scatter(x, y, s=size, color=color(code), marker=marker, alpha=alpha, lw=0, label=literal(label))


def legend(ax: "Axes") -> None:
    """A legend of what has a label, even one that starts with an underscore, as a class's may."""
    handles = [
        artist
        for artist in (*ax.collections, *ax.patches, *ax.lines)
        if artist.get_label() and not str(artist.get_label()).startswith(("_child", "_nolegend_"))
    ]
    box: Any = ax.legend(handles, ["-"] * len(handles))
    for text, symbol, handle in zip(box.get_texts(), box.legend_handles, handles, strict=True):
        text.set_text(str(handle.get_label()).replace(r"\$", "$"))
        text.set_parse_math(False)
        # A crowd's markers are too faint to serve as a key.
        if handle in ax.collections and hasattr(symbol, "set_sizes"):
            symbol.set(sizes=[22], alpha=1)
