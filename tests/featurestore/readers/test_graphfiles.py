import gzip

import numpy as np
import pytest
from scipy.io import mmwrite
from scipy.sparse import coo_array

from citehop.schemas.errors import InputError

READS = [(1, 5), (1, 6), (1, 7), (2, 5), (3, 6), (3, 8)]
TIMED = [(author, paper, 900_000_000 + i) for i, (author, paper) in enumerate(READS)]


def lines(form, rows=TIMED):
    return "".join(form.format(*row) + "\n" for row in rows)


UNTIMED_FORMS = {
    "train.txt": "1 5 6 7\r\n2 5 \r\n3 6 8\r\n4\r\n",
    "out.konect": "% bip unweighted\n% 6 3 4\n" + lines("{} {} "),
    "a.mtx": "%%MatrixMarket matrix coordinate real general\n% made up\n3 8 7\n2 2 0\n" + lines("{} {} 0.5"),
    "b.mtx": "3 8 6\n" + lines("{} {}"),
    "c.mtx.gz": gzip.compress(("%MatrixMarket matrix coordinate pattern general\n3 8 6\n" + lines("{} {}")).encode()),
    "a.inter": "item_id:token\tuser_id:token\n" + lines("{1}\t{0}"),
    "arrows.txt": lines("{} ==> {}"),
}
TIMED_FORMS = {
    "ratings.csv": "userId,movieId,rating,timestamp\n" + lines("{},{},3.5,{}"),
    "u.data": lines("{}\t{}\t4\t{}"),
    "ratings.dat": lines("{}::{}::4::{}"),
    "b.inter": "user_id:token\titem_id:token\trating:float\ttimestamp:float\n" + lines("{}\t{}\t4\t{}"),
    "jodie.csv": "user_id,item_id,timestamp,state_label,comma_separated_list_of_features\n"
    + lines("{},{},{},0,.1,.2,.3"),
    "out.timed": "% bip positive\n" + lines("{} {}\t1\t{}"),
}


@pytest.mark.parametrize("name", [*UNTIMED_FORMS, *TIMED_FORMS])
def test_recommender_data_needs_no_options(write, ingest, name):
    rows = ingest(write(name, (UNTIMED_FORMS | TIMED_FORMS)[name]))
    assert rows("SELECT author, paper, time FROM reads") == (
        TIMED if name in TIMED_FORMS else [(*r, None) for r in READS]
    )


def test_a_separator_of_several_characters(write, ingest):
    assert ingest(write("a.txt", lines("{} -> {}")), separator="->")("SELECT author, paper FROM reads") == READS


def test_a_symmetric_matrix_has_both_halves(write, ingest):
    path, dense = write("a.mtx", ""), np.array([[0, 1, 0], [1, 0, 2], [0, 2, 0]])
    mmwrite(path, coo_array(dense), symmetry="symmetric")
    assert ingest(path)("SELECT author, paper FROM reads") == list(map(tuple, np.argwhere(dense) + 1))


def test_gowalla_against_python(public_data, ingest):
    path = public_data / "gowalla" / "test.txt"
    expected = [(int(row[0]), int(item)) for row in map(str.split, path.read_text().splitlines()) for item in row[1:]]
    assert ingest(path)("SELECT author, paper FROM reads") == sorted(expected)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mtx", UNTIMED_FORMS["a.mtx"][:-8], "not a whole Matrix Market file"),
        ("out.a", UNTIMED_FORMS["out.konect"] + "4\n", "line 9: expected 2 columns"),
        ("edges.txt", lines("{} {}") + "4 5 6\n5\n", "line 7: expected 2 columns"),
    ],
    ids=range(3),
)
def test_a_broken_file_is_no_other_form(write, ingest, name, content, message):
    with pytest.raises(InputError, match=message):
        ingest(write(name, content))
