"""Words, discriminants, support and surroundings, each against a few lines of dense numpy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import ViewRunner
from citehop.models.discriminants import discriminants
from citehop.models.support import support_of_reads
from citehop.models.surroundings import surroundings_producer
from citehop.schemas.graph import Block, Graph
from citehop.schemas.manifest import Snapshot

RNG = np.random.default_rng(0)
BAGS = RNG.poisson(0.3, (40, 20)) + np.eye(20, dtype=int)[np.arange(40) % 20]
TITLES = [" ".join(f"word{word}" for word in np.arange(20).repeat(bag)) for bag in BAGS]
READS = (RNG.random((7, 40)) < 0.2) | np.eye(7, 40, dtype=bool)
READS[6] = True  # so that every paper is in the graph
HELD = pd.DataFrame([(author, paper) for author in range(6) for paper in range(author + 10, 40, 3)])
HELD = HELD.set_axis(["author", "paper"], axis=1).assign(label=READS[HELD[0], HELD[1]].astype(int))


def from_titles(folder):
    reads = pd.DataFrame(np.argwhere(READS), columns=["author", "paper"])
    papers = pd.DataFrame({"paper": range(40), "title": TITLES, "year": 2000 + np.arange(40) // 10})
    jobs.ingest(reads=reads, papers=papers, store=folder / "store")
    return folder / "store"


def from_bags(folder):
    def lines(rows):
        return "".join(f"{len(row)} {' '.join(map(str, row))}\n" for row in rows)

    (folder / "data").mkdir()
    (folder / "data" / "users.dat").write_text(lines(map(np.flatnonzero, READS)))
    (folder / "data" / "mult.dat").write_text(lines([f"{w}:{bag[w]}" for w in np.flatnonzero(bag)] for bag in BAGS))
    jobs.ingest(folder / "data", store=folder / "store")
    return folder / "store"


@pytest.mark.parametrize("ingested", [from_titles, from_bags])
def test_words_match_scikit_learn_on_the_reads_that_are_not_held_out(tmp_path, ingested):
    store = ingested(tmp_path)
    jobs.add_pairs("held", HELD, store=store)
    found = jobs.export("words", pairs="held", store=store).to_pandas()
    visible = READS.copy()
    visible[HELD.author, HELD.paper] = False
    weights = TfidfVectorizer(sublinear_tf=True).fit_transform(TITLES).toarray()
    profile, paper = (visible @ weights / visible.sum(axis=1)[:, None])[found.author], weights[found.paper]
    mean, lift = (profile * paper).sum(axis=1), paper * np.log1p(profile / weights.mean(axis=0))
    assert_allclose(found.words_mean, mean, atol=1e-5)
    assert_allclose(found.words_cos, mean / np.linalg.norm(profile, axis=1), atol=1e-5)
    assert_allclose(found.words_lift, lift.sum(axis=1) / paper.sum(axis=1), atol=1e-5)
    assert_allclose(found.words_met, (paper * (profile > 0)).sum(axis=1) / paper.sum(axis=1), atol=1e-5)
    assert_array_equal(found.words_count, (paper > 0).sum(axis=1))

    jobs.add_pairs("few", HELD[5:7].drop(columns="label"), store=store)
    jobs.add_pairs("all", HELD.drop(columns="label"), store=store)
    few, every = (jobs.export("words", pairs=name, store=store).to_pandas() for name in ("few", "all"))
    assert_array_equal(few.filter(like="words_"), every.filter(like="words_")[5:7])


def test_a_paper_that_is_not_out_yet_has_no_words(tmp_path):
    store = Store(from_titles(tmp_path))
    counts, _ = ViewRunner(store, Snapshot(before=2002)).context(("content",)).words()
    assert_array_equal(counts.sum(axis=1)[1:], BAGS.sum(axis=1) * (np.arange(40) < 20))


def test_given_vectors_have_no_words(tmp_path):
    reads = pd.DataFrame(np.argwhere(READS), columns=["author", "paper"])
    jobs.ingest(reads=reads, content=BAGS.astype(np.float32), store=tmp_path / "store")
    selected = Catalog(Store(tmp_path / "store")).select("default")
    assert "content_learned" in selected and "words" not in selected


def test_discriminants_find_the_faint_direction_that_readers_go_by():
    rng = np.random.default_rng(0)
    content = (rng.normal(size=(400, 8)) * [0.3, 1, 1, 1, 1, 1, 1, 1]).astype(np.float32)
    likes = np.sign(content[:, 0]) == rng.choice([-1, 1], (100, 1))
    reads = csr_array((likes & (rng.random(likes.shape) < 0.1)).astype(np.float32))
    learned = discriminants(content, reads, 3)
    assert abs(np.corrcoef(learned[:, -1], content[:, 0])[0, 1]) > 0.98
    assert learned[:, -1].std() > 3 * learned[:, :-1].std()


@pytest.fixture
def dense():
    """Reads, citations and co-authors as arrays, and their graph."""
    rng = np.random.default_rng(1)
    reads, cites = rng.random((12, 30)) < 0.25, np.tril(rng.random((30, 30)) < 0.2, -1)
    social = np.tril(rng.random((12, 12)) < 0.2, -1)
    arrays = [matrix.astype(np.float32) for matrix in (reads, cites, social | social.T)]
    return *arrays, Graph(*map(csr_array, arrays), csr_array((12, 30), dtype=np.float32))


def test_support_leaves_the_read_itself_out(dense):
    reads, cites, social, graph = dense
    expected = []
    for author, paper in np.argwhere(reads):
        rest, others = reads[author] * (np.arange(30) != paper), reads[:, paper] * (np.arange(12) != author)
        cosines = reads @ rest / np.sqrt(reads.sum(axis=1) * reads[author].sum())
        coverage = cites @ rest / (cites.sum(axis=1) + 1)
        peaks = (cosines * others).max(), (coverage * cites[:, paper]).max()
        expected.append((*peaks, rest @ (cites + cites.T)[paper], social[author] @ others))
    assert_allclose(np.transpose(support_of_reads(graph, 100)[:4]), expected, atol=1e-6)


def test_surroundings_compare_the_author_with_each_reader(dense):
    reads, *_, graph = dense
    vectors = np.random.default_rng(2).normal(size=(42, 8)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    author, paper = np.divmod(np.arange(12 * 30, dtype=np.int32), 30)
    found = surroundings_producer("v", graph, vectors)(Block(author, paper))
    cosines = vectors[:12] @ vectors[:12].T
    assert_allclose(found["v_readers_nearest"], (cosines[author] * reads.T[paper]).max(axis=1).clip(0), atol=1e-6)
    density = np.exp(4 * (cosines - 1)) @ reads / np.maximum(reads.sum(axis=0), 1)
    assert_allclose(found["v_readers_broad"], density.ravel(), atol=1e-5)
