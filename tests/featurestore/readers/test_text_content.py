"""Titles and abstracts as content vectors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from citehop.jobs.datasets import content
from citehop.models import text

TITLES = [
    "Volume rendering of scans",
    "Fast volume-rendering, VOLUME first",
    "Gráph layout by forces",
    "Fast graph layout of scans",
]


def bibliography(titles, first=0):
    ids = range(first, first + len(titles))
    return pd.DataFrame({"id": ids, "title": titles, "authors": "a1", "references": "99"})


def test_at_full_rank_cosines_are_those_of_tfidf(ingest):
    from sklearn.feature_extraction.text import TfidfVectorizer

    ingest(bibliography(TITLES[:2]), text_model=None)
    ingest(bibliography(TITLES[2:], 2), text_model=None)
    vectors = ingest.store.graph().content[1:]
    weights = (
        TfidfVectorizer(stop_words="english", strip_accents="unicode", min_df=2, sublinear_tf=True)
        .fit_transform(TITLES)
        .toarray()
    )
    assert_allclose(vectors[:4] @ vectors[:4].T, weights @ weights.T, atol=1e-5)
    assert not vectors[4].any()  # known only as a reference


def test_papers_outside_the_fitted_sample_share_its_space(ingest, monkeypatch):
    monkeypatch.setattr(text, "_FITTED_DOCUMENTS", 7)
    ingest(bibliography(TITLES * 3), text_model=None)
    vectors = ingest.store.graph().content[1:13]
    assert_allclose(vectors[:4], vectors[8:], atol=1e-6)
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_titles_that_share_no_word_give_no_content(ingest):
    ingest(bibliography(["One", "Other"]), text_model=None)
    assert ingest.store.graph().content is None


def test_a_sentence_model_is_kept_and_encodes_only_new_papers(ingest, monkeypatch):
    library = pytest.importorskip("sentence_transformers")
    name = "sentence-transformers/all-MiniLM-L6-v2"
    try:
        encoder = library.SentenceTransformer(name)
    except OSError:
        pytest.skip("the model cannot be downloaded")
    ingest(bibliography(TITLES[2:], 2), text_model=name)
    encoded = []

    def recording(texts, model):
        encoded.extend(texts.to_pylist())
        return text.sentence_vectors(texts, model)

    monkeypatch.setattr(content, "sentence_vectors", recording)
    ingest(bibliography(TITLES[:2]), text_model=None)
    assert encoded == TITLES[:2]
    assert_allclose(ingest.store.graph().content[1:5], encoder.encode(TITLES, normalize_embeddings=True), atol=1e-5)
