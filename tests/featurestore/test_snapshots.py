import pandas as pd

from citehop import jobs
from citehop.featurestore import Store
from citehop.schemas.manifest import Snapshot


def edges(store, relation, snapshot=None):
    source, target = getattr(store.graph(snapshot), relation).tocoo().coords
    first = "paper" if relation == "cites" else "author"
    second = "author" if relation == "coauthors" else "paper"
    return set(
        zip(store.ids[first].decode(source).to_pylist(), store.ids[second].decode(target).to_pylist(), strict=True)
    )


def test_a_hidden_pair_takes_its_citing_papers_with_it(tmp_path):
    store = Store(tmp_path / "store")
    wrote = pd.DataFrame([("a", "x"), ("b", "x"), ("a", "y")], columns=["author", "paper"])
    cites = pd.DataFrame([("x", "p"), ("x", "q"), ("y", "q"), ("y", "x")], columns=["citing", "cited"])
    jobs.ingest(wrote=wrote, cites=cites, store=store)
    jobs.add_pairs("held", pd.DataFrame({"author": ["a"], "paper": ["p"], "label": [1]}), store=store)
    snapshot = store.manifest.pairs["held"].snapshot
    assert edges(store, "reads") == {("a", "p"), ("a", "q"), ("a", "x"), ("b", "p"), ("b", "q")}
    assert edges(store, "coauthors") == {("a", "b"), ("b", "a")}
    assert edges(store, "reads", snapshot) == {("a", "q"), ("a", "x")}
    assert edges(store, "cites", snapshot) == {("y", "q"), ("y", "x")}
    assert edges(store, "wrote", snapshot) == {("a", "y")}
    assert edges(store, "coauthors", snapshot) == set()


def test_a_snapshot_before_a_time_counts_only_earlier_repeats(tmp_path):
    store = Store(tmp_path / "store")
    jobs.ingest(reads=pd.DataFrame({"author": [1, 1, 1, 2], "paper": [5, 5, 5, 5], "time": [1, 2, 3, 3]}), store=store)
    assert store.graph(Snapshot(before=3)).reads.data.tolist() == [2]
    assert store.graph(Snapshot(events_before=2)).events.time.tolist() == [1]
    jobs.add_pairs("later", pd.DataFrame({"author": [2, 1], "paper": [5, 5], "time": [3, 4]}), store=store)
    assert jobs.export("counts", pairs="later", store=store)["author_reads"].to_pylist() == [0, 1]


def test_reads_and_coauthors_are_the_union_of_the_given_and_the_derived(tmp_path):
    store = Store(tmp_path / "store")
    wrote = pd.DataFrame([("a", "x"), ("b", "x")], columns=["author", "paper"])
    jobs.ingest(wrote=wrote, cites=pd.DataFrame({"citing": "x", "cited": ["p", "q"]}), store=store)
    clicks = pd.DataFrame([("a", "p"), ("c", "p")], columns=["author", "paper"])
    jobs.ingest(reads=clicks, coauthors=pd.DataFrame({"author": ["c"], "coauthor": ["a"]}), store=store)
    union = [("a", "p"), ("a", "q"), ("b", "p"), ("b", "q"), ("c", "p")]
    assert edges(store, "reads") == set(union)
    assert list(store.sql("SELECT author, paper FROM reads").itertuples(index=False)) == union
    assert edges(store, "coauthors") == {("a", "b"), ("b", "a"), ("a", "c"), ("c", "a")}
    jobs.add_pairs("held", clicks[:1].assign(label=0), store=store)
    assert edges(store, "reads", store.manifest.pairs["held"].snapshot) == {("c", "p")}


def test_a_timed_row_leaves_undated_reads_and_keeps_its_earlier_events(tmp_path):
    reads = pd.DataFrame({"author": [1, 1, 2], "paper": [5, 6, 5]})
    rows = pd.DataFrame({"author": [1], "paper": [5], "time": [9], "label": [1]})
    seen = {}
    for name, given in {"undated": reads, "dated": reads.assign(time=[1, 2, 10])}.items():
        store = Store(tmp_path / name)
        jobs.ingest(reads=given, store=store)
        jobs.add_pairs("held", rows, store=store)
        seen[name] = edges(store, "reads", store.manifest.pairs["held"].snapshot)
    assert seen == {"undated": {(1, 6), (2, 5)}, "dated": {(1, 5), (1, 6)}}
