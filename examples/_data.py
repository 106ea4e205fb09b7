"""A user's data file as numbers with two labels, or a message that says why it is not."""

import re
import sys
from pathlib import Path

import numpy as np
from _table import first_lines, pandas, read_table
from sklearn.datasets import load_svmlight_file

FORMATS = "The file is UTF-8 text: a table with a row for each sample, or LIBSVM's label index:value ..."
LIBSVM_ROW = r"\s*[-+.\deE]+(\s+qid:\d+)?(\s+\d+:[^\s:]+)+\s*(#.*)?"
LABEL_NAME = r"(?i)label|class|target"
ID_NAME = r"(?i:(.*[ _.])?id|unnamed: 0)|.*[a-z]I[dD]"
# Fewer rows than this can look like numbering, or like ids, by chance.
ENOUGH_ROWS = 10


def add_options(parser):
    """The file, and the options that say what its columns are."""
    parser.add_argument("file", nargs="?", type=Path, help=FORMATS)
    parser.add_argument("--label", metavar="COLUMN", help="the labels' column, by name or by number from 1")
    several = {"action": "append", "default": []}
    parser.add_argument("--drop", metavar="COLUMN,...", help="columns to leave out", **several)
    parser.add_argument("--positive", metavar="LABEL,...", help="labels to set against the rest", **several)


def read(path, label=None, drop=(), positive=()):
    """(X, y) from a table or a LIBSVM file, which may be compressed."""
    try:
        lines = first_lines(path)
        if not any(map(str.strip, lines)):
            raise ValueError("it is empty")
        if not any(re.fullmatch(LIBSVM_ROW, line) for line in lines):
            X, y = from_table(*read_table(path, lines), label, drop)
        elif label or drop:
            raise ValueError("it is LIBSVM text, which has no columns for --label or --drop to name")
        else:
            X, y = read_libsvm(path)
        return X, two_classes(y, positive)
    except OSError as error:
        sys.exit(f"Cannot read {path}: {error.strerror or error}.")
    # The readers and their decompressors raise many kinds of error, and each one's text names the cause.
    except Exception as error:
        sys.exit(f"Cannot use {path}: {str(error).strip().rstrip('.')}.\n{FORMATS}")


def read_libsvm(path):
    X, y = load_svmlight_file(path)
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError("it contains NaN or infinity")
    return X, y


def from_table(table, names, label, drop):
    """The features and the labels of the complete rows."""
    titles = {column: repr(name) if name else str(column) for column, name in names.items()}
    dropped = [find_column(word, names, "--drop") for word in listed(drop, names.values())]
    table = table.drop(columns=dropped)
    if table.shape[1] < 2:
        raise ValueError("it needs a column of labels and at least one of numbers")
    column = guess_label(table, names) if label is None else find_column(label, names, "--label")
    if column not in table:
        raise ValueError(f"--label and --drop both name column {titles[column]}")
    print(f"The labels are those of column {titles[column]}. --label chooses another.")
    labels = table.pop(column)
    features = as_numbers(without_ids(table, names, titles), titles)
    gaps = features.isna().join(labels.isna())
    incomplete = gaps.any(axis="columns")
    if incomplete.any():
        where = f"{incomplete.sum()} of {len(gaps)} rows, the first on line {incomplete.idxmax()}"
        most = f"Column {titles[gaps.sum().idxmax()]} lacks the most, and --drop leaves a column out."
        if incomplete.mean() > 0.5:
            raise ValueError(f"values are missing in {where}. {most}")
        print(f"Left out for missing values: {where}. {most}")
    return features[~incomplete].to_numpy(dtype=float), np.array(labels[~incomplete].tolist())


def listed(options, known):
    """The words of a repeated option. Commas part them, except in one that is known as it stands."""
    return [word.strip() for text in options for word in ([text] if text in known else text.split(","))]


def find_column(word, names, option):
    """The column with this name, or else with this name in another case, or else with this number."""
    for found in (
        [column for column, name in names.items() if name == word],
        [column for column, name in names.items() if name.casefold() == word.casefold()],
        [column for column in names if str(column) == word],
    ):
        if len(found) > 1:
            raise ValueError(f"columns {some(found)} are all named {word!r}. Give {option} a number")
        if found:
            return found[0]
    columns = some([name or column for column, name in names.items()])
    raise ValueError(f"{option} names {word!r}, but the columns are {columns}. Their numbers start from 1")


def guess_label(table, names):
    """The column that is named as the labels; or the last; or, if that holds measurements, the only other."""
    named = [column for column in table if re.fullmatch(LABEL_NAME, names[column])]
    if len(named) == 1:
        return named[0]
    counts, last, text = table.nunique(), table.columns[-1], table.select_dtypes(exclude="number").columns
    if counts[last] <= 2 or (last in text and counts[last] < len(table)):
        return last
    pairs = counts.index[counts == 2]
    measured = last in text or (table[last] % 1).any() or counts[last] > len(table) / 2
    if len(pairs) == 1 and (pairs[0] in text or (measured and pairs[0] == table.columns[0])):
        return pairs[0]
    if not measured:
        return last
    hint = f" These have two values: {some([names[c] or c for c in pairs])}" if len(pairs) else ""
    raise ValueError(f"the last column does not look like labels. Name their column with --label.{hint}")


def without_ids(table, names, titles):
    """Leave out what surely only identifies the rows, and point out what may."""
    for column in list(table):
        values = pandas.to_numeric(table[column], errors="coerce").astype(float).to_numpy()
        unnamed = not names[column] and any(names.values())
        enough, distinct = len(table) >= ENOUGH_ROWS, table[column].nunique() > 0.9 * len(table)
        whole = not np.any(np.nan_to_num(values) % 1)
        counts = np.all(np.diff(values) == 1) and values[0] in (0, 1) and enough
        index = unnamed and column == 1 and distinct and whole
        if counts or index or (re.fullmatch(ID_NAME, names[column]) and distinct and whole):
            print(f"Column {titles[column]} only identifies the rows, and is left out.")
            table = table.drop(columns=column)
        elif enough and distinct and whole and column == 1 and np.isfinite(values).all():
            print(f"Column {titles[column]} is used as a feature. If it holds ids, add --drop {column}.")
    if table.columns.empty:
        raise ValueError("it has no columns beside the labels and the rows' ids")
    return table


def as_numbers(table, titles):
    """The table as floats, with NaN where a value is missing."""
    numbers = table.replace({"True": "1", "False": "0"}).apply(pandas.to_numeric, errors="coerce")
    numbers = numbers.astype(float)
    bad = table.notna() & ~np.isfinite(numbers)
    if not bad.any(axis=None):
        return numbers
    columns = bad.columns[bad.any()]
    # A decimal comma is left unread throughout a column that has any word in it.
    suspects = table.loc[bad[columns[0]], columns[0]].astype(str)
    line = suspects.str.fullmatch(r"[-+]?\d+,\d+").idxmin()
    raise ValueError(
        f"column {titles[columns[0]]} holds {suspects[line]!r} on line {line}, which is not a plain, finite "
        f"number. Correct it, or leave out such columns with --drop {','.join(map(str, columns))}, or if it "
        "holds the labels, name it with --label"
    )


def two_classes(y, positive):
    """The two labels; or the `positive` ones as one class, and the rest as the other."""
    if y.dtype.kind == "f" and np.all(y == y.round()):
        y = y.astype(int)
    labels = np.unique(y).tolist()
    if not positive:
        if len(labels) != 2:
            remedy = ". Set some against the rest with --positive, or name another column with --label"
            count = f"there must be two labels, but there are {len(labels)} ({some(labels)})"
            raise ValueError(count + remedy * (len(labels) > 2))
        return y
    words = listed(positive, labels)
    wanted = words if y.dtype.kind == "U" else pandas.to_numeric(words, errors="coerce").tolist()
    for word, value in zip(words, wanted, strict=True):
        if value not in labels:
            raise ValueError(f"--positive names {word!r}, but the labels are {some(labels)}")
    if (chosen := np.isin(y, wanted)).all():
        raise ValueError("--positive names every label, and leaves none for the other class")
    # The bracket sorts before letters, digits and signs, which makes the rest the negative class.
    return np.where(chosen, ", ".join(words), "(the rest)")


def some(values):
    return ", ".join(map(repr, values[:8])) + (", ..." if len(values) > 8 else "")
