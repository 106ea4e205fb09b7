"""What it takes to open the pickles of earlier releases. No other package knows their names or fields.

- A class or function that has moved, or has a new name, gets a line of `moved`.
- A class that is gone is moved to `Retired`, and whatever held it converts it.
- A new parameter or attribute gets a line of `added`, with the value that keeps the old behaviour.
- Any other change is a function under `@migration`. An object's parts are migrated before it is.

Each names the last format that needs it. A class's migrations run in the order of those formats, and then as
written. A class that is migrated derives from `Stored`. tests/storage holds all this to real pickles.
"""

from dualsets._legacy import (  # noqa: F401
    kernels,
    mpm,
    names,
    problems,
    search,
    sgd,
    solutions,
    svm,
    uncertainty_set,
    wasserstein,
)
