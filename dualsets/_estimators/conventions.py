"""The conventions of scikit-learn that its base class does not carry over to this library's estimators."""

from collections import defaultdict
from copy import copy
from dataclasses import fields, is_dataclass, replace
from types import FunctionType
from typing import Any, Self

from sklearn.base import BaseEstimator

from dualsets._kernels.functions import Kernel
from dualsets._losses.base import Loss
from dualsets._sets.reweighting import Reweighting

# The arguments that describe the rows, and that a fit or a score is wrong without.
_ROW_METADATA = ("sample_weight", "error_bars")


class Estimator(BaseEstimator):
    """An estimator whose loss and kernel have nested parameters, such as `loss__h`, though immutable."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        # Python refuses an unknown argument in the name of the class that wrote the method.
        fit = getattr(cls, "fit", None)
        if (
            cls.__module__.startswith("dualsets.")
            and isinstance(fit, FunctionType)
            and "fit" not in vars(cls)
        ):
            own = FunctionType(fit.__code__, fit.__globals__, "fit", fit.__defaults__, fit.__closure__)
            own.__kwdefaults__, own.__annotations__ = fit.__kwdefaults__, fit.__annotations__
            own.__qualname__, own.__doc__ = f"{cls.__qualname__}.fit", fit.__doc__
            cls.fit = own
        super().__init_subclass__(**kwargs)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name. With `deep`, those of a loss or a kernel object too."""
        params = super().get_params(deep)
        return params | _nested(params) if deep else params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. One such as `loss__h` makes a new loss, and leaves the old one as it was."""
        plain, changes = _split(params)
        for name, inner in changes.items():
            if _parameters(owner := plain.get(name, getattr(self, name, None))):
                plain[name] = _changed(owner, inner)
            elif isinstance(owner, str | Loss | Kernel | Reweighting) and not hasattr(owner, "set_params"):
                raise ValueError(
                    f"{name}={owner!r} has no parameter {min(inner)!r}. Give an object that has it, as in "
                    "loss=dualsets.EstimationError(1) for loss__h."
                )
            else:
                plain |= {f"{name}__{key}": value for key, value in inner.items()}
        return super().set_params(**plain)

    def get_metadata_routing(self) -> Any:
        """The requests for metadata. Weights are auto-requested, as by scikit-learn's own estimators."""
        routing = super().get_metadata_routing()
        for request in routing.fit, routing.partial_fit, routing.score:
            # Auto-requests are new in scikit-learn 1.10.
            if hasattr(request, "add_auto_request"):
                for name in request.requests.keys() & _ROW_METADATA:
                    request.add_auto_request(name)
        return routing


def _parameters(owner: Any) -> dict[str, Any]:
    """The public fields of a loss or a kernel that does not handle its own parameters."""
    if not isinstance(owner, Loss | Kernel | Reweighting) or hasattr(owner, "set_params"):
        return {}
    names = [field.name for field in fields(owner) if field.init] if is_dataclass(owner) else vars(owner)
    return {name: getattr(owner, name) for name in names if not name.startswith("_")}


def _nested(params: dict[str, Any]) -> dict[str, Any]:
    """The parameters of these parameters, by their paths."""
    found: dict[str, Any] = {}
    for name, owner in params.items():
        if inner := _parameters(owner):
            found |= {f"{name}__{key}": value for key, value in (inner | _nested(inner)).items()}
    return found


def _split(params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Those that are not nested, and the others by their owner."""
    plain, nested = {}, defaultdict[str, dict[str, Any]](dict)
    for path, value in params.items():
        name, _, rest = path.partition("__")
        if rest:
            nested[name][rest] = value
        else:
            plain[path] = value
    return plain, nested


def _changed(owner: Any, params: dict[str, Any]) -> Any:
    """A copy of a loss or a kernel, with some parameters changed."""
    known, (plain, nested) = _parameters(owner), _split(params)
    if unknown := {*plain, *nested} - known.keys():
        raise ValueError(f"{owner!r} has no parameter {min(unknown)!r}. It has {', '.join(known) or 'none'}.")
    plain |= {name: _changed((known | plain)[name], inner) for name, inner in nested.items()}
    if is_dataclass(owner) and not isinstance(owner, type):
        return replace(owner, **plain)
    owner = copy(owner)
    vars(owner).update(plain)
    return owner
