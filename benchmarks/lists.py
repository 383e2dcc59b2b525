"""Recall@20 of citehop's reading lists beside EASE, RP3beta and implicit's ALS, each tuned on a validation split."""

import tempfile
from functools import cache

import numpy as np
from measure import arguments, show
from peer_lists import PEERS, lists_of
from threadpoolctl import threadpool_limits

from citehop import jobs
from citehop.engine.sparse.csr import binary
from citehop.featurestore import Store
from citehop.jobs.datasets.splits import default_protocol
from citehop.jobs.lists.judging import judging_split, lists_on
from citehop.jobs.lists.lister import ListConfig
from citehop.jobs.runtime.opening import writing_job
from citehop.models.topn import by_author, list_metrics

TOP = 20


def tuned(peer, grid, validation, authors):
    """Each setting in turn walks from the middle of its values, in either direction, while recall rises."""
    reads, truth = binary(validation.graph.reads), validation.truth[authors]

    @cache
    def recall(**settings):
        found = by_author(lists_of(peer(reads, **settings), validation, authors, TOP), truth, TOP)["recall"].mean()
        print(f"  validation: {peer.__name__} {settings} {found:.4f}", flush=True)
        return found

    best = {name: values[(len(values) - 1) // 2] for name, values in grid.items()}
    for name, values in grid.items():
        start = best[name]
        for step in (1, -1):
            at = values.index(start) + step
            while 0 <= at < len(values) and recall(**{**best, name: values[at]}) > recall(**best):
                best[name], at = values[at], at + step
            if best[name] != start:
                break
    return best


def ratio_interval(ours, theirs):
    """The 95% interval of the ratio of the means, by a paired bootstrap over authors."""
    drawn = np.random.default_rng(0).integers(len(ours), size=(1000, len(ours)))
    return "{:.2f}–{:.2f}".format(*np.quantile(ours[drawn].mean(axis=1) / theirs[drawn].mean(axis=1), [0.025, 0.975]))


def main():
    parser = arguments(__doc__, "what `citehop ingest` reads: geo, vispub's papers.csv or citeulike-t")
    parser.add_argument("--authors", type=int, help="judge a sample of this many authors")
    parser.add_argument("--tuning-authors", type=int, default=2000)
    parser.add_argument("--most-factors", type=int, default=512, help="where the search over ALS's factors ends")
    given = parser.parse_args()
    PEERS["ALS"][1]["factors"] = [n for n in PEERS["ALS"][1]["factors"] if n <= given.most_factors]
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(given.threads):
        jobs.ingest(given.data, store=folder, threads=given.threads)
        with writing_job(Store(folder), given.threads) as store:
            protocol = default_protocol(store)
            validation, test = judging_split(store, protocol, validation=True), judging_split(store, protocol)
            authors = test.authors(given.authors)
            own = lists_on(store, test, protocol, authors, TOP, ListConfig())
    truth, ours = test.truth[authors], by_author(own["recommender"], test.truth[authors], TOP)["recall"]
    print(f"Protocol {protocol} (before {test.snapshot.before}), {len(authors):,} authors, {truth.nnz:,} true pairs")
    lists = {("citehop", ""): own["recommender"], ("its retrieval alone", ""): own["retrieval"]}
    print(f"citehop: {ours.mean():.4f}", flush=True)
    with threadpool_limits(given.threads):
        for name, (peer, grid) in PEERS.items():
            settings = tuned(peer, grid, validation, validation.authors(given.tuning_authors))
            lists[name, str(settings)] = lists_of(peer(binary(test.graph.reads), **settings), test, authors, TOP)
    rows = []
    for (name, settings), papers in lists.items():
        theirs = by_author(papers, truth, TOP)["recall"]
        lead = {"citehop's lead": ours.mean() / theirs.mean(), "95%": ratio_interval(ours, theirs)}
        rows.append({"": name, **list_metrics(papers, truth, [TOP]), **lead, "settings": settings})
    show(rows)


if __name__ == "__main__":
    main()
