"""The table of the BFMR2vec paper on a bibliography, with citehop's recommender beside it."""

import tempfile
from collections import defaultdict

import numpy as np
from measure import arguments, show
from peer_lists import lists_of

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.lists.judging import judging_split, lists_on
from citehop.jobs.lists.lister import ListConfig
from citehop.jobs.runtime.opening import writing_job
from citehop.models.embeddings.walks import Walks
from citehop.models.topn import list_metrics

TOPS = (10, 20, 30)
WALKS = {
    "DeepWalk": {"over": ("cites",)},
    "node2vec": {"over": ("cites",), "p": 0.25, "q": 100},
    **{f"BFMR2vec {kind}": {"bfmr": kind} for kind in ("bfs", "pp", "papp", "app")},
}


def cosines(graph, settings, seed):
    """An author is the mean of their papers' input vectors."""
    embedding = Walks(**settings, seed=seed).fit(graph).inputs().unit()
    return lambda authors: embedding.score_all(authors, np.arange(graph.n_papers))


def main():
    parser = arguments(__doc__, "a bibliography, such as vispub's papers.csv")
    parser.add_argument("--seeds", type=int, default=3, help="splits to average over")
    parser.add_argument("--protocol", choices=["bfmr", "bfmr_loose"], default="bfmr")
    given = parser.parse_args()
    found = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        jobs.ingest(given.data, store=folder, threads=given.threads)
        with writing_job(Store(folder), given.threads) as store:
            papers = len(np.unique(store.graph().wrote.indices))
            for seed in range(given.seeds):
                test = judging_split(store, given.protocol, seed=seed)
                authors = test.authors()
                held = papers - len(np.unique(test.graph.wrote.indices))
                print(f"Seed {seed}: {held} test papers, {len(authors)} authors, {test.truth[authors].nnz} true pairs")
                lists = {
                    name: lists_of(cosines(test.graph, settings, seed), test, authors, max(TOPS))
                    for name, settings in WALKS.items()
                }
                own = lists_on(store, test, given.protocol, authors, max(TOPS), ListConfig(seed=seed))
                for name, some in {**lists, "most read": own["most_read"], "citehop": own["recommender"]}.items():
                    found[name].append(list_metrics(some, test.truth[authors], TOPS))
    shown = [f"{metric}@{top}" for top in TOPS for metric in ("precision", "recall", "f1")]
    rows = []
    for name, runs in found.items():
        gains = [f"{run['f1@10'] / base['f1@10'] - 1:+.0%}" for run, base in zip(runs, found["node2vec"], strict=True)]
        means = {metric: np.mean([run[metric] for run in runs]) for metric in shown}
        rows.append({"": name, **means, "F1@10 over node2vec, by seed": " ".join(gains)})
    show(rows)


if __name__ == "__main__":
    main()
