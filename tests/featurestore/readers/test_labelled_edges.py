import logging

import pandas as pd
import pytest

from citehop.featurestore.readers.edges import read_edges
from citehop.schemas.errors import InputError

READS = "SELECT author, paper FROM reads ORDER BY ALL"


@pytest.mark.parametrize(
    ("header", "yes", "no"),
    [
        ("user_id,item_id,label\n", "1", "0"),
        ("user_id,item_id,Label\n", "+1", "-1"),
        ("user_id,movie_id,target\n", "1.0", "0.0"),
        ("uid,mid,clicked\n", "TRUE", "False"),
        ("user_id,item_id,label\n", "pos", "neg"),
        ("user_id,item_id,label\n", "Positive", "Negative"),
        ("user_id,item_id,is_click\n", "1", "0"),
        ("user_id,item_id,relevant\n", "True", "False"),
        ("source,target,weight\n", "0.5", "0"),
        ("userId,movieId,rating\n", "4", "0.0"),
        ("", "1", "0"),
    ],
)
def test_a_row_that_says_no_is_not_an_edge(write, ingest, caplog, header, yes, no):
    path = write("train.csv", f"{header}1,10,{yes}\n1,11,{no}\n2,10,{no}\n2,12,{yes}\n")
    with caplog.at_level(logging.INFO, "citehop"):
        assert ingest(path)(READS) == [(1, 10), (2, 12)]
    assert "left out 2 of 4 rows" in caplog.text


def test_a_low_or_missing_rating_is_still_an_edge(write, ingest):
    rows = ingest(write("r.csv", "user,item,rating\n1,10,-1\n1,11,\n2,10,5\n2,12,0\n"))
    assert rows(READS) == [(1, 10), (1, 11), (2, 10)]


def test_a_label_that_means_something_else_can_be_switched_off(write, ingest):
    path = write("events.csv", "user,item,label\n1,10,0\n2,11,0\n")
    with pytest.raises(InputError, match="'label' denies every row"):
        ingest(path)
    assert ingest(path, columns={"label": "none"})(READS) == [(1, 10), (2, 11)]


def test_target_is_the_label_only_where_another_column_can_be_the_paper():
    def read(**columns):
        [table] = read_edges(pd.DataFrame(columns), ["author", "paper"], ["label"])
        return table.to_pydict()

    pairs = {"author": ["5", "6"], "paper": ["1", "0"]}
    assert read(user_id=[5, 6], movie_id=[1, 0], target=[-1, 1]) == {**pairs, "label": [0, 1]}
    assert read(source=[5, 6], target=[1, 0]) == read(source=[5, 6], target=[1, 0], weight=[7, 8]) == pairs
    assert read(user_id=range(30), movie_id=range(30), target=[3, 5] * 15)["paper"][-1] == "29"


def test_a_blank_among_labels_does_not_make_them_papers(write, ingest):
    rows = ingest(write("r.csv", "user_id,movie_id,target\n1,10,1\n1,11,-1\n2,10,NA\n2,12,-1\n"))
    assert rows(READS) == [(1, 10), (2, 10)]


def test_minus_one_beside_zero_is_no_clear_label():
    with pytest.raises(InputError, match="row 3: the label '-1' stands beside labels of 0"):
        list(read_edges(pd.DataFrame({"author": 1, "paper": 2, "label": [1, 0, -1]}), ["author", "paper"], ["label"]))
