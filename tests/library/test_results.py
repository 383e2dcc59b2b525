import copy
import json
import pickle

import pandas as pd
import pytest

import citehop
from citehop.schemas.errors import NotFoundError, PartlyStoredError
from citehop.schemas.figures import Figures


def test_a_result_is_still_a_dict(tmp_path):
    sizes = citehop.ingest(reads=pd.DataFrame({"author": [1, 1, 2], "paper": [7, 7, 9]}), store=tmp_path)
    plain = {"authors": 2, "papers": 2, "reads": {"rows": 3, "distinct": 2, "repeats": 1, "loops": 0}, "stale": []}
    assert sizes == plain == {**sizes} == json.loads(json.dumps(sizes))
    assert list(sizes) == list(plain)
    assert sizes.reads.repeats == 1
    assert "reads" in dir(sizes)
    for twin in (pickle.loads(pickle.dumps(sizes)), copy.deepcopy(sizes)):
        assert (twin, repr(twin)) == (plain, repr(sizes))
    with pytest.raises(AttributeError, match="It has authors, papers"):
        _ = sizes.cites


def test_users_text_stays_text():
    figures = Figures({"<i>": "<script>\x1b[2J", "rows": [{"<b>": "<img>"}]})
    assert not any(tag in figures._repr_html_() for tag in ("<i>", "<script>", "<b>", "<img>"))
    assert "&lt;script&gt;" in figures._repr_html_()
    assert "\x1b" not in repr(figures)


def test_a_scored_table_is_described_and_not_printed(notebook):
    done = citehop.run(trees=20)
    for shown in (repr(done), done._repr_html_()):
        assert "300 rows of 6 columns" in shown
        assert f"{done.summary['train']['f1']:.6g}" in shown


def test_a_unix_time_is_shown_whole():
    assert "1587843217.5" in repr(Figures({"time": 1587843217.5}))


def test_an_error_reaches_another_process_whole():
    for error in (NotFoundError("model", "mine", ["default"]), PartlyStoredError("test", "counts")):
        twin = pickle.loads(pickle.dumps(error))
        assert (type(twin), str(twin), vars(twin)) == (type(error), str(error), vars(error))
