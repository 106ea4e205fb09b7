"""Old kernels and their matrices."""

from dualsets._kernels.gram import Gram
from dualsets._legacy.migrations import dropped

dropped(Gram, "fingerprint", "diagonal", "spread", "indefinite", "singular", last_format=1)
