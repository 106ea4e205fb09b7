"""Whether rows arrive sorted by label, which makes SGD forget the earlier classes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import rel_entr

from dualsets._utils.errors import warn
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Index

# Rows are compared with all the earlier ones in windows of at least this many, and up to this many a call.
_WINDOW, _WINDOWS = 32, 16
# A class's share must change by this factor, and by so much that chance would do it once in e²⁰ windows.
_FACTOR, _SURPRISE = 10, 20


@dataclass(frozen=True, eq=False)
class LabelOrder(Stored):
    """Each class's count in the `earlier` rows and in the `latest` ones. `found` is the first shift seen."""

    earlier: Array
    latest: Array
    found: tuple[int, float, float] | None = None

    @classmethod
    def start(cls, n_classes: int) -> "LabelOrder":
        return cls(np.zeros(n_classes), np.zeros(n_classes))

    def after(self, codes: Index) -> "LabelOrder":
        """With the classes of the next steps, in their order."""
        order = self
        if not len(codes):
            return order
        for part in np.array_split(codes, min(max(len(codes) // _WINDOW, 1), _WINDOWS)):
            if order.found is None:
                order = order._with(np.bincount(part, minlength=len(self.latest)))
        return order

    def _with(self, counts: np.ndarray) -> "LabelOrder":
        earlier, latest = self.earlier, self.latest + counts
        if latest.sum() < _WINDOW:
            return replace(self, latest=latest)
        found = None
        if earlier.any():
            table = np.stack([earlier, latest])
            sizes = table.sum(axis=1, keepdims=True)
            shares, pooled = table / sizes, table.sum(axis=0) / sizes.sum()
            # Half the G statistic of each class against the rest.
            surprise = (sizes * (rel_entr(shares, pooled) + rel_entr(1 - shares, 1 - pooled))).sum(axis=0)
            surprise[shares.max(axis=0) < _FACTOR * shares.min(axis=0)] = 0
            if surprise[code := int(surprise.argmax())] > _SURPRISE:
                found = code, float(shares[0, code]), float(shares[1, code])
        return LabelOrder(earlier + latest, np.zeros_like(latest), found)

    def warn_since(self, before: "LabelOrder", classes: np.ndarray) -> None:
        if self.found is not None and before.found is None:
            code, earlier, latest = self.found
            warn(
                f"The rows seem to come in order, sorted by label: class {classes.tolist()[code]!r} is "
                f"{latest:.1%} of the latest and {earlier:.1%} of those before. SGD follows the latest "
                "rows, and forgets the other classes. Shuffle the rows before cutting them into batches, or "
                "pass them all to fit with shuffle=True, which streams a memory map or a Dask array."
            )
