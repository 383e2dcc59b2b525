"""Recall@20 of `--like`: beside the same person as a known author, and beside retrieval alone.

Both models learn from the visible side of `citehop topn`'s split. A new reader brings all of an author's visible reads,
or a few of them at random, and should get that author's hidden reads. The author's other visible reads are neither
right nor wrong, and take no place in a list. Counted as misses, they would punish whichever method finds them.
"""

import tempfile

import numpy as np
from lists import ratio_interval
from measure import arguments, show

from citehop import jobs
from citehop.engine.sparse.csr import row
from citehop.jobs.datasets.splits import default_protocol
from citehop.jobs.datasets.words import load_word_index
from citehop.jobs.lists.judging import judging_split, lists_on
from citehop.jobs.lists.lister import LIST_INPUTS, ListConfig
from citehop.jobs.lists.newcomer_training import NewcomerConfig, learn
from citehop.jobs.lists.newcomers import NewcomerModel, ranked
from citehop.jobs.runtime.opening import writing_job
from citehop.models.boosters import Boosters
from citehop.models.overlay import Overlay
from citehop.models.profiles import Profile
from citehop.models.retrieval import Retriever

TOP = 20


def main():
    parser = arguments(__doc__, "what `citehop ingest` reads: geo, vispub's papers.csv or citeulike-t")
    parser.add_argument("--authors", type=int, help="judge a sample of this many authors")
    parser.add_argument("--validation", action="store_true", help="use the split on which settings are chosen")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        jobs.ingest(given.data, store=folder, threads=given.threads)
        with writing_job(folder, given.threads) as store:
            protocol = default_protocol(store)
            split = judging_split(store, protocol, validation=given.validation)
            authors, allowed = split.authors(given.authors), split.allowed
            known = lists_on(store, split, protocol, authors, TOP, ListConfig())["recommender"]
            model = NewcomerModel(
                Boosters(learn(store, "new_readers", NewcomerConfig(), split.snapshot).boosters).predict
            )
            graph = store.graph(split.snapshot, LIST_INPUTS)
            overlay = Overlay(graph, load_word_index(store), Retriever(graph), allowed)

    def recalls(lists):
        return np.array([np.isin(row(split.truth, one), own).mean() for one, own in zip(authors, lists, strict=True)])

    def by_ranker(profile, length):
        return ranked(overlay, model, overlay.place(profile, allowed), length, allowed).indices

    def by_retrieval(profile, length):
        return overlay.retriever.candidates(profile, length, allowed).indices

    def lists_of(method, profiles):
        for author, profile in zip(authors, profiles, strict=True):
            papers = method(profile, model.candidates)
            yield papers[~np.isin(papers, row(graph.reads, author))][:TOP]

    rng, rows = np.random.default_rng(0), []
    for count in (None, 1, 3, 10):
        profiles = []
        for author in authors:
            liked = rng.permutation(row(graph.reads, author))[:count]
            profiles.append(Profile.liking(liked)._replace(author=int(author)))  # so that their own row does not vote
        ours = recalls(lists_of(by_ranker, profiles))
        others = {"retrieval alone": lists_of(by_retrieval, profiles)}
        if count is None:
            others["the known author"] = known
        for name, lists in others.items():
            theirs = recalls(lists)
            figures = {"papers": count or "all", "--like": ours.mean(), "beside": name, "theirs": theirs.mean()}
            rows.append(figures | {"ratio": ours.mean() / theirs.mean(), "95%": ratio_interval(ours, theirs)})
    print(f"{len(authors):,} authors, under the protocol {protocol}")
    show(rows)


if __name__ == "__main__":
    main()
