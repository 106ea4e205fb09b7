"""The one way to say that a classifier cannot be audited."""

from typing import NoReturn


def refuse(reason: str, remedy: str) -> NoReturn:
    raise ValueError(
        f"This classifier cannot be audited: {reason}. An audit takes linear functions, or an RBF kernel. "
        f"{remedy}"
    )
