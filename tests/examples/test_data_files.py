"""The comparison's reader: numbers with two labels, or a message that names the cause."""

import gzip
import importlib
from pathlib import Path

import matplotlib
import pytest
from numpy.testing import assert_array_equal


@pytest.fixture
def read(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    with matplotlib.rc_context():
        yield importlib.import_module("_data").read


@pytest.fixture
def read_bytes(read, tmp_path):
    def run(content, name="a.csv", **options):
        (tmp_path / name).write_bytes(content)
        return read(tmp_path / name, **options)

    return run


GOOD = {
    "plain.csv": b"u,v,label\n1,2,0\n3,4.5,1\n",
    "spreadsheet.CSV": b'\xef\xbb\xbfu, v, label\r\n"1", 2, 0\r\n,,\r\n\r\n3, 45e-1, 1',
    "packed.csv.gz": gzip.compress(b"u,v,label\n1,2,0\n3,4.5,1\n"),
    "semicolons.csv": b"u;v;y\n1;2;0\n3;4.5;1\n",
    "decimal_commas.csv": b"u;v;y\n1;2,0;0\n3;4,5;1\n",
    "tabs.tsv": b"u\tv, in m\ty\n1\t2\t0\n3\t4.5\t1\n",
    "spaces.dat": b"  1   2  0\n  3 4.5  1\n",
    "no_header.data": b"1,2,0\n3,4.5,1\n",
    "title.csv": b"\nTrial 7, by weight\nRows,2\n,,\nu,v,y\nkg,m,\n1,2,0\n3,4.5,1\n\n\n",
    "keel.dat": b"@relation r\n@data\n1,2,0\n3,4.5,1\n",
    "trailing.csv": b"u,v,y,\n1,2,0,\n3,4.5,1,\n",
    "trailing_in_rows.csv": b"u,v,y\n1,2,0,\n3,4.5,1,\n",
    "missing.data": b"?,7,1\n1,2,0\n5, ? ,0\n3,4.5,1\n",
    "label_first.csv": b"Class,u,v\n0,1,2\n1,3,4.5\n",
    "index.csv": b",u,v,y\n7,1,2,0\n4,3,4.5,1\n",
    "ids.csv": b"u,PatientID,v,y\n1,a17,2,0\n3,b4,4.5,1\n",
    "numbered_columns.csv": b"0,1,2\n1,2,0\n3,4.5,1\n",
    "libsvm": b"# a comment\n0 1:1 2:2\n1 1:3 2:4.5\n\n",
}


@pytest.mark.parametrize("name", GOOD)
def test_ways_to_save_one_table(read_bytes, name):
    X, y = read_bytes(GOOD[name], name)
    assert_array_equal(X.toarray() if name == "libsvm" else X, [[1, 2], [3, 4.5]])
    assert_array_equal(y, [0, 1])


@pytest.mark.parametrize(
    "content",
    [
        b"1.5,None \n2.5, b\n3.5,None\n4.5,b\t\n",
        b"None,1.5\nb,2.5\nNone,3.5\nb,4.5\n",
        b"400,kind\n1.5,None\n2.5,b\n3.5,None\n4.5,b\n",
    ],
    ids=["padded", "first", "a number as a name"],
)
def test_labels_that_are_words(read_bytes, content):
    X, y = read_bytes(content)
    assert_array_equal(X, [[1.5], [2.5], [3.5], [4.5]])
    assert_array_equal(y, ["None", "b", "None", "b"])


@pytest.mark.parametrize(
    "options",
    [
        {"label": "kind", "drop": ["town,w"], "positive": ["1,+3"]},
        {"label": "2", "drop": ["3", "W"], "positive": ["1", "3.0"]},
    ],
)
def test_options(read_bytes, options):
    X, y = read_bytes(b"u,kind,town,w\n5,1,Ayr,0\n6,2,Rye,1\n8,3,Ely,?\n", **options)
    assert_array_equal(X, [[5], [6], [8]])
    assert y[0] == y[2] > y[1]


def test_what_is_left_out_or_doubtful_is_said(read_bytes, capsys):
    rows = [f"{1000 + 7 * i},{i},{i / 2 if i else '?'},{i % 2}" for i in range(12)]
    X, _ = read_bytes("\n".join(rows).encode())
    assert_array_equal(X, [[1000 + 7 * i, i / 2] for i in range(1, 12)])
    said = capsys.readouterr().out
    for note in (
        "no header",
        "add --drop 1",
        "Column 2 only identifies",
        "1 of 12 rows, the first on line 1",
    ):
        assert note in said


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"", {}, "empty"),
        (b"u,label\n", {}, "no rows"),
        (b"u\n1\n2\n", {}, "a column of labels and"),
        (b"u,label\n1,2,0\n3,4,1\n", {}, "line 2 has more cells than the header"),
        (b"u,label\n1,0\n2,0\n3,1\ninf,1\n", {}, "'u' holds 'inf' on line 5"),
        (b"u;label\n1,5;0\n2,5;0\n3,5;1\nlow;1\n4,5;1\n", {}, "'u' holds 'low' on line 5"),
        (b"u;v;label\n1,250;1;0\n2,500;2;1\n", {}, "'1,250' on line 2"),
        (b"u,town,sex,label\n1,Ayr,f,0\n2,Rye,m,1\n", {}, "'Ayr' on line 2.*--drop 2,3"),
        (b"u,v,label\n1,?,0\n2,?,1\n3,4,1\n", {}, "2 of 3 rows.*'v' lacks the most, and --drop"),
        (b"u,v,w\n0,1,0.5\n1,0,1.5\n1,1,2.5\n", {}, "--label. These have two values: 'u', 'v'"),
        (b"u,label\n1,a\n2,b\n3,c\n", {}, "two labels, but there are 3.*--positive"),
        (b"u,label\n1,a\n2,b\n", {"positive": ["c"]}, "labels are 'a', 'b'"),
        (b"u,label\n1,a\n2,b\n", {"positive": ["a,b"]}, "every label"),
        (b"u,label\n1,a\n2,b\n", {"label": "0"}, "columns are 'u', 'label'"),
        (b"u,u,label\n1,1,a\n2,2,b\n", {"drop": ["u"]}, "Give --drop a number"),
        (b"u,v,y\n1,1,a\n2,2,b\n", {"drop": ["y"], "label": "y"}, "both name"),
        (b"\xe9,label\n1,0\n2,1\n", {}, "utf-8"),
        (b"1 1:1\n1 1:2\n", {}, "two labels, but there are 1"),
        (b"0 1:nan\n1 1:2\n", {}, "NaN"),
        (b"0 1:1\n1 1:2\n", {"label": "1"}, "LIBSVM text"),
        (b"0 1:1\n", {"name": "a.svm.gz"}, "gzip"),
    ],
)
def test_bad_files(read_bytes, content, options, cause):
    with pytest.raises(SystemExit, match=cause):
        read_bytes(content, **options)


def test_no_file(read, tmp_path):
    with pytest.raises(SystemExit, match="No such file"):
        read(tmp_path / "a.csv")
