"""Find the table in a text file: its separator, its header and its first row. pandas does the parsing."""

import csv
import io

import numpy as np
from _common import require

pandas = require("pandas")

SEPARATORS = [",", ";", "\t", "|", r"\s+"]
MISSING = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
NUMBER = r"[-+]?(?:\d+(?:[.,]\d+|\.)?|\.\d+)(?:[eE][-+]?\d+)?"
# The layout is judged from this many lines.
HEAD = 500


def first_lines(path):
    """The top of a file, which may be compressed."""
    whole = {"sep": "\x1f", "quoting": csv.QUOTE_NONE, "na_filter": False, "skip_blank_lines": False}
    return pandas.read_csv(path, names=["line"], dtype=str, nrows=HEAD, **whole)["line"].tolist()


def read_table(path, lines):
    """The rows, indexed by line and with columns numbered from 1, and the header's name for each column."""
    splits = {separator: split(lines, separator) for separator in SEPARATORS}
    separator = max(splits, key=lambda key: matches(splits[key], NUMBER).sum(axis=None))
    cells = splits[separator]
    header, start = find_top(cells)
    table = pandas.read_csv(
        path,
        **layout(separator, cells.shape[1]),
        skiprows=start,
        decimal=decimal_mark(cells.loc[start:]),
        na_values=MISSING,
        low_memory=False,
    )
    table.index += start + 1
    for column in table.select_dtypes(exclude="number"):
        text = table[column].astype("string").str.strip().str.normalize("NFC")
        table[column] = text.mask(text.isin(MISSING))
    table = table.dropna(how="all").dropna(how="all", axis="columns")
    if header is None:
        print(f"There is no header, and the rows start on line {start + 1}.")
        return table, dict.fromkeys(table, "")
    names = cells.loc[header, table.columns].str.normalize("NFC")
    if not names.iloc[-1]:
        line = table.iloc[:, -1].first_valid_index()
        raise ValueError(f"line {line} has more cells than the header on line {header + 1} has names")
    if start > 1:
        print(f"The header is on line {header + 1}, and the rows start on line {start + 1}.")
    return table, names.to_dict()


def layout(separator, width):
    """The options with which the top and the whole file are read alike."""
    return {
        "sep": separator,
        "names": range(1, width + 1),
        "skipinitialspace": True,
        "skip_blank_lines": False,
        "keep_default_na": False,
    }


def split(lines, separator):
    """The lines' cells as text. A separator that cannot parse them gives none."""
    width = max(len(line.split(None if separator == r"\s+" else separator)) for line in lines) + 1
    try:
        cells = pandas.read_csv(io.StringIO("\n".join(lines)), dtype=str, **layout(separator, width))
    except pandas.errors.ParserError:
        return pandas.DataFrame()
    return cells.fillna("").map(str.strip)


def matches(cells, pattern):
    return cells.apply(lambda column: column.str.fullmatch(pattern)).astype(bool)


def find_top(cells):
    """The places of the header, or None, and of the first row. Titles and units are passed over."""
    cells = cells[(cells != "").any(axis="columns")]
    numbers, filled = matches(cells, NUMBER), cells != ""
    words = ~numbers & ~cells.isin(MISSING)
    # The lower half is taken to be rows, and shows which columns hold numbers.
    lower = cells.index[len(cells) // 2 :]
    numeric, used = numbers.loc[lower].sum() > words.loc[lower].sum(), filled.loc[lower].any()
    rows = (filled & ~words).loc[:, numeric].mean(axis="columns") > 0.5
    if not rows.any():
        raise ValueError("it has no rows of numbers")
    start = rows.idxmax()
    above = filled[filled.index < start]
    above = above[above.loc[:, used].mean(axis="columns") > 0.5]
    if len(above):
        return (above != used).sum(axis="columns").idxmin(), start
    if names_are_numbers(cells.loc[start:, used], words.loc[start, used]):
        return start, start + 1
    return None, start


def names_are_numbers(cells, words):
    """Whether the first row is a header all the same: 0, 1, 2, ..., or a word above a column of labels."""
    first, rest = cells.iloc[0], cells.iloc[1:]
    counts = len(first) > 2 and first.tolist() == [str(place) for place in range(len(first))]
    repeats = rest.nunique().between(2, len(rest) / 2)
    return counts or (words & repeats & (rest != first).all()).any()


def decimal_mark(cells):
    """A comma if numbers have commas and no points, unless each comma could be parting thousands."""
    commas = matches(cells, r"[-+]?\d+,\d+([eE][-+]?\d+)?") & ~matches(cells, r"[-+]?[1-9]\d{0,2},\d{3}")
    points = matches(cells, r"[-+]?\d*\.\d+")
    return "," if np.any(commas) and not np.any(points) else "."
