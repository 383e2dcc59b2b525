from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import column_degrees
from citehop.models.holdouts import draw_holdouts
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.graph import Graph
from citehop.schemas.training import HoldoutConfig


@pytest.fixture(scope="module")
def graph(scholarly):
    sizes = {"a": scholarly.n_authors + 1, "p": scholarly.n_papers + 1}

    def matrix(edges, ends):
        return csr_array((np.ones(len(edges), np.float32), tuple(edges.T + 1)), shape=[sizes[end] for end in ends])

    together = matrix(scholarly.coauthors, "aa")
    # Every read was listed three times.
    reads = 3 * matrix(scholarly.reads, "ap")
    return Graph(reads, matrix(scholarly.cites, "pp"), together + together.T, matrix(scholarly.wrote, "ap"))


def draw(graph, derived=False, **settings):
    return draw_holdouts(graph, HoldoutConfig(**settings), derived=derived)


def pairs(holdout, label):
    return set(zip(holdout.author[holdout.label == label], holdout.paper[holdout.label == label], strict=True))


@pytest.mark.parametrize("hard_negatives", [0, 0.5])
def test_holdouts_are_disjoint_shares_of_the_distinct_pairs_with_as_many_non_edges(graph, hard_negatives):
    drawn = draw(graph, holdouts=4, hard_negatives=hard_negatives)
    size = round(0.1 * graph.reads.nnz)
    for holdout in drawn:
        assert len(pairs(holdout, 1)) == len(pairs(holdout, 0)) == size == len(holdout.label) / 2
        assert (graph.has_read(holdout.author, holdout.paper) == holdout.label).all()
        assert holdout.author.min() > 0 < holdout.paper.min()
    assert len(set().union(*(pairs(holdout, label) for holdout in drawn for label in (0, 1)))) == 8 * size


def test_a_holdout_depends_on_the_seed_and_not_on_how_many_follow(graph):
    (alone,), (first, _), (other,) = draw(graph), draw(graph, holdouts=2), draw(graph, seed=1)
    assert np.array_equal(alone, first)
    assert len(pairs(alone, 1) & pairs(other, 1)) < 0.2 * len(pairs(alone, 1))


def test_holdouts_are_drawn_until_they_hold_the_wanted_rows(graph):
    rows = len(draw(graph)[0].label)
    assert len(draw(graph, wanted_rows=rows + 1)) == 2
    assert len(draw(graph, wanted_rows=100 * rows, most_holdouts=4)) == 4
    assert len(draw(graph, wanted_rows=100 * rows, holdout_share=0.4)) == 2
    assert len(draw(graph, wanted_rows=100 * rows, holdouts=1)) == 1


def test_hard_negatives_are_more_read_and_more_often_a_coauthors(graph):
    def hardness(share):
        author, paper = np.array(sorted(pairs(draw(graph, hard_negatives=share)[0], 0))).T
        return column_degrees(graph.reads)[paper].mean(), ((graph.coauthors @ graph.reads)[author, paper] > 0).mean()

    assert (np.array(hardness(1)) > 1.5 * np.array(hardness(0))).all()


def test_derived_positives_are_pairs_that_no_kept_paper_makes(graph):
    derived = replace(graph, reads=graph.wrote @ graph.cites)
    (holdout,) = draw(derived, derived=True)
    wanted = np.zeros(graph.reads.shape)
    wanted[tuple(np.array(sorted(pairs(holdout, 1))).T)] = 1
    behind = (graph.wrote.toarray() * (wanted @ graph.cites.T)).any(axis=0)
    citing = (graph.cites.sum(axis=1) > 0) & (graph.wrote.sum(axis=0) > 0)
    assert 0.07 * citing.sum() < behind.sum() <= round(0.1 * citing.sum())


def test_impossible_holdouts_are_refused(graph):
    with pytest.raises(ConfigError, match="do not fit"):
        draw(graph, holdouts=3, holdout_share=0.4)
    complete = np.pad(np.ones((graph.n_authors - 1, graph.n_papers - 1), np.float32), ((1, 0), (1, 0)))
    with pytest.raises(InputError, match="no non-edges"):
        draw(replace(graph, reads=csr_array(complete)))
