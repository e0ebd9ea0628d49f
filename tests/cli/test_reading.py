"""Files as people save and type them."""

import gzip
import io
import re
import sys
from pathlib import Path

import pandas as pd
import pytest

import cid3

FIT = "--algorithm id3"
FORMS = {
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line break": str.rstrip,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"0\.(\d+)", r'"0,\1"', text),
    "Excel's hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "title": lambda text: "Melons, autumn\n" + text,
    "titles and a gap": lambda text: "Melons\nExported: today\n\n" + text,
    "padded title": lambda text: "Melons,,,,,,,,\n,,,,,,,,\n" + text,
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,,,,,,,\n  \n,,\n", 3),
    "spaces": lambda text: text.replace(",", " , ").replace("\n", "\u00a0\n"),
    "spaces before quotes": lambda text: '"' + text.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "full-width digits": lambda text: text.replace("0.6", "０．６"),
    "stray columns": lambda text: text.replace("\n", ",,\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_clean_files_tree(run, form):
    Path("messy.csv").write_bytes(FORMS[form](Path("melon.csv").read_text(encoding="utf-8")).encode())
    assert run(f"fit messy.csv {FIT}")[0] == run(f"fit melon.csv {FIT}")[0]


def test_gzip_parquet_standard_input_and_encodings(run, error_of, monkeypatch):
    expected, text = run(f"fit melon.csv {FIT}")[0], Path("melon.csv").read_text(encoding="utf-8")
    Path("a.gz").write_bytes(gzip.compress(text.encode()))
    pd.read_csv("melon.csv").iloc[[1, 0, *range(2, 17)]].to_parquet("a.parquet")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    for encoding in ("gbk", "utf-16"):
        Path(encoding).write_bytes(text.encode(encoding))
        assert "--encoding gbk" in error_of(f"fit {encoding}")
    for source in ("a.gz", "a.parquet", "-", "gbk --encoding gbk", "utf-16 --encoding utf-16"):
        assert run(f"fit {source} {FIT}")[0] == expected


def test_flags_for_what_can_not_be_seen(run):
    lines = Path("tennis.csv").read_text().splitlines()
    Path("a.txt").write_text("\n".join(lines[1:]).replace(",", ":"))
    assert run("fit a.txt --sep : --no-header")[0].startswith("x0 = overcast: yes (4)")
    assert "pass --no-header" in run("fit a.txt --sep :")[1]


def features(run, content, flags=""):
    Path("a.csv").write_text(content, encoding="utf-8")
    run(f"fit a.csv -o model.json {flags}")
    return {feature.name: feature.values for feature in cid3.load("model.json").tree_.schema.features}


def test_missing_marks_and_text_that_stays_text(run):
    content = "text,number,code,y\nNone,1.5,007,a\nNA,NA,7,a\nyes,n/a,,b\n?,?,12,b\n-,-,-,b\n"
    assert features(run, content, "--na -") == {
        "text": ("NA", "None", "yes"),
        "number": None,
        "code": ("007", "12", "7"),
    }


def test_predict_reads_columns_as_the_model_knows_them(run, error_of):
    features(run, "code,y\n007,a\n7,b\nx,c\n", FIT)
    Path("new.csv").write_text("id,code\n1,7\n2,007\n3,\n")
    assert run("predict model.json new.csv")[0] == "prediction\nb\na\na\n"
    cid3.ID3Classifier().fit({"n": [1, 1, 2], "b": [True, False, True]}, [5, 6, 7]).save("model.json")
    Path("new.csv").write_text("b,n\nFALSE,1.0\ntrue,2\nTrue,01\n")
    assert run("predict model.json new.csv")[0] == "prediction\n6\n7\n5\n"
    features(run, "x,y\n1.5,a\n2.5,b\n", FIT)
    Path("new.csv").write_text("x\n2\ntall\n")
    assert "'x' should hold numbers, but has 'tall' in data row 2" in error_of("predict model.json new.csv")


@pytest.mark.parametrize("twin", ["HIGH", "high.", "ｈｉｇｈ"])
def test_near_twins_get_a_warning(run, twin):
    Path("a.csv").write_text(Path("tennis.csv").read_text().replace("high", twin, 1), encoding="utf-8")
    assert f"'humidity' has both {twin!r} and 'high'" in run("fit a.csv")[1]


def test_thousands(run, error_of):
    Path("a.csv").write_text('x,y\n"1,200",a\n"3,400",b\n')
    assert "ambiguous" in error_of("fit a.csv")
    assert "x = 1200: a" in run(f"fit a.csv {FIT} --decimal .")[0]
    Path("a.csv").write_text("x;y\n1.200,5;a\n3.400;b\n")
    assert "x <= 2300.25" in run(f"fit a.csv {FIT}")[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b,y\n1,2,x\n\n3,z\n4,5,x\n", "line 4 has 2 cells where the first row has 3: '3,z'"),
        (b"a,b,y\n1,2,x\n3,4,5,z\n4,5,x\n", "line 3 has 4 cells"),
        (b'a,y\n1,"x\n2,z\n', "quote on line 2 is never closed"),
        (b"a,a,y\n1,2,x\n", "repeated: 'a'"),
        (b"a,y\n1,x\na,y\n", "data row 2 repeats the header"),
        (b"a,y\n1,x\n2,\n", "'y' has a missing label in data row 2"),
        (
            b"a,y\n" + b"".join(b"%d,x\n" % i for i in range(20)) + b"1O,x\n",
            "'a' looks like numbers, but has '1O'",
        ),
        (b"a,y\n" + b"".join(b"x,%d.5\n" % i for i in range(20)), "'y' holds continuous numbers"),
        (b"a,y\n1,x\ninf,z\n", "'inf' in data row 2"),
        (b"a y\n1 x\n", "--sep"),
        (b"a,y\n", "no rows"),
        (b"", "no rows"),
        (b"PK\x03\x04", "Save the table as CSV"),
        (gzip.compress(b"a,y\n1,x\n")[:-9], "Can't read"),
        (b"PAR1\0\0PAR1", "Can't read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_refused(error_of, content, message):
    Path("a.csv").write_bytes(content)
    assert message in error_of("fit a.csv")
