"""Numbers as spreadsheets write them: with a decimal point or comma, and perhaps marks between thousands."""

from _common import require

pandas = require("pandas")

# Beside the other decimal mark, these part thousands: a space of any width, or an apostrophe.
SPACERS = " \u00a0\u202f\u2009'\u2019"


def pattern(decimal):
    marks = f"[{SPACERS}{',' if decimal == '.' else '.'}]"
    whole = rf"(?:[1-9]\d{{0,2}}(?:{marks}\d{{2,3}})*{marks}\d{{3}}|\d+)"
    return rf"[-+−]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


NUMBER = f"{pattern('.')}|{pattern(',')}"


def matches(cells, wanted):
    return cells.apply(lambda column: column.str.fullmatch(wanted)).astype(bool)


def decimal_mark(cells, separator):
    """The mark that some cells show to be the decimal one, or None. It never guesses what 1.065 means."""
    point, comma = matches(cells, pattern(".")), matches(cells, pattern(","))
    shown = {".": (point & ~comma).sum(axis=None), ",": (comma & ~point).sum(axis=None)}
    doubtful = point & comma & matches(cells, ".*[.,].*")
    if not any(shown.values()) and separator != ";":
        # A point is then a decimal one, unless its column also has whole numbers in the hundreds.
        hundreds = matches(cells, r"\d{3}").any() & (separator != ",")
        doubtful &= matches(cells, ".*,.*") | hundreds
    if doubtful.any(axis=None) and bool(shown["."]) == bool(shown[","]):
        place, column = doubtful.stack().idxmax()
        raise ValueError(
            f"the mark in {cells.loc[place, column]!r} on line {place + 1} may part decimals or thousands. "
            "Pass --decimal . or --decimal , to say which mark is the decimal one"
        )
    return max(shown, key=shown.get) if any(shown.values()) else None


def plain(text, decimal):
    """A column as numbers if it holds nothing else, or else as text with its numbers made plain."""
    numbers = text.str.fullmatch(pattern(decimal)).fillna(False).astype(bool)
    changes = dict.fromkeys(SPACERS + ".,") | {decimal: ".", "−": "-"}
    text = text.mask(numbers, text.str.translate(str.maketrans(changes)))
    return text.astype(float) if (numbers | text.isna()).all() else text
