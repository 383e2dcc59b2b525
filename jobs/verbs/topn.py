from collections.abc import Sequence
from typing import Any

from citehop.jobs import DEFAULT_STORE
from citehop.jobs.datasets.splits import Protocol, default_protocol
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.lists.judging import judging_split, lists_on
from citehop.jobs.lists.recommender import check_request
from citehop.jobs.lists.training import list_config, plan_lists
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.runtime.runs import Stopwatch, record_run, recorded_metrics
from citehop.models.topn import list_intervals, list_metrics
from citehop.schemas.errors import ConfigError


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
    **settings: Any,
) -> dict[str, Any]:
    """Precision, recall, F1 and NDCG of lists from the whole catalogue, on reads that their recommender never saw.

    `protocol` is `random`, `year`, `bfmr` or `bfmr_loose`; by default `year` where reads are dated.
    The test is about `share` of the data, or all from `year` on. With `validation`, it is a like split of what is
    left: tune on that. `authors` caps how many are judged, and `settings` are those of `ListConfig`.
    `intervals` bound each metric at 95%, and `gain_intervals` its gain over each baseline.
    """
    tops = sorted({top} if isinstance(top, int) else set(top))
    for length in tops or [0]:
        check_request(length)
    if authors is not None and authors < 1:
        raise ConfigError(f"--authors must be 1 or more, not {authors}.")
    with writing_job(store, threads) as opened:
        watch, catalog = Stopwatch(), Catalog(opened)
        config = list_config(catalog, settings, "topn")
        protocol = protocol or ("year" if year is not None else default_protocol(opened))
        split = judging_split(opened, protocol, share=share, year=year, validation=validation, seed=config.seed)
        asked = {"top": tops, "share": share, "year": year, "authors": authors, **config.model_dump()}
        inputs = {"model": plan_lists(opened, catalog, config).stamp(opened)}
        if recorded := recorded_metrics(opened, "topn", split.name, config=asked, inputs=inputs):
            return recorded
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
    return metrics
