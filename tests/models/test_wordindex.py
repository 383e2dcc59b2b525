import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.datasets.words import load_word_index
from citehop.models import wordindex
from citehop.models.wordindex import WordIndex


def random_texts(count, seed):
    rng = np.random.default_rng(seed)
    words = ["the", "D3", "x", *(f"w{number}," for number in range(150))]
    return [" ".join(words[at] for at in rng.zipf(1.3, rng.integers(8, 30)) % len(words)) for _ in range(count)]


def index_of(texts):
    batches = [pa.chunked_array([texts[start : start + 70]], pa.string()) for start in range(0, len(texts), 70)]
    return WordIndex.from_arrays(WordIndex.of(batches).arrays())


def dense_tfidf(texts, queries):
    vectorizer = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit(texts)
    return (vectorizer.transform(queries) @ vectorizer.transform(texts).T).toarray()


def dense_bm25(texts, queries):
    vectorizer = CountVectorizer(stop_words="english").fit(texts)
    counts = vectorizer.transform(texts).toarray()
    frequencies, lengths = (counts > 0).sum(axis=0), counts.sum(axis=1, keepdims=True)
    idf = np.log(1 + (len(texts) - frequencies + 0.5) / (frequencies + 0.5))
    weights = idf * counts * 2.2 / (counts + 1.2 * (0.25 + 0.75 * lengths / lengths.mean()))
    return vectorizer.transform(queries).toarray() @ weights.T


@pytest.mark.parametrize("most_postings", [5000, 20])
@pytest.mark.parametrize("kept", [200, 40])
@pytest.mark.parametrize(("name", "dense"), [("tfidf", dense_tfidf), ("bm25", dense_bm25)])
def test_a_measure_is_that_of_its_subset_alone(name, dense, kept, most_postings, monkeypatch):
    monkeypatch.setattr(wordindex, "MOST_POSTINGS", most_postings)
    texts, queries = random_texts(200, 0), [*random_texts(12, 1), "nothing known", ""]
    index, expected = index_of(texts), dense(texts[:kept], queries)
    measure = getattr(index, name)(None if kept == 200 else np.arange(200) < kept)
    counted = index.count(queries)
    rows, papers = np.indices(expected.shape).reshape(2, -1)
    np.testing.assert_allclose(measure.at(counted, rows, papers), expected.ravel(), rtol=1e-4)

    nearest = measure.nearest(counted, 5)
    assert np.diff(nearest.indptr).tolist() == [5] * 12 + [0, 0]
    found = nearest.indices.reshape(12, 5)
    np.testing.assert_allclose(nearest.data.reshape(12, 5), np.take_along_axis(expected[:12], found, 1), rtol=1e-4)
    is_best = np.isclose(nearest.data.reshape(12, 5), -np.sort(-expected[:12])[:, :5], rtol=1e-4)
    assert is_best.mean() >= (1 if most_postings > 200 else 0.9)


@pytest.mark.parametrize(
    ("query", "paper"),
    [("d3", 0), ("D³", 0), ("GÜNTER", 1), ("lodz", 1), ("可视化", 2), ("图", 2), ("co2", 3), ("แสดงผล", 4)],
)
def test_spellings_fold(query, paper):
    texts = [
        "D&#x0B3; documents",
        "G&uuml;nter in Łódź",
        "大规模图数据的可视化方法",
        "CO<sub>2</sub>",
        "การแสดงผลข้อมูล",
        None,
    ]
    index = index_of(texts)
    assert index.bm25().nearest(index.count([query]), 5).indices.tolist() == [paper]


def test_papers_without_text_are_near_nothing():
    index = index_of([None, ""])
    for measure in (index.tfidf(), index.bm25(np.array([True, False]))):
        assert measure.nearest(index.count(["graphs"]), 3).nnz == 0
        assert measure.at(index.count(["graphs"]), [0], [1]).tolist() == [0]


def test_the_store_keeps_the_index_until_a_text_changes(tmp_path, monkeypatch):
    file, store = tmp_path / "papers.csv", Store(tmp_path / "store")
    for word in ("trees", "lattices"):
        file.write_text(f"id,title,authors,references\na,Graphs,Ann Lee,b\nb,Sparse {word},Bo Ray,a\n")
        jobs.ingest(file, store=store, replace=True)
        load_word_index(store.pinned())
        with monkeypatch.context() as patch:
            patch.delattr(WordIndex, "of")
            index = load_word_index(store.pinned())
        assert index.spelt(index.counts[[2]].indices) == sorted(["sparse", word])
