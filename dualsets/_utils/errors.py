"""The library's own error and warning, and the one way to warn."""

import inspect
import warnings

# A warning passes over these packages' frames, to the line of the user who called them.
_GO_BETWEENS = ("dualsets", "sklearn", "joblib", "contextlib", "functools")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the caller's line, however deep in the library the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _GO_BETWEENS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class UnboundedProblemError(ValueError):
    """The primal has no minimizer: the loss's largest slope cannot balance the reward −2ρ.

    Seen from the other side, an uncertainty set is empty at every level.
    """


class OverlapWarning(UserWarning):
    """The two classes' uncertainty sets meet, so the optimum as stated is w = 0."""


class RowsNotSavedError(ValueError, AttributeError):
    """For what a loaded model cannot give. `hasattr` takes it as a no."""

    @classmethod
    def of(cls, name: str) -> "RowsNotSavedError":
        return cls(
            f"{name} needs the training rows, which a saved model leaves out. Store the Solution "
            "(model.solution_) or the Problem, which keep their rows when pickled on their own, as do a "
            "fitted model's sets_. Or fit the model again."
        )
