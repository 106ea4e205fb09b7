"""How objects are pickled: with the number of their format, and without what they can compute again.

A pickle since format 2 may name `check_format`, `construct` and `unwrap`, so those stay in this module.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, SupportsIndex, TypeAlias
from weakref import WeakValueDictionary

# Raise this in the first release that pickles anything differently. Format 1 had no number.
FORMAT = 3

State: TypeAlias = dict[str, Any]
# For a class, the last format that needs each change to its state, and the change. `_legacy` fills it.
MIGRATIONS: dict[type, list[tuple[int, Callable[[State], object]]]] = defaultdict(list)


class Stored:
    """The base of whatever users may pickle.

    The values of this library's `cached_property`s are left out, so never assign to one.
    """

    # Other attributes to leave out.
    _transient: ClassVar[tuple[str, ...]] = ()
    # Attributes that hold a large array which other objects may hold too. It is stored once.
    _shared: ClassVar[tuple[str, ...]] = ()

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # The number goes beside the state too, since a user's subclass may shape the state.
        recipe = super().__reduce_ex__(protocol)
        if isinstance(recipe, str):
            return recipe
        return construct, (_Format(FORMAT), *recipe[:2]), *recipe[2:]

    def __getstate__(self) -> Any:
        fields, slots = _parts(super().__getstate__())
        fields = {name: value for name, value in fields.items() if not self._leaves_out(name)}
        fields |= {name: _Shared.of(fields[name]) for name in self._shared}
        # skops stores nothing but the state.
        fields["_format"] = FORMAT
        return (fields, slots) if slots else fields

    def __setstate__(self, state: Any) -> None:
        fields, slots = _parts(state)
        # A shallow copy still has the wrappers, and so has what skops loads.
        fields |= {name: value.array for name, value in fields.items() if isinstance(value, _Shared)}
        number = check_format(fields.pop("_format", vars(self).pop("_format", 1)))
        for cls in reversed(type(self).__mro__):
            for last, migrate in MIGRATIONS.get(cls, ()):
                if number <= last:
                    migrate(fields)
        if inherited := getattr(super(), "__setstate__", None):
            inherited(fields)
        else:
            vars(self).update(fields)
        for name, value in slots.items():
            object.__setattr__(self, name, value)

    def _without_rows(self) -> object:
        """What stands for it in a saved model, which holds no training row that it does not need."""
        return self

    @classmethod
    def _leaves_out(cls, name: str) -> bool:
        if isinstance(member := getattr(cls, name, None), cached_property):
            return member.func.__module__.partition(".")[0] == "dualsets"
        return name == "_format" or name in cls._transient


def without_rows(value: Any) -> Any:
    """A part of a fitted model as it is saved. The part itself stays as it is."""
    if isinstance(value, Stored):
        return value._without_rows()
    if type(value) in (list, tuple):
        return type(value)(map(without_rows, value))
    if type(value) is dict:
        return {key: without_rows(part) for key, part in value.items()}
    return value


def _parts(state: Any) -> tuple[State, State]:
    """A copy of the instance's dictionary, and its slots."""
    fields, slots = state if isinstance(state, tuple) else (state, None)
    return dict(fields or {}), slots or {}


class _Shared:
    """joblib writes an array as often as it meets it, but any other object once. So each has one wrapper."""

    _alive: ClassVar[WeakValueDictionary[int, "_Shared"]] = WeakValueDictionary()

    def __init__(self, array: object) -> None:
        self.array = array

    @classmethod
    def of(cls, array: object) -> "_Shared":
        return cls._alive.setdefault(id(array), cls(array))

    def __reduce__(self) -> tuple[Callable[[object], object], tuple[object]]:
        return unwrap, (self.array,)


def unwrap(array: object) -> object:
    return array


class _Format(int):
    """A number that is checked as it is unpickled, which is before the object's class is looked up."""

    def __reduce__(self) -> tuple[Callable[[int], int], tuple[int]]:
        return check_format, (int(self),)


def check_format(number: int) -> int:
    if number > FORMAT:
        raise ValueError(
            f"This pickle is in format {number}, from a newer version of dualsets, and the installed version "
            f"reads formats up to {FORMAT}. Upgrade dualsets to load it."
        )
    return number


def construct(number: int, create: Callable[..., Stored], arguments: tuple[Any, ...]) -> Stored:
    """An object that awaits its state, and knows which format that is in."""
    blank = create(*arguments)
    vars(blank)["_format"] = int(number)
    return blank
