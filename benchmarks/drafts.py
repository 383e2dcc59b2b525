"""References for unseen papers: Recall@20 beside BM25 and a sentence model, and how long a draft takes.

The papers before `--year` are the catalogue, and are all that is ingested. Each later paper is a draft, and should get
those of its references that are in the catalogue.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from measure import arguments, citehop, show
from recommend import latencies
from sklearn.feature_extraction.text import CountVectorizer

from citehop import jobs
from citehop.models.text import sentence_vectors

TOP = 20
_RECORDS = """
    SELECT paper AS id, title, coalesce(abstract, '') AS abstract, year,
        (SELECT string_agg(author, '; ' ORDER BY author) FROM wrote WHERE wrote.paper = papers.paper) AS authors,
        (SELECT string_agg(cited, ' ' ORDER BY cited) FROM cites WHERE citing = paper AND cited != paper) AS cited
    FROM papers WHERE title IS NOT NULL ORDER BY paper
"""


def bm25(catalogue, drafts, k1=1.2, b=0.75):
    """Scores as drafts × catalogue."""
    words = CountVectorizer(stop_words="english", dtype=np.float32)
    counts = words.fit_transform(catalogue).tocoo()
    lengths, papers_with = np.bincount(counts.row, counts.data), np.bincount(counts.col)
    idf = np.log1p((len(catalogue) - papers_with + 0.5) / (papers_with + 0.5))
    saturation = k1 * (1 - b + b * lengths[counts.row] / lengths.mean())
    counts.data = idf[counts.col] * counts.data * (k1 + 1) / (counts.data + saturation)
    return (words.transform(drafts) @ counts.T).toarray()


def encoded(texts, model, cache):
    if cache and cache.exists():
        return np.load(cache)
    vectors = sentence_vectors(pa.chunked_array([texts]), model)
    if cache:
        np.save(cache, vectors)
    return vectors


def recalls(lists, wanted):
    """By draft."""
    return np.array([len(set(lists.get(draft, ())) & set(own)) / len(own) for draft, own in wanted.items()])


def summary(method, given, by_draft):
    means = by_draft[np.random.default_rng(0).integers(len(by_draft), size=(2000, len(by_draft)))].mean(axis=1)
    interval = "{:.3f}–{:.3f}".format(*np.quantile(means, [0.025, 0.975]))
    return {"method": method, "given": given, "drafts": len(by_draft), "Recall@20": by_draft.mean(), "95%": interval}


def accuracy(loaded, catalogue, drafts, vectors):
    rng = np.random.default_rng(0)
    shuffled = drafts.cited.map(lambda cited: list(rng.permutation(cited)))
    half, rest = shuffled.map(lambda own: own[: len(own) // 2]), shuffled.map(lambda own: own[len(own) // 2 :])
    described = drafts[["id", "title", "abstract", "authors"]]
    with_half = described.assign(references=half.str.join("; "))[half.str.len() > 0]
    cases = {
        "text and authors": (described, drafts.cited),
        "text": (described.drop(columns="authors"), drafts.cited),
        "text, authors and half of the references": (with_half, rest),
    }
    rows = []
    for case, (table, wanted) in cases.items():
        lists = loaded.drafts(table, TOP).groupby("draft").paper.agg(list)
        rows.append(summary("citehop", case, recalls(lists, dict(zip(table.id, wanted[table.index], strict=True)))))

    peers = {"BM25": bm25(catalogue.text, drafts.text)}
    if vectors is not None:
        peers["sentence model"] = vectors[drafts.index] @ vectors[catalogue.index].T
    wanted = dict(zip(drafts.id, drafts.cited, strict=True))
    for name, scores in peers.items():
        lists = catalogue.id.to_numpy()[np.argsort(-scores, axis=1, kind="stable")[:, :TOP]]
        rows.append(summary(name, "text", recalls(dict(zip(drafts.id, lists, strict=True)), wanted)))
    return rows


def main():
    parser = arguments(__doc__, "a bibliography with years: vispub's or aan's papers.csv")
    parser.add_argument("--year", type=int, required=True, help="the first year of the drafts")
    parser.add_argument("--until", type=int, default=9999, help="their last year; to choose settings, an early one")
    parser.add_argument("--sentence-model", help="such as sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--vectors", type=Path, help="a .npy file that keeps that model's vectors of this data")
    parser.add_argument("--speed", action="store_true", help="measure time instead of accuracy")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        whole, store = Path(folder, "whole"), Path(folder, "store")
        jobs.ingest(given.data, store=whole, text_model="none")
        papers = jobs.sql(_RECORDS, store=whole, to="pandas")
        earlier = set(papers.id[papers.year < given.year])
        papers["cited"] = [[one for one in own.split() if one in earlier] for own in papers.cited.fillna("")]
        papers["text"] = papers.title + ". " + papers.abstract
        catalogue = papers[papers.year < given.year]
        drafts = papers[papers.year.between(given.year, given.until) & (papers.cited.str.len() > 0)]
        records = catalogue.assign(references=catalogue.cited.str.join("; ")).drop(columns=["cited", "text"])
        jobs.ingest(records, store=store, threads=given.threads)
        # Lists for drafts do not use the recommender of known authors, so the least one will do.
        least = {"lists": 1, "features": "counts", "store": store, "threads": given.threads}
        if not given.speed:
            vectors = given.sentence_model and encoded(papers.text.tolist(), given.sentence_model, given.vectors)
            show(accuracy(jobs.recommender(**least), catalogue, drafts, vectors))
            return

        many = pd.concat([drafts] * (1 + 1000 // len(drafts)))[:1000][["title", "abstract", "authors"]]
        many.insert(0, "id", [f"draft{number}" for number in range(len(many))])
        many.to_csv(file := Path(folder, "drafts.csv"), index=False)
        command = "recommend", "--drafts", file, "--top", TOP, "--out", Path(folder, "lists.csv"), "--store", store
        runs = {
            name: citehop(*command, "--threads", given.threads, "--quiet") for name in ("training included", "trained")
        }
        show([{"1,000 drafts": name, "seconds": run.seconds, "peak GiB": run.peak_gib} for name, run in runs.items()])
        loaded, one_by_one = jobs.recommender(**least), [many[number : number + 1] for number in range(200)]
        show([latencies("drafts(a table of one)", lambda draft: loaded.drafts(draft, TOP), one_by_one)])


if __name__ == "__main__":
    main()
