"""The common verbs, by command line and in Python, the first time and again, on graphs of several shapes."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from measure import arguments, best_of, citehop, show

from citehop import jobs
from citehop.data.scholarly import generate
from citehop.engine.threads import use_threads


def write_graph(shape, folder):
    if shape == "near-empty":
        graph = generate(40, 400)
        graph = replace(graph, cites=graph.cites[:1], coauthors=graph.coauthors[:1], reads=graph.reads[::8])
        return graph.write_course_layout(folder, 100)
    authors = {"tiny": 100, "hubs": 1000, "plain": 1000, "geo-sized": 6611}[shape]
    graph = generate(authors, 12 * authors)
    if shape == "hubs":  # every author reads paper 0, author 0 reads every paper, and every paper cites paper 0
        everyone, everything = np.arange(graph.n_authors), np.arange(graph.n_papers)
        reads = np.r_[graph.reads, np.c_[everyone, 0 * everyone], np.c_[0 * everything, everything]]
        graph = replace(
            graph, reads=np.unique(reads, axis=0), cites=np.r_[graph.cites, np.c_[everything, 0 * everything]]
        )
    return graph.write_course_layout(folder, 300 * authors)


def steps(data, out, author, paper):
    """The words of each command, and the same as a call."""
    query = f"SELECT paper, rc2_fwd FROM test.highorder WHERE author = {author}"
    return [
        (["ingest", data], partial(jobs.ingest, data)),
        (["materialize"], jobs.materialize),
        (["train"], jobs.train),
        (["score", "--out", out / "p.csv"], partial(jobs.score, out=out / "p.csv")),
        (["export", "--out", out / "f.parquet"], partial(jobs.export, out=out / "f.parquet")),
        (["sql", query], partial(jobs.sql, query)),
        (["explain", author, paper], partial(jobs.explain, author, paper)),
        (["compare"], jobs.compare),
        (["recommend", author], partial(jobs.recommend, author)),
        (["status"], jobs.status),
        (["verify"], jobs.verify),
        (["gc"], jobs.gc),
    ]


if __name__ == "__main__":
    parser = arguments(__doc__)
    shapes = ["near-empty", "tiny", "plain", "hubs", "geo-sized"]
    parser.add_argument("--shapes", nargs="+", choices=shapes, default=shapes)
    parser.add_argument("--through", nargs="+", choices=["cli", "python"], default=["cli", "python"])
    given = parser.parse_args()
    table = {}
    for shape in given.shapes:
        with tempfile.TemporaryDirectory() as scratch, use_threads(given.threads):
            folder = Path(scratch)
            write_graph(shape, folder / "data")
            author, paper = (folder / "data" / "bipartite_train_ann.txt").read_text().split()[:2]
            for through in given.through:
                for words, call in steps(folder / "data", folder, author, paper):
                    store = folder / through
                    work = (
                        partial(call, store=store)
                        if through == "python"
                        else partial(citehop, *words, "--store", store, "-q")
                    )
                    first, again = (best_of(1, work)[0] for _ in range(2))
                    table.setdefault(words[0], {"seconds, first / again": words[0]})[f"{shape}, {through}"] = (
                        f"{first:.1f} / {again:.1f}"
                    )
    show(list(table.values()))
