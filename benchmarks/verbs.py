"""Every verb and endpoint, by command line and in Python, the first time and again, on several graphs."""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

import pandas as pd
from measure import arguments, best_of, citehop, show
from serving import Client, free_port, serving
from shapes import SHAPES, write_inputs

from citehop import jobs
from citehop.engine.threads import use_threads

WORDS, LIKED = "robust models of coastal erosion", ["P42", "P43"]


def first_rows(course, part):
    return pd.read_csv(course / f"bipartite_{part}_ann.txt", sep=" ", names=["author", "paper"], nrows=100_000)


def pairs_to_explain(course):
    """A pair that is to be scored and one that is not, both of ids that the graph has."""
    test, train = first_rows(course, "test"), first_rows(course, "train")
    author, paper = test[test.author.isin(train.author) & test.paper.isin(train.paper)].iloc[0].tolist()
    return (author, paper), (author, int(train.paper[0]))


def steps(data, out):
    """By name, the words of each command and the same as a call. Each step finds what the earlier ones stored."""
    by_store = {
        "store": on_pairs(data, out),
        "works": on_a_bibliography(data, out),
        "events": {"rank": ([data / "events.csv"], partial(jobs.rank, data / "events.csv"))},
    }
    return {
        name: (
            [*name.partition(",")[0].split(), *words, "--store", out / store, "-q"],
            partial(call, store=out / store),
        )
        for store, found in by_store.items()
        for name, (words, call) in found.items()
    }


def on_pairs(data, out):
    course, labels, own, few = (data / name for name in ("course", "labels.csv", "own.toml", "few.csv"))
    (author, paper), new_pair = pairs_to_explain(course)
    query = f"SELECT paper, rc2_fwd FROM test.highorder WHERE author = {author}"
    any_pair = "SELECT score('default', {}, {})".format(*new_pair)
    answers, features, vectors, page = (
        out / name for name in ("answers.csv", "features.parquet", "vectors.parquet", "report.html")
    )
    return {
        "ingest": ([course], partial(jobs.ingest, course)),
        "pairs add": (["mine", data / "mine.csv"], partial(jobs.add_pairs, "mine", data / "mine.csv")),
        "define": ([own], partial(jobs.define, own)),
        "materialize": ([], jobs.materialize),
        "train": ([], jobs.train),
        "score": (["--out", answers], partial(jobs.score, out=answers)),
        "score, a file": (["--pairs", few], partial(jobs.score, pairs=few)),
        "run": ([course, "--out", answers], partial(jobs.run, course, out=answers)),
        "export": (["counts", "--out", features], partial(jobs.export, "counts", out=features)),
        "export, a file": (["--pairs", few, "--out", features], partial(jobs.export, pairs=few, out=features)),
        "sql": ([query], partial(jobs.sql, query)),
        "sql, any pair": ([any_pair], partial(jobs.sql, any_pair)),
        "evaluate": ([answers, labels], partial(jobs.evaluate, answers, labels)),
        "explain": ([author, paper], partial(jobs.explain, author, paper)),
        "explain, unscored": (new_pair, partial(jobs.explain, *new_pair)),
        "compare": ([], jobs.compare),
        "ablate": ([], jobs.ablate),
        "report": (["--out", page], partial(jobs.report, out=page)),
        "use": (["default@1"], partial(jobs.use, "default@1")),
        "recommend": ([author], partial(jobs.recommend, author)),
        "topn": (["--authors", 5000], partial(jobs.topn, authors=5000)),
        "vectors": (["deepwalk", "--out", vectors], partial(jobs.vectors, "deepwalk", out=vectors)),
        "status": ([], jobs.status),
        "verify": ([], jobs.verify),
        "drop": (["stale"], partial(jobs.drop, "stale")),
        "gc": ([], jobs.gc),
    }


def on_a_bibliography(data, out):
    works, update, drafts, timed = (data / f"{name}.csv" for name in ("bibliography", "update", "drafts", "timed"))
    features = out / "features.parquet"
    return {
        "ingest, a bibliography": ([works], partial(jobs.ingest, works)),
        "search": ([WORDS], partial(jobs.search, WORDS)),
        "recommend, --like": (["--like", *LIKED], partial(jobs.recommend, like=LIKED)),
        "recommend, --drafts": (["--drafts", drafts], partial(jobs.recommend, drafts=drafts)),
        "audience": (LIKED[:1], partial(jobs.audience, LIKED[0])),
        "audience, --drafts": (["--drafts", drafts], partial(jobs.audience, drafts=drafts)),
        "export, point in time": (
            ["counts", "--pairs", timed, "--out", features],
            partial(jobs.export, "counts", pairs=timed, out=features),
        ),
        "ingest, an update": ([update], partial(jobs.ingest, update)),
        "restore": ([], jobs.restore),
    }


def requests(data):
    """By store and name, the path of a request and any body."""
    (author, paper), _ = pairs_to_explain(data / "course")
    pair = urlencode({"author": author, "paper": paper})
    known_papers = first_rows(data / "course", "train").paper.drop_duplicates()
    hundred = {"author": author, "paper": known_papers[:100].tolist()}
    drafts = {"drafts": [{"id": "mine", "title": WORDS, "references": LIKED}]}
    return {
        "store": {
            "/health": ["/health"],
            "/metrics": ["/metrics"],
            "/recommend": [f"/recommend?author={author}"],
            "/features, 100 pairs": ["/features", {**hundred, "set": ["counts", "highorder"]}],
            "/score, 100 pairs": ["/score", hundred],
            "/explain": [f"/explain?{pair}"],
        },
        "works": {
            "/search": [f"/search?{urlencode({'q': WORDS})}"],
            "/recommend, like": [f"/recommend?{urlencode({'like': LIKED}, doseq=True)}"],
            "/recommend, a library": ["/recommend", {"library": "\n".join(LIKED)}],
            "/drafts": ["/drafts", drafts],
            "/audience": [f"/audience?paper={LIKED[0]}"],
            "/audience, a draft": ["/audience", drafts],
        },
    }


def time_server(data, out, workers):
    """The name and the cell of each start and endpoint, on the stores that `steps` has left."""
    for store, asked in requests(data).items():
        port, started = free_port(), time.perf_counter()
        with serving(out / store, port, workers):
            yield f"serve, start on {store}", f"{time.perf_counter() - started:.1f}"
            client = Client(port)
            for name, request in asked.items():
                first, *later = (client.milliseconds(*request) for _ in range(21))
                yield name, f"{first:.1f}, {median(later):.1f} ms"


def time_twice(words, call, through):
    if through == "python":
        return f"{best_of(1, call)[0]:.2f}, {best_of(1, call)[0]:.2f}"
    first, again = citehop(*words), citehop(*words)
    return f"{first.seconds:.2f}, {again.seconds:.2f} ({first.peak_gib:.1f} GiB)"


def time_all(data, out, through, threads):
    for name, (words, call) in steps(data, out).items():
        yield name, time_twice(words, call, through)
    if through == "cli":
        yield from time_server(data, out, threads)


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
                    for name, cell in time_all(Path(data), Path(out), through, given.threads):
                        table.setdefault(name, {"seconds: first, again": name})[f"{shape}, {through}"] = cell
                        print(shape, through, name, cell, sep=" | ", file=sys.stderr, flush=True)
    show(list(table.values()))
