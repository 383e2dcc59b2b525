import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import ndcg_score

from citehop.models.splits import time_cut
from citehop.models.topn import list_metrics, without_items


def test_metrics_of_two_lists_done_on_paper():
    truth = csr_array(np.array([[0, 1, 0, 1, 1, 1], [0, 0, 1, 0, 0, 0]]))
    found = list_metrics(np.array([[1, 3], [2, 0]]), truth, [2])
    assert found == pytest.approx({"precision@2": 0.75, "recall@2": 0.75, "f1@2": 0.75, "ndcg@2": 1})


def test_ndcg_is_scikit_learns():
    rng = np.random.default_rng(0)
    truth, scores = rng.random((30, 40)) < 0.2, rng.random((30, 40))
    truth[:, 1] = True
    found = list_metrics(np.argsort(-scores), csr_array(truth), [10])
    assert found["ndcg@10"] == pytest.approx(ndcg_score(truth, scores, k=10))


def test_a_cut_in_time_leaves_a_past_and_a_future():
    assert time_cut(np.repeat([2000, 2001, 2002, 2003], [70, 19, 8, 3]), 0.1) == 2002
    assert time_cut(np.repeat([2000, 2001], [1, 99]), 0.1) == 2001
    assert time_cut(np.array([2000, 2000]), 0.1) is None


def test_items_move_up_where_others_are_left_out():
    unwanted = csr_array(np.array([[0, 0, 0, 1], [0, 0, 0, 0]]))
    assert without_items(np.array([[3, 2, 1], [3, 1, 2]]), unwanted).tolist() == [[2, 1, 0], [3, 1, 2]]
