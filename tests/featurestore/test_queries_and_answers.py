import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from citehop.featurestore.answers import add_to_archive, verify_answer, write_answer
from citehop.featurestore.readers.queries import read_queries
from citehop.schemas.errors import InputError, LimitError
from citehop.schemas.tables import Layout

ROWS = [{"source": 1, "time": 86400.0, "c1": 7, "c2": 8}, {"source": 2, "time": 172800.0, "c1": 9, "c2": 7}]


def read(tmp_path, text):
    (tmp_path / "queries.csv").write_text(text)
    return pa.concat_tables(read_queries(tmp_path / "queries.csv", Layout())).to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        "src,time,c1,c2\n1,86400,7,8\n2,172800,9,7\n",
        "1 86400 7 8\n2 172800 9 7\n",
        "1,86400,7,8,\n2,172800,9,7,\n",
        "My queries\n\nTimestamp;User ID;first;second\n1970-01-02;1;7;8\n1970-01-03;2;9;7\n",
        ",src,time,c1,c2,note\n0,1,86400,7,8,a\n1,2,172800,9,7,b\n",
    ],
)
def test_spellings_read_alike(tmp_path, text):
    assert read(tmp_path, text) == ROWS


def test_a_table_may_mix_types():
    table = pd.DataFrame({"src": [1, 2], "time": [86400, 172800], "c1": [7.0, 9.0], "c2": ["8", "7"]})
    assert next(read_queries(table, Layout())).to_pylist() == ROWS


def test_leading_zeros_and_huge_ids_stay_text(tmp_path):
    assert read(tmp_path, f"src,time,c1,c2\n{10**19},1,007,7\n") == [
        {"source": str(10**19), "time": 1, "c1": "007", "c2": "7"}
    ]


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("src,time,c1,c2\n1,5,7,8\n2,6,,7\n", InputError, "line 3: the candidate is empty"),
        ("src,time,c1,c2\n1,5,7,8\n2,soon,8,7\n", InputError, "line 3: the time 'soon'"),
        ("src,dst,time\n1,2,3\n", InputError, "at least two candidates"),
        ("src,time,c1,c2\n", InputError, "no queries"),
        ("1," * 10_002 + "1\n", LimitError, "the limit is 10,000"),
    ],
    ids=range(5),
)
def test_bad_queries_are_refused(tmp_path, text, error, message):
    with pytest.raises(error, match=message):
        read(tmp_path, text)


SOUND = b"0.25000000,0.75000000\n0.50000000,0.50000000\n"


def answer(path, text=SOUND):
    return write_answer(path, [np.frombuffer(text, np.uint8)], 2, 2, "model")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (SOUND[:22], "number of rows is 1"),
        (SOUND.replace(b"0.50000000,", b""), "not 2 columns"),
        (SOUND.replace(b"0.50000000,", b"nan,"), "line 2 holds a value that is not finite"),
        (SOUND.replace(b"0.75000000", b"0.75000001"), "line 1 does not sum to 1"),
        (SOUND.replace(b"0.25000000,0.75", b"-0.2500000,1.25"), "line 1 holds a negative value"),
    ],
)
def test_each_check_can_fail_on_its_own(tmp_path, text, problem):
    answer(tmp_path / "a.csv", text)
    (found,) = verify_answer(tmp_path / "a.csv")
    assert problem in found


def test_reordered_rows_fail_both_checksums(tmp_path):
    answer(tmp_path / "a.csv")
    assert verify_answer(tmp_path / "a.csv") == []
    (tmp_path / "a.csv").write_bytes(SOUND[22:] + SOUND[:22])
    crc, sha = verify_answer(tmp_path / "a.csv")
    assert "CRC-32" in crc and "SHA-256" in sha


def test_a_zip_gathers_answers_and_replaces_by_name(tmp_path):
    archive = tmp_path / "all.zip"
    for name, text in (("a.csv", SOUND), ("b.csv", SOUND), ("a.csv", SOUND[22:] * 2)):
        add_to_archive(archive, tmp_path / name, answer(tmp_path / name, text))
    assert verify_answer(archive) == []
    with zipfile.ZipFile(archive, "a") as opened:
        assert {name: opened.read(name) for name in opened.namelist()} == {"a.csv": SOUND[22:] * 2, "b.csv": SOUND}
        opened.writestr("c.csv", SOUND)
    assert "c.csv is not in the manifest" in verify_answer(archive)[0]
    archive.write_bytes(archive.read_bytes()[:60])
    assert "damaged" in verify_answer(archive)[0]
