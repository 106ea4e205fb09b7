"""The comparison's reader: numbers with two labels, or a message that names the cause."""

import gzip
import importlib
import shlex
from pathlib import Path

import matplotlib
import numpy as np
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
    "empty_column.csv": b"u,notes,v,y,more\n1,,2,0,\n3,,4.5,1,\n",
    "write_table.txt": b'"u" "v" "y"\n"1" 1 2 0\n"2" 3 4.5 1\n',
    "named_rows.tsv": b"u\tv\ty\nAnn\t1\t2\t0\nBo\t3\t4,5\t1\n",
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
        (b"u,town,sex,label\n1,Ayr,f,0\n2,Rye,m,1\n", {}, "'Ayr' on line 2.*--drop town,sex"),
        (b"u,v,label\n1,?,0\n2,?,1\n3,4,1\n", {}, "2 of 3 rows.*'v' lacks the most, and --drop"),
        (b"u,v,w\n0,1,0.5\n1,0,1.5\n1,1,2.5\n", {}, "(?s)--label u\n.*--label v$"),
        (b"u,label\n1,a\n2,b\n3,c\n", {}, "two labels, but there are 3.*--positive"),
        (b"u,label\n1,a\n2,b\n", {"positive": ["c"]}, "labels are 'a', 'b'"),
        (b"u,label\n1,a\n2,b\n", {"positive": ["a,b"]}, "every label"),
        (b"u,label\n1,a\n2,b\n", {"label": "0"}, "columns are 'u', 'label'"),
        (b"u,u,label\n1,1,a\n2,2,b\n", {"drop": ["u"]}, "Give --drop a number"),
        (b"u,v,y\n1,1,a\n2,2,b\n", {"drop": ["y"], "label": "y"}, "both name"),
        (b"\xe9,label\n1,0\n2,1\n", {}, "not utf-8 text.*--encoding cp1252"),
        ("u,label\n1,0\n2,1\n".encode("utf-16"), {}, "not utf-8 text.*--encoding utf-16"),
        (b"u;v;label\n1.065;1;0\n980;2;1\n", {}, "'1.065' on line 2.*--decimal"),
        (b"u;v;w;label\n1.065;1,5;0.5;0\n980;2;1;1\n", {}, "'1.065' on line 2.*--decimal"),
        (b"u,v,label\n1,2,0\n3,4,5,1\n5,6,1\n", {}, "line 3 has more cells than the header"),
        (b"u,v,outcome\n1,2,\n3,4,\n5,6,\n", {}, "'outcome' has no values"),
        (b"u,v,label\n1,0,\n3,1,\n5,1,\n", {}, "'label' has no values"),
        (b"u,y,note\n1,a,ok\n2,b,ok\n3,a,ok\n", {}, "more than one column(?s:.*)--label y --drop note$"),
        ("u,label\n1,0\n2,1\n".encode("utf-16-le"), {}, "--encoding"),
        (b"1,2,0\n3,4,5,1\n5,6,1\n7,8,0\n", {}, "line 2 has more cells than most rows"),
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


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("u;v;y\n1.065;2,5;0\n980;-0,125;1\n", {}),
        ("u\tv\ty\n1.065,0\t2,500\t0\n980\t−0,125\t1\n", {}),
        ('u,v,y\n"1,065",2.5,0\n980,-0.125,1\n', {}),
        ('u,v,y\n"1.065","2,5",0\n980,"-0,125",1\n', {}),
        ("u;v;y\n1\u202f065;2,5;0\n980;-,125;1\n", {}),
        ("u;v;y\n1 065;2,5;0\n980;-0,125;1\n", {}),
        ("u;v;y\n1'065;2.500;0\n980;-0.125;1\n", {}),
        ("u;v;y\n1.065;2,500;0\n980;-125e-3;1\n", {"decimal": ","}),
        ("größe,v,y\n1065,2.5,0\n980,-0.125,1\n", {"encoding": "cp1252"}),
        ("größe\tv\ty\r\n1065\t2.5\t0\r\n980\t-0.125\t1\r\n", {"encoding": "utf-16"}),
    ],
)
def test_marks_in_numbers_and_encodings(read_bytes, text, options):
    X, y = read_bytes(text.encode(options.get("encoding", "utf-8")), **options)
    assert_array_equal(X, [[1065, 2.5], [980, -0.125]])
    assert_array_equal(y, [0, 1])


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("Sample No", np.arange(20) ** 2),
        ("SampleNo", np.arange(20) // 2),
        ("specimen", 500 + np.arange(20)),
        ("plate", 1 + np.arange(20) % 10),
    ],
)
def test_numbering_is_left_out_wherever_it_stands(read_bytes, capsys, name, numbers):
    content = "\n".join([f"u,{name},y", *(f"{i % 3},{k},{i // 10}" for i, k in enumerate(numbers))]).encode()
    assert_array_equal(read_bytes(content)[0], np.c_[np.arange(20) % 3])
    assert f"Column {name!r} only identifies the rows" in capsys.readouterr().out
    assert_array_equal(read_bytes(content, keep=[name])[0][:, 1], numbers)


@pytest.mark.parametrize("classes", [["First", "Second", "Third"], [1, 2, 3], [1, 2, 2]])
def test_a_feature_named_class_is_not_taken_for_the_labels_and_each_suggestion_works(read_bytes, classes):
    rows = [
        f"{i % 2},{classes[i % 3]},{'fm'[i // 6]},{20 + i / 2},{'' if i % 4 else i},Port {i % 5}"
        for i in range(12)
    ]
    content = "\n".join(["survived,class,sex,age,deck,home town", *rows]).encode()
    with pytest.raises(SystemExit, match=r"may be the labels or a feature.*--label") as caught:
        read_bytes(content)
    commands = [shlex.split(line)[-4:] for line in str(caught.value).splitlines()[1:]]
    assert commands[0][:2] == ["--label", "survived"] and len(commands) >= 2
    for _, label, _, drop in commands:
        X, y = read_bytes(content, label=label, drop=[drop])
        assert_array_equal(X[:, -1], 20 + np.arange(12) / 2)
        assert len(set(y)) == 2
