from collections.abc import Sequence
from typing import Unpack

from citehop.featurestore.dataset import require_reads
from citehop.jobs.datasets.splits import Protocol, default_protocol
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.lists.judging import judging_split, lists_on
from citehop.jobs.lists.lister import ListConfig
from citehop.jobs.lists.recommender import check_request
from citehop.jobs.lists.training import list_config, plan_lists
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.runtime.runs import Stopwatch, record_run, recorded_metrics
from citehop.jobs.verbs._results import JudgedLists
from citehop.jobs.verbs._settings import ListSettings
from citehop.models.topn import list_intervals, list_metrics
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError
from citehop.schemas.keywords import public


@public(ListConfig)
def topn(
    *,
    protocol: Protocol | None = None,
    top: int | Sequence[int] = (10, 20, 30),
    share: float = 0.1,
    year: float | None = None,
    validation: bool = False,
    authors: int | None = None,
    store: StoreLike = DEFAULT_STORE,
    threads: int | None = None,
    **settings: Unpack[ListSettings],
) -> JudgedLists:
    """Precision, recall, F1 and NDCG of lists from the whole catalogue, on reads that their recommender never saw.

    `protocol` is `random`, `year`, `bfmr` or `bfmr_loose`; by default `year` where reads are dated.
    The test is about `share` of the data, or all from `year` on. With `validation`, it is a like split of what is
    left: tune on that. `authors` caps how many are judged.
    `intervals` bound each metric at 95%, and `gain_intervals` its gain over each baseline.

    The hits are the true papers among an author's first N. These are averaged over authors:

        precision@N = hits / N
        recall@N    = hits / true papers
        ndcg@N      = the sum over hits of 1 / log₂(1 + rank), divided by that of a perfect list

    `f1@N` is the harmonic mean of the first two averages.

    >>> found = citehop.topn(protocol="random", top=5)
    >>> found["recall@5"] > found.baselines.most_read["recall@5"]
    True
    """
    tops = sorted({top} if isinstance(top, int) else set(top))
    for length in tops or [0]:
        check_request(length)
    if authors is not None and authors < 1:
        raise ConfigError(f"--authors must be 1 or more, not {authors}.")
    with writing_job(store, threads) as opened:
        require_reads(opened.manifest.dataset, "Judging lists")
        watch, catalog = Stopwatch(), Catalog(opened)
        config = list_config(catalog, settings, "topn")
        protocol = protocol or ("year" if year is not None else default_protocol(opened))
        split = judging_split(opened, protocol, share=share, year=year, validation=validation, seed=config.seed)
        # The config has a `top` of its own, the depth of the loss, which this verb leaves at its default.
        asked = {**config.model_dump(), "top": tops, "share": share, "year": year, "authors": authors}
        inputs = {"model": plan_lists(opened, catalog, config).stamp(opened)}
        if recorded := recorded_metrics(opened, "topn", split.name, config=asked, inputs=inputs):
            return JudgedLists(recorded)
        judged = split.authors(authors, config.seed)
        lists = lists_on(opened, split, protocol, judged, tops[-1], config)
        truth, own = split.truth[judged], lists.pop("recommender")
        cut = split.snapshot.before
        metrics = {
            "protocol": protocol,
            "pairs": split.name,
            **({} if cut is None else {"year": opened.time_axis.shown(cut)}),
            "authors": len(judged),
            "true_pairs": int(truth.nnz),
            **list_metrics(own, truth, tops),
            "baselines": {name: list_metrics(papers, truth, tops) for name, papers in lists.items()},
            **list_intervals(own, lists, truth, tops, config.seed),
        }
        watch.lap("topn")
        record_run(opened, "topn", split.name, config=asked, inputs=inputs, metrics=metrics, timings=watch.laps)
    return JudgedLists(metrics)
