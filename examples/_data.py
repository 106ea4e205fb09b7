"""A user's data file as numbers with two labels, or a message that says why it is not."""

import io
import re
import shlex
import sys
from pathlib import Path

import numpy as np
from _table import ENOUGH_ROWS, HEAD, lines_of, pandas, read_table
from sklearn.datasets import load_svmlight_file

FORMATS = "The file is text: a table with a row for each sample, or LIBSVM's label index:value ..."
LIBSVM_ROW = r"\s*[-+.\deE]+(\s+qid:\d+)?(\s+\d+:[^\s:]+)+\s*(#.*)?"
LABEL_NAME = r"(?i)label|class|target"
ID_NAME = (
    r"(?i:(.*[ _.-])?(id|no|nr|num|number|index|row|#)\.?|unnamed: 0|\.{3}1)|.*[a-z](I[dD]|N[or]|Number|#)"
)
NOT_TEXT = (
    "it is not {} text. Name its encoding: --encoding cp1252 for Excel's CSV on Western Windows, or "
    "--encoding utf-16 for its Unicode Text. Save a workbook as CSV first"
)


def add_options(parser):
    """The file, and the options that say what its columns are."""
    parser.add_argument("file", nargs="?", type=Path, help=FORMATS)
    parser.add_argument("--label", metavar="COLUMN", help="the labels' column, by name or by number from 1")
    several = {"action": "append", "default": []}
    parser.add_argument("--drop", metavar="COLUMN,...", help="columns to leave out", **several)
    parser.add_argument("--keep", metavar="COLUMN,...", help="features, though they look like ids", **several)
    parser.add_argument("--positive", metavar="LABEL,...", help="labels to set against the rest", **several)
    parser.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    parser.add_argument("--encoding", help="such as cp1252 or utf-16 (default: utf-8)")


def read(path, label=None, drop=(), positive=(), keep=(), decimal=None, encoding=None):
    """(X, y) from a table or a LIBSVM file, which may be compressed."""
    try:
        lines = lines_of(path, encoding, HEAD)
        if not any(map(str.strip, lines)):
            raise ValueError("it is empty")
        if not any(re.fullmatch(LIBSVM_ROW, line) for line in lines):
            X, y = from_table(*read_table(path, lines, encoding, decimal), label, drop, keep, positive)
        elif label or drop or keep:
            raise ValueError("it is LIBSVM text, which has no columns for --label, --drop or --keep to name")
        else:
            X, y = read_libsvm(lines_of(path, encoding))
        return X, two_classes(y, positive)
    except OSError as error:
        sys.exit(f"Cannot read {path}: {error.strerror or error}.")
    except UnicodeError:
        sys.exit(f"Cannot read {path}: {NOT_TEXT.format(encoding or 'utf-8')}.")
    except Unclear as error:
        sys.exit(f"Cannot use {path}: {error}")
    # The readers and their decompressors raise many kinds of error, and each one's text names the cause.
    except Exception as error:
        sys.exit(f"Cannot use {path}: {str(error).strip().rstrip('.')}.")


class Unclear(Exception):
    """Its text ends in the commands to choose from."""


def read_libsvm(lines):
    X, y = load_svmlight_file(io.BytesIO("\n".join(lines).encode()))
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError("it contains NaN or infinity")
    return X, y


def from_table(table, names, label, drop, keep, positive):
    """The features and the labels of the complete rows."""
    titles = {column: repr(name) if name else str(column) for column, name in names.items()}
    dropped = [find_column(word, names, "--drop") for word in listed(drop, names.values())]
    table = without_empty(table.drop(columns=dropped), names, titles, label)
    if table.shape[1] < 2:
        raise ValueError("it needs a column of labels and at least one of numbers")
    column = guess_label(table, names, positive) if label is None else find_column(label, names, "--label")
    if column not in table:
        raise ValueError(f"--label and --drop both name column {titles[column]}")
    print(f"The labels are those of column {titles[column]}. --label chooses another.")
    labels = table.pop(column)
    kept = [find_column(word, names, "--keep") for word in listed(keep, names.values())]
    features = as_numbers(without_ids(table, names, titles, kept), names, titles)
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


def without_empty(table, names, titles, label):
    """Leave out the columns that have no values, unless the labels should be in one."""
    counts, wanted = table.nunique(), label and find_column(label, names, "--label")
    for column in table.columns[counts == 0]:
        likely = re.fullmatch(LABEL_NAME, names[column]) or (
            column == table.columns[-1] and 2 not in set(counts)
        )
        if column == wanted or (likely and not wanted):
            raise ValueError(
                f"column {titles[column]} has no values. If another has the labels, name it with --label"
            )
        print(f"Column {titles[column]} has no values, and is left out.")
    return table.loc[:, counts > 0]


def word_for(column, names):
    """How an option names a column."""
    name = names[column]
    return name if re.fullmatch(r"\w[^,]*", name) and [*names.values()].count(name) == 1 else str(column)


def guess_label(table, names, positive):
    """The column that is named as the labels; or the last; or, if that holds measurements, the only other."""
    counts, last, text = table.nunique(), table.columns[-1], table.select_dtypes(exclude="number").columns
    pairs = counts.index[counts == 2]
    named = [column for column in table if re.fullmatch(LABEL_NAME, names[column])]
    if len(named) == 1:
        column = named[0]
        # A feature may be called class too, as a passenger's is.
        ends = [table.columns[0], last]
        surely = names[column].lower() != "class" or column == last or positive
        rivals = [
            c for c in pairs if c != column and (counts[column] > 2 or (c in ends and column not in ends))
        ]
        if surely or not rivals:
            return column
        reason = f"column {names[column]!r}, of {counts[column]} values, may be the labels or a feature"
        raise Unclear(choices(reason, table, names, pairs))
    if counts[last] <= 2 or (last in text and counts[last] < len(table)):
        if not positive and len(table) > 2 and len(pairs.intersection(text).difference([last])):
            raise Unclear(choices("more than one column could hold the labels", table, names, pairs))
        return last
    measured = last in text or (table[last] % 1).any() or counts[last] > len(table) / 2
    if len(pairs) == 1 and (pairs[0] in text or (measured and pairs[0] == table.columns[0])):
        return pairs[0]
    if not measured:
        return last
    raise Unclear(choices("the last column does not look like labels", table, names, pairs))


def choices(reason, table, names, pairs):
    """A request for the labels' column, with a command that runs for each one of two values."""
    commands = []
    for column in pairs[:8]:
        others = table.drop(columns=column)
        if len(dropped := unusable(others)) < others.shape[1]:
            options = ["--label", word_for(column, names), *dropping(dropped, names)]
            commands.append(f"\n  {shlex.join([sys.executable, *sys.argv, *options])}")
    offer = " These commands each take a column of two values:" if commands else ""
    return f"{reason}. Name the labels' column with --label.{offer}{''.join(commands)}"


def unusable(table):
    """The columns that hold words, and those without which at least half of the rows are complete."""
    numbers, bad = parsed(table)
    gaps = numbers.loc[:, ~bad.any()].isna()
    while gaps.any(axis="columns").mean() > 0.5:
        gaps = gaps.drop(columns=gaps.sum().idxmax())
    return table.columns.difference(gaps.columns)


def dropping(columns, names):
    return ["--drop", ",".join(word_for(column, names) for column in columns)] if len(columns) else []


def without_ids(table, names, titles, kept):
    """Leave out what surely only identifies the rows, and point out what may."""
    for column in table.columns.difference(kept):
        values = pandas.to_numeric(table[column], errors="coerce").astype(float).to_numpy()
        if np.any(np.nan_to_num(values, posinf=0.5, neginf=0.5) % 1):
            continue
        enough, count, steps = len(table) >= ENOUGH_ROWS, table[column].nunique(), np.diff(values)
        distinct, ordered = count > 0.9 * len(table), enough and (np.all(steps >= 0) or np.all(steps <= 0))
        # Numbering may start anywhere, skip some rows, and start again with each of a few classes.
        numbering = (
            enough and count >= len(table) / 4 and max(np.mean(steps == 1), np.mean(steps == -1)) > 0.8
        )
        index = column == 1 and not names[column] and any(names.values()) and distinct
        named = re.fullmatch(ID_NAME, names[column]) and (distinct or (ordered and count >= ENOUGH_ROWS))
        word = shlex.quote(word_for(column, names))
        if numbering or index or named:
            undo = f" --keep {word} uses it." if np.isfinite(values).all() else ""
            print(f"Column {titles[column]} only identifies the rows, and is left out.{undo}")
            table = table.drop(columns=column)
        elif enough and distinct and (column == 1 or ordered) and np.isfinite(values).all():
            print(f"Column {titles[column]} is used as a feature. If it holds ids, add --drop {word}.")
    if table.columns.empty:
        raise ValueError("it has no columns beside the labels and the rows' ids")
    return table


def parsed(table):
    """The table as floats, with NaN where a value is missing, and a mask of the cells that are no numbers."""
    truths = {spelled(str(truth)): str(int(truth)) for truth in (True, False) for spelled in (str, str.upper)}
    numbers = table.replace(truths).apply(pandas.to_numeric, errors="coerce").astype(float)
    return numbers, table.notna() & ~np.isfinite(numbers)


def as_numbers(table, names, titles):
    numbers, bad = parsed(table)
    if not bad.any(axis=None):
        return numbers
    column = bad.any().idxmax()
    line = bad[column].idxmax()
    cell, dropped = str(table.loc[line, column]), unusable(table)
    remedy = (
        "Correct it, or pass its decimal mark as --decimal" if re.search(r"\d,\d", cell) else "Correct it"
    )
    if len(dropped) < table.shape[1]:
        remedy += f", or leave out such columns with {shlex.join(dropping(dropped, names))}"
    raise ValueError(
        f"column {titles[column]} holds {cell!r} on line {line}, which is not a plain, finite number. "
        f"{remedy} (or if it holds the labels, name it with --label)"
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
