"""Find the table in a text file: its separator, its header and its first row. pandas does the parsing."""

import csv
import io

from _numbers import NUMBER, decimal_mark, matches, pandas, plain

SEPARATORS = [",", ";", "\t", "|", r"\s+"]
MISSING = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
# The layout is judged from this many lines.
HEAD = 500
# Fewer rows than this can look like numbering, or like ids, by chance.
ENOUGH_ROWS = 10
SPILL = "Remove the extra cell, or put quotes around one that holds the separator"


def lines_of(path, encoding, count=None):
    """The lines of a file, which may be compressed."""
    whole = {"sep": "\x1f", "quoting": csv.QUOTE_NONE, "na_filter": False, "skip_blank_lines": False}
    return pandas.read_csv(path, names=["line"], dtype=str, nrows=count, encoding=encoding, **whole)[
        "line"
    ].tolist()


def read_table(path, lines, encoding, decimal):
    """The rows, indexed by line and with columns numbered from 1, and the header's name for each column."""
    splits = {separator: split(lines, separator) for separator in SEPARATORS}
    separator = max(splits, key=lambda key: regularity(splits[key]))
    cells = splits[separator]
    header, start = find_top(cells)
    decimal = decimal or decimal_mark(cells.loc[start:], separator)
    # pandas's own `thousands` would read 1.5 as 15.
    table = pandas.read_csv(
        path,
        **layout(separator, cells.shape[1]),
        skiprows=start,
        dtype=str if decimal == "," else None,
        na_values=MISSING,
        low_memory=False,
        encoding=encoding,
    )
    table.index += start + 1
    for column in table.select_dtypes(exclude="number"):
        text = table[column].astype("string").str.strip().str.normalize("NFC")
        text = text.mask(text.isin(MISSING))
        table[column] = plain(text, decimal) if decimal else text
    table = table.dropna(how="all")
    if header is None:
        print(f"There is no header, and the rows start on line {start + 1}.")
        table = table.dropna(how="all", axis="columns")
        if (last := table.iloc[:, -1]).count() < len(table) / 2:
            raise ValueError(f"line {last.first_valid_index()} has more cells than most rows. {SPILL}")
        return table, dict.fromkeys(table, "")
    if start > 1:
        print(f"The header is on line {header + 1}, and the rows start on line {start + 1}.")
    names = cells.loc[header].str.normalize("NFC")
    if len(spilled := table.loc[:, names.index > names.index[names != ""].max()].dropna(how="all")):
        if not has_row_names(table, spilled, lines[start]):
            line = spilled.index[0]
            raise ValueError(
                f"line {line} has more cells than the header on line {header + 1} has names. {SPILL}"
            )
        names = names.shift(fill_value="")
    table = table.loc[:, table.notna().any() | (names != "")]
    return table, names[table.columns].to_dict()


def regularity(cells):
    """The cells that are numbers, in columns of little else. A wrong separator may cut numbers into more."""
    numbers, filled = matches(cells, NUMBER).sum(), (~cells.isin(MISSING)).sum()
    scraps = cells.apply(lambda column: column.str.contains(r"[;\t|]")).sum(axis=None) if len(cells) else 0
    return (numbers**2 / filled.clip(lower=1)).sum() - 2 * scraps


def has_row_names(table, spilled, line):
    """Whether each row starts with a name that the header has no cell for, as R's write.table leaves it."""
    first = table[1]
    one_more = len(spilled) > len(table) / 2 and spilled.iloc[:, 1:].isna().all(axis=None)
    numbered = first.dtype.kind in "if" and len(first) >= ENOUGH_ROWS and not (first % 1).any()
    return one_more and first.is_unique and (line.startswith('"') or numbered or first.dtype.kind not in "if")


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
        raise ValueError(
            "it has no rows of numbers. It should be a table with a row for each sample, or LIBSVM text, in "
            "UTF-8 or the --encoding given"
        )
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
