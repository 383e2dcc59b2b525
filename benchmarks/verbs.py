"""Every verb, by command line and in Python, the first time and again, on graphs of several sizes and shapes."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from measure import arguments, best_of, citehop, show
from shapes import SHAPES, write_inputs

from citehop import jobs
from citehop.engine.threads import use_threads


def pairs_to_explain(course):
    """A pair that is to be scored and one that is not, both of ids that the graph has."""
    test, train = (
        pd.read_csv(course / f"bipartite_{part}_ann.txt", sep=" ", names=["author", "paper"], nrows=100_000)
        for part in ("test", "train")
    )
    author, paper = test[test.author.isin(train.author) & test.paper.isin(train.paper)].iloc[0].tolist()
    return (author, paper), (author, int(train.paper[0]))


def steps(data, out):
    """By name, the words of each command and the same as a call. Each step finds what the earlier ones stored."""
    course, labels, own, events = (data / name for name in ("course", "labels.csv", "own.toml", "events.csv"))
    (author, paper), new_pair = pairs_to_explain(course)
    query = f"SELECT paper, rc2_fwd FROM test.highorder WHERE author = {author}"
    answers, features, vectors, page = (
        out / name for name in ("answers.csv", "features.parquet", "vectors.parquet", "report.html")
    )
    store, timed = out / "store", out / "timed-store"
    found = {
        "ingest": ([course], partial(jobs.ingest, course)),
        "pairs add": (["mine", data / "mine.csv"], partial(jobs.add_pairs, "mine", data / "mine.csv")),
        "define": ([own], partial(jobs.define, own)),
        "materialize": ([], jobs.materialize),
        "train": ([], jobs.train),
        "score": (["--out", answers], partial(jobs.score, out=answers)),
        "run": ([course, "--out", answers], partial(jobs.run, course, out=answers)),
        "export": (["counts", "--out", features], partial(jobs.export, "counts", out=features)),
        "sql": ([query], partial(jobs.sql, query)),
        "evaluate": ([answers, labels], partial(jobs.evaluate, answers, labels)),
        "explain": ([author, paper], partial(jobs.explain, author, paper)),
        "explain, unscored": (new_pair, partial(jobs.explain, *new_pair)),
        "compare": ([], jobs.compare),
        "ablate": ([], jobs.ablate),
        "report": (["--out", page], partial(jobs.report, out=page)),
        "recommend": ([author], partial(jobs.recommend, author)),
        "topn": (["--authors", 5000], partial(jobs.topn, authors=5000)),
        "vectors": (["deepwalk", "--out", vectors], partial(jobs.vectors, "deepwalk", out=vectors)),
        "rank": ([events], partial(jobs.rank, events)),
        "status": ([], jobs.status),
        "verify": ([], jobs.verify),
        "drop": (["stale"], partial(jobs.drop, "stale")),
        "gc": ([], jobs.gc),
    }
    stores = {name: timed if name == "rank" else store for name in found}
    return {
        name: (
            [*name.partition(",")[0].split(), *words, "--store", stores[name], "-q"],
            partial(call, store=stores[name]),
        )
        for name, (words, call) in found.items()
    }


def time_twice(words, call, through):
    if through == "python":
        return f"{best_of(1, call)[0]:.1f}, {best_of(1, call)[0]:.1f}"
    first, again = citehop(*words), citehop(*words)
    return f"{first.seconds:.1f}, {again.seconds:.1f} ({first.peak_gib:.1f} GiB)"


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--through", nargs="+", choices=["cli", "python"], default=["cli", "python"])
    parser.add_argument("--uncompiled", action="store_true", help="start the command line with no kernel compiled")
    given = parser.parse_args()
    table = {}
    for shape in given.shapes:
        with tempfile.TemporaryDirectory() as data, use_threads(given.threads):
            write_inputs(shape, Path(data))
            for through in given.through:
                with tempfile.TemporaryDirectory() as out:
                    if given.uncompiled:
                        os.environ["NUMBA_CACHE_DIR"] = out
                    for name, (words, call) in steps(Path(data), Path(out)).items():
                        row = table.setdefault(name, {"seconds: first, again": name})
                        row[f"{shape}, {through}"] = cell = time_twice(words, call, through)
                        print(shape, through, name, cell, sep=" | ", file=sys.stderr, flush=True)
    show(list(table.values()))
