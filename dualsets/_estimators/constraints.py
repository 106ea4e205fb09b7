"""An estimator's `constraints`, which may be a function of the training rows."""

from inspect import Parameter, signature
from typing import Any


def stated_constraints(given: Any, X: Any, y: Any, **offered: Any) -> Any:
    """The constraints for these rows. A function gets those of the `offered` arguments that it names."""
    if not callable(given):
        return given
    named = {name: each for name, each in signature(given).parameters.items() if name in offered}
    if (
        named.get("subgroups")
        and offered["subgroups"] is None
        and named["subgroups"].default is Parameter.empty
    ):
        raise ValueError(
            "The constraints' function takes subgroups, and none were given. Pass them to fit, as in "
            "fit(X, y, subgroups=...)."
        )
    wanted = [name for name in named if offered[name] is not None or named[name].default is Parameter.empty]
    if (constraints := given(X, y, **{name: offered[name] for name in wanted})) is None:
        raise TypeError(
            "The constraints' function returned None. Return a Bounds, a LinearConstraint or a list of them, "
            "which may be empty."
        )
    return constraints
