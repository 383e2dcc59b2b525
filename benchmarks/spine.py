"""The main job beside its peers: propagation, materializing, tree scoring, SQL and start-up."""

import os
import shutil
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import peer_highorder as peer
import peer_trees
from measure import arguments, best_of, citehop, milliseconds_of, run_process, show
from numba import njit

from citehop import jobs
from citehop.engine.sparse.paths import parse_path, path_producer
from citehop.engine.threads import map_in_threads, use_threads
from citehop.featurestore import Store
from citehop.featurestore.features import FeatureReader
from citehop.featurestore.pairsets import read_part
from citehop.models.boosters import Boosters


def products(data, store, threads):
    """citehop's time includes reading the values at the pairs. A peer's is its products alone."""
    import graphblas

    graphblas.ss.config["nthreads"] = threads
    pair_set, graph = store.manifest.pairs["test"], store.graph()
    blocks = [read_part(store.files, pair_set, number).block(store.ids) for number in range(len(pair_set.parts))]
    paths = ["S R"]
    for hop in ("C", "C.T", "C.und"):
        for start, most_hops in (("R", 4), ("S R", 3)):
            paths += [start + f" {hop}" * hops for hops in range(1, most_hops + 1)]
    produce = path_producer(graph, {path: parse_path(path, top_k=peer.TOP_K) for path in paths})
    with use_threads(threads):
        ours, _ = best_of(5, lambda: sum(1 for _ in map_in_threads(produce, blocks)))
    r, s, directions, _ = peer.load(data)
    topn = peer.topn_multiply(threads)
    spent = {"sparse_dot_topn": 0.0, "scipy, unpruned": 0.0, "python-graphblas, unpruned": 0.0}

    def multiply(left, right):
        """Each peer multiplies the same pruned operands. Only sparse_dot_topn pays for pruning."""
        seconds, product = best_of(1, lambda: topn(left, right))
        spent["sparse_dot_topn"] += seconds
        slices = [left[rows] for rows in np.array_split(np.arange(left.shape[0]), 8 * threads)]
        with ThreadPoolExecutor(threads) as pool:
            spent["scipy, unpruned"] += best_of(1, lambda: list(pool.map(lambda rows: (rows @ right).nnz, slices)))[0]
        first, second = map(graphblas.io.from_scipy_sparse, (left, right))
        spent["python-graphblas, unpruned"] += best_of(1, lambda: (first @ second).new().nvals)[0]
        return product

    for _ in peer.products(r, s, directions, multiply):
        pass
    show([{"22 products": name, "seconds": t, "× citehop": t / ours} for name, t in {"citehop": ours, **spent}.items()])


@njit(nogil=True)
def scatter(sums, columns, terms, rounds):
    for _ in range(rounds):
        for i in range(len(columns)):
            sums[columns[i]] += terms[i]


def limits(data, store, threads):
    """What one core could do if the 22 products were nothing but their additions, or nothing but their reads."""
    r, s, directions, _ = peer.load(data)
    topn, additions = peer.topn_multiply(threads), 0

    def counting(left, right):
        nonlocal additions
        additions += 20 * int(np.diff(right.indptr)[left.indices].sum())
        return topn(left, right)

    shared = counting(s[::20], r)  # every 20th author
    for hop in directions.values():
        for current, hops in ((r[::20], 4), (shared, 3)):
            for _ in range(hops):
                current = counting(current, hop)
    columns = np.random.default_rng(0).integers(r.shape[1], size=20_000).astype(np.uint32)
    scattered, _ = best_of(3, partial(scatter, np.zeros(r.shape[1]), columns, np.ones(20_000, np.float32), 2000))
    streamed, _ = best_of(3, np.ones(2**26, np.uint32).max)
    floors = {"scattered additions": scattered / 4e7, "streaming one index each from memory": streamed / 2**26}
    show(
        [
            {"floor": name, "count": additions, "ns each": 1e9 * each, "seconds": additions * each / threads}
            for name, each in floors.items()
        ]
    )


def materializing(data, store, threads):
    times = []
    for _ in range(3):
        shutil.rmtree(store.path / "features", ignore_errors=True)
        times.append(citehop("materialize", "highorder", "--store", store.path, "--threads", threads, "-q"))
    ours = min(times, key=lambda process: process.seconds)
    theirs = run_process(sys.executable, peer.__file__, data, store.path.with_name("peer.parquet"), threads)
    show(
        [
            {
                "materialize highorder": name,
                "seconds": run.seconds,
                "× citehop": run.seconds / ours.seconds,
                "GiB": run.peak_gib,
            }
            for name, run in (("citehop", ours), ("sparse_dot_topn and pandas", theirs))
        ]
    )


def trees(data, store, threads):
    """One booster of 1,400 trees. Peers score a sample of the rows, and their times are scaled to all."""
    import lightgbm

    selection = {}
    for view in ("counts", "highorder"):
        jobs.materialize(view, store=store)
        selection |= store.manifest.feature_set(view)
    recipe = store.path.with_name("plain.toml")
    recipe.write_text('[sets]\nplain = ["counts", "highorder"]')
    jobs.define(recipe, store=store)
    jobs.train("plain", folds=2, store=store)
    text = store.files.read_bytes(store.manifest.models["plain"].boosters[0]).decode()
    reader = FeatureReader(store.files, store.manifest, "test", selection)
    features = np.concatenate([reader.part(number)[1] for number in range(len(reader))], axis=1)
    fast = Boosters([text])
    with use_threads(threads):
        ours, scores = best_of(3, lambda: fast.predict(features))
    rows = [{"tree scoring": "citehop", "seconds": ours, "× citehop": 1, "largest difference": 0}]
    booster = lightgbm.Booster(model_str=text)
    for name, prepare, every in peer_trees.PEERS:
        try:
            predict = prepare(booster, store.path.parent, threads)
        except (ImportError, AttributeError, RuntimeError) as error:  # absent, or broken by its dependencies
            print(f"{name} is left out: {error}", file=sys.stderr)
            continue
        sample = np.ascontiguousarray(features[:, ::every].T)
        seconds, theirs = best_of(2, partial(predict, sample))
        difference = np.abs(theirs - scores[::every]).max()
        rows.append(
            {
                "tree scoring": name,
                "seconds": seconds * every,
                "× citehop": seconds * every / ours,
                "largest difference": difference,
            }
        )
    show(rows)


def latency(data, store, threads):
    jobs.materialize("highorder", store=store)
    authors = np.random.default_rng(0).choice(store.sql("SELECT DISTINCT author FROM test.pairs")["author"], 100)
    rows = []
    for columns in ("paper, rc2_fwd", "*"):
        query = f"SELECT {columns} FROM test.highorder WHERE author = ?"
        times = milliseconds_of(partial(store.sql, query), authors[:, None].tolist())
        rows.append(
            {"query": query, "median ms": statistics.median(times), "95th percentile": np.percentile(times, 95)}
        )
    show(rows)


def start_up(data, store, threads):
    rows = [{"start-up": "citehop --help", "seconds": min(citehop("--help").seconds for _ in range(5))}]
    folder = store.path.parent
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "numba")
    for state in ("compiling", "compiled"):
        small = ("demo", "--authors", 40, "--store", folder / state, "--threads", threads, "-q")
        rows.append({"start-up": f"citehop demo --authors 40, {state}", "seconds": citehop(*small).seconds})
    del os.environ["NUMBA_CACHE_DIR"]
    show(rows)


PARTS = {part.__name__: part for part in (products, limits, materializing, trees, latency, start_up)}

if __name__ == "__main__":
    parser = arguments(__doc__, "a folder in the course's layout")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--work", type=Path, help="a folder that keeps the store and the peers' compiled trees")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        opened = Store((given.work or Path(scratch)) / "store")
        jobs.ingest(given.data, store=opened)
        for name in given.only:
            PARTS[name](given.data, opened, given.threads)
