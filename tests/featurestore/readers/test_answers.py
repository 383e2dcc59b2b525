import pytest

from citehop.featurestore.readers.answers import PREDICTION_NAMES, read_answers
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout


def test_a_comma_is_a_scores_decimal_mark_and_never_a_row_numbers(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text("row;score;predicted\n0;1,000;1\n1;2,5E-05;0\n")
    assert next(read_answers(path, PREDICTION_NAMES, Layout()))["score"].to_pylist() == [1, 2.5e-5]
    path.write_text("row;predicted\n999;1\n1,000;0\n")
    with pytest.raises(InputError, match="line 3: the index '1,000' is not a number"):
        next(read_answers(path, PREDICTION_NAMES, Layout()))
