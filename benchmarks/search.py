"""Search, and the papers nearest to a text: on a bibliography, or on generated papers.

python benchmarks/search.py DATA/aan/papers.csv
python benchmarks/search.py --papers 1000000 --store DIR      # the store is kept, and used again if it is there
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.sparse import csr_array

import citehop
from citehop.featurestore.labels import in_spoken_order
from citehop.jobs.datasets.words import load_word_index

QUERIES = 200
SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvwz" for vowel in "aeiou"]


def generate(papers: int, file: Path) -> None:
    """Titles of 9 words and abstracts of 80, with Zipf's frequencies. A quarter of a paper's words are its topic's."""
    rng = np.random.default_rng(0)

    def made_up(count: int) -> pa.Array:
        return pa.array("".join(rng.choice(SYLLABLES, size)) for size in rng.integers(2, 6, count))

    def zipf(size: int, shape: tuple[int, ...]) -> np.ndarray:
        return (np.exp(rng.uniform(np.log(10), np.log(size + 10), shape)) - 10).astype(np.int32)

    def joined(items: pa.Array, chosen: np.ndarray, between: str) -> pa.Array:
        return pc.binary_join(
            pa.FixedSizeListArray.from_arrays(items.take(chosen.ravel()), chosen.shape[1]).cast(pa.list_(pa.string())),
            between,
        )

    words, parts = made_up(200_000), pc.utf8_capitalize(made_up(50_000))
    names = joined(parts, zipf(len(parts), (papers // 2, 2)), " ")
    topics = rng.integers(len(words), size=(papers // 200 + 1, 200))

    def batch(first: int, count: int) -> pa.Table:
        chosen = zipf(len(words), (count, 89))
        chosen[:, ::4] = topics[rng.integers(len(topics), size=(count, 1)), zipf(200, (count, 23))]
        texts = {"title": joined(words, chosen[:, :9], " "), "abstract": joined(words, chosen[:, 9:], " ")}
        authors = joined(names, rng.integers(len(names), size=(count, 2)), ";")
        return pa.table({"id": np.arange(first, first + count), **texts, "authors": authors})

    pq.write_table(pa.concat_tables(batch(at, min(50_000, papers - at)) for at in range(0, papers, 50_000)), file)


def report(name: str, ask: Callable[[str], Sequence[object]], queries: list[str], wanted: list[object]) -> None:
    ask(queries[0])
    times, hits = [], 0
    for query, own in zip(queries, wanted, strict=True):
        started = time.perf_counter()
        found = ask(query)
        times.append(time.perf_counter() - started)
        hits += own in found
    median, slow = np.percentile(times, [50, 99]) * 1000
    print(f"{name:<34} median {median:6.1f} ms   p99 {slow:6.1f} ms   in the top 10: {hits / len(queries):.0%}")


def measure(store: citehop.Store) -> None:
    started = time.perf_counter()
    citehop.search("first", store=store)
    print(f"first search, which builds or loads the indexes: {time.perf_counter() - started:.1f} s")
    sample = f"USING SAMPLE reservoir({QUERIES} ROWS) REPEATABLE (1)"
    papers = store.sql(f"SELECT paper::TEXT AS id, title, abstract FROM (FROM papers WHERE title NOTNULL) {sample}")
    authors = store.sql(f"SELECT author::TEXT AS id, name FROM (FROM authors WHERE name LIKE '% %') {sample}")

    def search(text: str) -> list[str]:
        return citehop.search(text, store=store)["id"].to_pylist()

    longest = [sorted(title.split(), key=len)[-3:] for title in papers["title"]]
    spoken = [in_spoken_order(name).split() for name in authors["name"]]
    for name, queries, rows in (
        ("a whole title", list(papers["title"]), papers),
        ("its three longest words", [" ".join(words) for words in longest], papers),
        ("those, with a letter left out", [" ".join([*some, last[:2] + last[3:]]) for *some, last in longest], papers),
        ("a name, surname first", [f"{parts[-1]} {' '.join(parts[:-1])}" for parts in spoken], authors),
        ("a surname and an initial", [f"{parts[-1]}, {parts[0][0]}." for parts in spoken], authors),
    ):
        report(name, search, queries, list(rows["id"]))

    index = load_word_index(store.pinned())
    texts = list(papers["title"] + " " + papers["abstract"].fillna(""))
    own = store.ids["paper"].encode(pa.array(papers["id"], pa.string())).tolist()
    for kind in ("bm25", "tfidf"):
        near = getattr(index, kind)()
        report(
            f"100 nearest to a text, {kind}",
            lambda text, near=near: near.nearest(index.count([text]), 100).indices[:10],
            texts,
            own,
        )
    # What the bound on common words costs, beside scipy's whole product.
    near = index.tfidf()
    catalogue = csr_array(near.vectors(index.counts).T)
    shared, times = [], []
    for text in texts[:50]:
        started, query = time.perf_counter(), index.count([text])
        cosines = (near.vectors(query) @ catalogue).toarray()[0]
        hundredth = -np.partition(-cosines, 99)[99]
        times.append(time.perf_counter() - started)
        shared.append(np.mean(near.nearest(query, 100).data >= hundredth * 0.9999))
    print(f"scipy, tfidf: median {np.median(times) * 1000:.1f} ms; {np.mean(shared):.1%} of its 100 nearest are found")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bibliography", nargs="?", type=Path)
    parser.add_argument("--papers", type=int, default=100_000)
    parser.add_argument("--store", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = given.store or Path(scratch, "store")
        if not path.exists():
            if given.bibliography is None:
                generate(given.papers, Path(scratch, "papers.parquet"))
            citehop.ingest(given.bibliography or Path(scratch, "papers.parquet"), store=path, text_model="none")
        measure(citehop.Store(path))
