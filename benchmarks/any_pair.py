"""`features(...)` in SQL on an open store: 100,000 pairs beside materializing them, and one pair."""

import tempfile
from pathlib import Path

import numpy as np
from measure import arguments, best_of, milliseconds_of, show

import citehop
from citehop.engine.threads import use_threads

PAIRS = 100_000


def materializing(store, features):
    """The best of three times. Dropped features would be found on disk again, so they are removed too."""
    times = []
    for _ in range(3):
        times.append(best_of(1, lambda: citehop.materialize(features, pairs="asked", store=store))[0])
        citehop.drop("view", features, store=store)
        citehop.gc(store=store)
    return min(times)


def in_bulk(store, view, order, rows):
    citehop.add_pairs("asked", rows, store=store)
    file = store.path.parent / "asked.parquet"
    rows.to_parquet(file)
    query = f"SELECT author, paper, features('{view}', author, paper, true) AS features FROM '{file}'"
    seconds, answer = best_of(3, lambda: store.sql(query, to="arrow"))
    stored = materializing(store, view)

    expected = citehop.export(view, pairs="asked", store=store, to="pandas").iloc[:, 2:].to_numpy()
    values = answer["features"].combine_chunks().items.to_numpy(zero_copy_only=False)
    assert np.array_equal(values.reshape(expected.shape), expected, equal_nan=True)
    citehop.drop("view", view, store=store)
    citehop.gc(store=store)
    return {
        "pairs": order,
        "authors": rows.author.nunique(),
        "SQL, s": seconds,
        "materialize, s": stored,
        "ratio": seconds / stored,
    }


def one_at_a_time(store, view, rows):
    def ask(pair):
        store.sql("SELECT features(?, ?, ?, true)", [view, *pair])

    median, slow = np.percentile(milliseconds_of(ask, rows.to_numpy().tolist()), [50, 95])
    return {"one pair, median ms": median, "95th percentile": slow}


def main():
    parser = arguments(__doc__, "a folder with test pairs, such as geo")
    parser.add_argument("--view", default="highorder")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, use_threads(given.threads):
        citehop.ingest(given.data, store=Path(folder, "store"))
        store = citehop.Store(Path(folder, "store"))
        test = store.sql("SELECT author, paper FROM test.pairs ORDER BY author, paper")
        orders = {"drawn at random": test.sample(PAIRS, random_state=0), "the first authors'": test[:PAIRS]}
        show([in_bulk(store, given.view, order, rows.reset_index(drop=True)) for order, rows in orders.items()])
        show([one_at_a_time(store, given.view, test.sample(500, random_state=1))])


if __name__ == "__main__":
    main()
