import csv
import gzip
import io
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from citehop.featurestore.readers import textfiles
from citehop.featurestore.readers.cells import parse_times
from citehop.featurestore.readers.edges import read_edges
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

EDGES = [("1", "0010"), ("2", "9007199254740993"), ("1", "7")]
PLAIN = "1,0010\n2,9007199254740993\n1,7\n"


def edges(source, ends=("author", "paper"), optional=(), **layout):
    tables = read_edges(source, ends, optional, Layout(**layout))
    return [tuple(row.values()) for table in tables for row in table.to_pylist()]


SAVED = {
    "spaces": PLAIN.replace(",", "  "),
    "tabs": PLAIN.replace(",", "\t"),
    "tabs and spaces": "1\t0010\n2 9007199254740993\n1\t7",
    "semicolons": "Author ID;Paper ID\n" + PLAIN.replace(",", ";"),
    "windows": "\ufeffauthor,paper\r\n" + PLAIN.replace("\n", "\r\n") + "\x1a",
    "utf-16": ("user\titem\n" + PLAIN.replace(",", "\t")).encode("utf-16"),
    "comments and blanks": '# made by "hand\n\n' + PLAIN.replace("\n", "\n,\n# a, b\n\n"),
    "title": "Reading list, spring 2024, draft\n\nauthor,paper\n" + PLAIN,
    "title without header": "Reading list\n" + PLAIN,
    "padded": PLAIN.replace(",", " ,  "),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "odd header": "who,what\n" + PLAIN,
    "quoted": '"1","0010"\n"2","9007199254740993"\n"1","7"\n',
    "swapped": "paper,author\n0010,1\n9007199254740993,2\n7,1\n",
    "header as a comment": "# paper author\n0010 1\n9007199254740993 2\n7 1\n",
    "pandas index": ",a,b\n0,1,0010\n1,2,9007199254740993\n2,1,7\n",
    "joined files": "author,paper\n1,0010\n\ufeffauthor,paper\n2,9007199254740993\n1,7\n",
    "floats": "1.0,0010\n2.0,9007199254740993\n1.0,7\n",
    "notes of many lines": 'author,paper,note\n1,0010,"a\n\n# b\n3,4,c"\n2,9007199254740993,\n1,7,d\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_gives_the_clean_edges(write, form):
    assert edges(write("reads.txt", SAVED[form])) == EDGES


def test_gzip_parquet_frames_and_savetxt(write):
    frame = pd.DataFrame(EDGES, columns=["author", "paper"], index=[5, 3, 9])
    assert edges(write("reads.csv.gz", gzip.compress(PLAIN.encode()))) == EDGES
    assert edges(write("reads.parquet", frame.to_parquet())) == edges(frame) == EDGES
    path = write("saved.txt", "")
    np.savetxt(path, [[3, 120], [0, 7]])
    assert edges(path) == [("3", "120"), ("0", "7")]


def test_a_first_row_of_text_ids_is_an_edge_unless_an_option_says_otherwise(write):
    path = write("reads.csv", "Alpha, A.;W1\nBeta, B.;paper\n")
    assert edges(path) == [("Alpha, A.", "W1"), ("Beta, B.", "paper")]
    assert edges(path, header=True) == [("Beta, B.", "paper")]


def test_names_decide_the_direction_of_citations(write):
    assert edges(write("c.csv", "paper,cited_by\n1,2\n"), ("citing", "cited")) == [("2", "1")]


def test_options_name_columns(write):
    path = write("wide.csv", "a,b,c\n1,2,3\n")
    assert edges(path, columns={"author": "C", "paper": "1"}) == [("3", "1")]
    with pytest.raises(InputError, match=r"which of the columns \(a, b, c\) holds the author or the paper"):
        edges(path)
    with pytest.raises(InputError, match=r"\(customer, sku, price\) holds the paper\.\n.*\{\"paper\": \.\.\.\}`, by"):
        edges(write("shop.csv", "customer,sku,price\n1,2,3\n"))


@pytest.mark.parametrize("position", [0, 1, 6])
@pytest.mark.parametrize("bad", ["5", "5,", ",5", "5,6,7", "5;6", "NaN,6", "#N/A,6", "Total,21", '"5,6', "1.2E+15,6"])
def test_a_malformed_line_is_named_wherever_it_is(write, bad, position):
    lines = [f"{i},{i}" for i in range(6)]
    lines.insert(position, bad)
    with pytest.raises(InputError, match=rf"reads.csv, line {position + 1}: "):
        edges(write("reads.csv", "\n".join(lines)))


def test_a_stray_quote_does_not_swallow_rows(write):
    with pytest.raises(InputError, match="line 2: a quote is never closed"):
        edges(write("reads.csv", 'author,paper,note\n1,2,"open\n3,4,x\n5,6,"closed"\n'))


def test_another_encoding_is_refused_until_named(write):
    path = write("reads.csv", "Café A,W1\n".encode("cp1252"))
    with pytest.raises(InputError, match="`encoding"):
        edges(path)
    assert edges(path, encoding="cp1252") == edges(write("mac.csv", "Cafe\u0301\xa0A,W1")) == [("Café A", "W1")]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('ab,;"#\n \t', max_size=6), min_size=1, max_size=20), st.sampled_from(",;\t"))
def test_rows_and_lines_agree_with_csv_however_chunks_fall(write, monkeypatch, notes, separator):
    monkeypatch.setattr(textfiles, "_CHUNK_CHARACTERS", 24)
    text = io.StringIO()
    rows = [("author", "paper", "note"), *((i, i + 1, note) for i, note in enumerate(notes))]
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    assert edges(write("reads.csv", text.getvalue())) == [(str(i), str(i + 1)) for i in range(len(notes))]
    with pytest.raises(InputError, match=f"line {text.getvalue().count(chr(10)) + 1}: "):
        edges(write("reads.csv", text.getvalue() + "1\n"))


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-01-31T00:00:00Z"],
        ["01.02.2024", "31.01.2024"],
        ["2/1/2024 0:00", "1/31/2024 0:00"],
        ["01/02/2024", "31/01/2024"],
        ["1 Feb 2024", "31 Jan 2024"],
    ],
)
def test_dates_in_any_clear_spelling(cells):
    expected = [datetime(2024, 2, 1, tzinfo=UTC).timestamp(), datetime(2024, 1, 31, tzinfo=UTC).timestamp()]
    assert parse_times(pa.array(cells)).tolist() == expected


def test_dates_that_read_two_ways_are_refused(write):
    with pytest.raises(InputError, match="line 2: the time '01/02/2024'"):
        edges(write("reads.csv", "author,paper,date\n1,2,01/02/2024\n1,3,03/04/2024\n"), optional=["time"])


def test_a_length_of_time_is_no_time():
    with pytest.raises(InputError, match=r"row 1: the time .* neither a number nor"):
        edges(pd.DataFrame({"author": [1], "paper": 2, "time": pd.Timedelta(days=3)}), optional=["time"])


def test_labels_and_weights(write):
    path = write("pairs.csv", "author;paper;label;weight\n1;2;TRUE;0,5\n1;3;0;2\n")
    assert edges(path, optional=["label", "weight"]) == [("1", "2", 1, 0.5), ("1", "3", 0, 2.0)]


def test_labels_in_any_spelling(tmp_path):
    spellings = {"1": 1, "0.0": 0, "1,00": 1, "TRUE": 1, "no": 0, "1.000000e+00": 1, "0E+00": 0}
    (tmp_path / "pairs.tsv").write_text("author\tpaper\tlabel\n" + "".join(f"1\t2\t{label}\n" for label in spellings))
    [table] = read_edges(tmp_path / "pairs.tsv", ["author", "paper"], ["label"])
    assert table["label"].to_pylist() == list(spellings.values())


@pytest.mark.parametrize("separator", "\\]^")
def test_any_character_may_be_the_separator(write, separator):
    assert edges(write("reads.txt", PLAIN.replace(",", separator)), separator=separator) == EDGES
