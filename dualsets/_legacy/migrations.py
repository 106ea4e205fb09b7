"""The ways to say how the state of a class has changed since a format."""

from bisect import insort
from collections.abc import Callable
from operator import itemgetter
from typing import TypeAlias

from dualsets._utils.storage import MIGRATIONS, State, Stored

Migration: TypeAlias = Callable[[State], object]


def migration(*classes: type[Stored], last_format: int) -> Callable[[Migration], Migration]:
    """Have a function change the state of these classes, in place, in pickles up to `last_format`."""

    def register(migrate: Migration) -> Migration:
        for cls in classes:
            assert issubclass(cls, Stored), f"{cls.__name__} must derive from Stored to be migrated."
            insort(MIGRATIONS[cls], (last_format, migrate), key=itemgetter(0))
        return migrate

    return register


def added(cls: type[Stored], /, *, last_format: int, **values: object) -> None:
    """Give these values to the attributes that old pickles lack."""
    migration(cls, last_format=last_format)(lambda state: state.update(values | state))


def dropped(cls: type[Stored], /, *names: str, last_format: int) -> None:
    """Forget these attributes of old pickles."""
    migration(cls, last_format=last_format)(lambda state: [state.pop(name, None) for name in names])
