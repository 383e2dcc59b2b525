"""The text of a paper that a bibliography's snapshot hides must not shape what views know of the others."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.lists import newcomer_training
from citehop.models import text as text_model
from citehop.schemas.manifest import Snapshot

CUT = 2018


@pytest.fixture(scope="module")
def papers():
    """Citations are random, but a title has its author's pet word, and a word of each paper that it cites."""
    rng, count = np.random.default_rng(0), 300
    authors = rng.integers(60, size=count)
    cited = [rng.choice(number, min(number, 2), replace=False) for number in range(count)]
    own = [f"pet{author} term{number} topic{rng.integers(40)}" for number, author in enumerate(authors)]
    return pd.DataFrame(
        {
            "id": [f"P{number}" for number in range(count)],
            "year": np.sort(rng.integers(2012, 2021, size=count)),
            "authors": [f"A{author}" for author in authors],
            "references": ["; ".join(f"P{number}" for number in some) for some in cited],
            "title": [" ".join([text, *(f"term{n}" for n in some)]) for text, some in zip(own, cited, strict=True)],
        }
    )


def two_stores(papers, is_hidden, folder):
    """The second has another title for each hidden paper, which joins other words."""
    reworded = papers.assign(title=papers["title"].mask(is_hidden, papers["title"][::-1].to_numpy() + " novel"))
    jobs.ingest(papers, store=folder / "first")
    jobs.ingest(reworded, store=folder / "second")
    return folder / "first", folder / "second"


def assert_alike(stores, pairs, views, **options):
    for view in views:
        first, second = (
            jobs.export(view, pairs=pairs, to="pandas", store=store, threads=1, **options) for store in stores
        )
        assert first.drop(columns=pairs.columns).nunique().max() > 1
        pd.testing.assert_frame_equal(first, second, atol=1e-5)


def timed_rows(papers):
    past = papers[papers["year"] < CUT]
    return pd.DataFrame({"author": past["authors"].to_numpy()[::-1], "paper": past["id"], "time": CUT})


def test_a_timed_row_sees_the_text_as_a_store_without_later_papers_would(papers, tmp_path):
    jobs.ingest(papers, store=tmp_path / "all")
    jobs.ingest(papers[papers["year"] < CUT], store=tmp_path / "past")
    views = ("career.career_content", "words")
    assert_alike((tmp_path / "all", tmp_path / "past"), timed_rows(papers), views, period="year")


def test_later_titles_move_no_value_of_a_timed_row(papers, tmp_path):
    stores = two_stores(papers, papers["year"] >= CUT, tmp_path)
    assert_alike(stores, timed_rows(papers), ("content_rich", "content_learned", "words"), period="year")


@pytest.mark.parametrize(("limit", "value"), [("_FITTED_DOCUMENTS", 220), ("_MAX_WORDS", 150)])
def test_later_titles_choose_no_word_of_a_large_corpus(papers, tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(text_model, limit, value)
    stores = two_stores(papers, papers["year"] >= CUT, tmp_path)
    first, second = (Store(store) for store in stores)
    vocabularies = [own.files.read_table(own.manifest.dataset.text_space["words"]) for own in (first, second)]
    assert vocabularies[0] != vocabularies[1]
    assert_alike(stores, timed_rows(papers), ("content_rich", "words"), period="year")


def test_a_store_that_kept_no_text_model_hides_later_titles_too(papers, tmp_path):
    stores = two_stores(papers, papers["year"] >= CUT, tmp_path)
    for store in stores:
        with Store(store).editing() as manifest:
            manifest.dataset.text_space = {}  # as in format 1
    assert_alike(stores, timed_rows(papers), ["content"], period="year")


def test_a_store_that_kept_no_text_model_gets_one_when_it_is_built_again(papers, tmp_path):
    stores = tmp_path / "new", tmp_path / "upgraded"
    for store in stores:
        jobs.ingest(papers, store=store)
    with Store(stores[1]).editing() as manifest:
        manifest.dataset.text_space, manifest.dataset.build_version = {}, 1  # as in format 1
    jobs.ingest(papers, store=stores[1])
    assert_alike(stores, timed_rows(papers).drop(columns="time"), ["content", "words"])


def test_later_bags_of_words_move_no_value_of_a_timed_row(papers, tmp_path):
    numbered = papers.assign(id=papers.index.astype(str), references=papers["references"].str.replace("P", ""))
    words = papers["title"].str.split().explode()
    words = pd.Series(words.factorize()[0], words.index)
    for name, shift in (("first", 0), ("second", 7)):
        bags = (words + shift * (papers["year"] >= CUT)[words.index]).groupby(level=0).agg(set)
        lines = [f"{len(bag)} " + " ".join(f"{word}:1" for word in sorted(bag)) for bag in bags]
        (tmp_path / name).mkdir()
        (tmp_path / name / "users.dat").write_text("1 0")
        (tmp_path / name / "mult.dat").write_text("\n".join(lines))
        jobs.ingest(numbered.drop(columns="title"), tmp_path / name, store=tmp_path / f"{name} store")
    stores = (tmp_path / "first store", tmp_path / "second store")
    assert_alike(stores, timed_rows(numbered), ["content", "words"], period="year")


def test_the_title_of_a_held_out_paper_moves_no_value_of_its_reads(papers, tmp_path):
    latest = papers[-10:].assign(paper=papers["references"].str.split("; ")).explode("paper")
    pairs = pd.DataFrame({"author": latest["authors"], "paper": latest["paper"], "label": 1})
    pairs = pairs[~pairs["paper"].isin(latest["id"])]
    is_hidden = papers["id"].isin(latest["id"][latest["paper"].isin(pairs["paper"])])
    assert_alike(two_stores(papers, is_hidden, tmp_path), pairs, ("career.career_content", "words.words_count"))


def test_later_titles_move_no_judged_list(papers, tmp_path):
    stores = two_stores(papers, papers["year"] >= CUT, tmp_path)
    first, second = (jobs.topn(year=CUT, features="content", store=store, threads=1) for store in stores)
    assert first["ndcg@20"] == second["ndcg@20"] > 0


def test_a_draft_to_learn_from_does_not_shape_the_content_of_its_past(papers, tmp_path, monkeypatch):
    last, seen = papers["year"].max(), []
    overlay = newcomer_training.Overlay
    monkeypatch.setattr(newcomer_training, "_MOST_GRAPHS", 1)
    monkeypatch.setattr(newcomer_training, "Overlay", lambda *given: seen.append(given) or overlay(*given))
    for path in two_stores(papers, papers["year"] == last, tmp_path):
        store, config = Store(path).pinned(), newcomer_training.NewcomerConfig()
        rehearsed = newcomer_training.draft_rehearsals(store, Snapshot(), config, by_time=True)
        newcomer_training.gather(store, rehearsed, config)
    first, second = (graph.content[exists] for graph, _, _, exists in seen)
    assert first.any()
    assert_allclose(first @ first.T, second @ second.T, atol=1e-5)
