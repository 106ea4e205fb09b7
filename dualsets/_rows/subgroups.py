"""From whatever labels a user has for the rows' subgroups, to numbers."""

from typing import Any

import numpy as np

from dualsets._utils.types import Index

MAX_SUBGROUPS = 100_000


def subgroup_codes(subgroups: object, n_rows: int) -> Index:
    """Each row's subgroup, numbered from 0. With several columns, each combination of values is a group."""
    codes = np.zeros(n_rows, dtype=np.intp)
    for column in _columns(subgroups, n_rows):
        numbers = _numbered(column)
        codes = np.unique(codes * (numbers.max() + 1) + numbers, return_inverse=True)[1]
    if (count := codes.max() + 1) > MAX_SUBGROUPS:
        raise ValueError(
            f"subgroups has {count:,} distinct values, and the limit is {MAX_SUBGROUPS:,}. Bin a continuous "
            "column first, or leave subgroups out to reweight single rows."
        )
    return codes


def _columns(subgroups: Any, n_rows: int) -> list[np.ndarray]:
    # A list keeps its objects, or a NaN among strings would become the label "nan".
    table = np.asarray(subgroups, dtype=None if hasattr(subgroups, "__array__") else object)
    if table.ndim not in (1, 2) or len(table) != n_rows or not table.size:
        raise ValueError(
            f"subgroups must have a label, or a row of labels, for each of the {n_rows} rows; got the shape "
            f'{table.shape}. Pass the column itself, as in subgroups=frame["sex"], and not its name.'
        )
    if table.ndim == 2 and hasattr(subgroups, "items"):
        # A table's common type might round its integers.
        return [np.asarray(column) for _, column in subgroups.items()]
    return list(table.reshape(n_rows, -1).T)


def _numbered(column: np.ndarray) -> Index:
    if column.dtype == object:
        places: dict[object, int] = {}
        try:
            numbers = np.array([places.setdefault(label, len(places)) for label in column.tolist()])
        except TypeError as error:
            raise ValueError(f"subgroups must hold labels, such as strings or numbers: {error}.") from error
        missing = np.array([_is_missing(label) for label in places])
    else:
        labels, numbers = np.unique(column, return_inverse=True)
        missing = labels != labels
    if missing.any():
        raise ValueError(
            f"subgroups has a missing value in row {missing[numbers].argmax()}. Drop such rows, or give them "
            'a label of their own, as with fillna("unknown").'
        )
    return numbers


def _is_missing(label: object) -> bool:
    """None, or what does not equal itself: NaN, NaT and pandas's NA."""
    if isinstance(label, tuple):
        return any(map(_is_missing, label))
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)
