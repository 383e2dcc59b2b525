from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from citehop.featurestore.dataset import require_reads
from citehop.jobs.datasets.splits import Protocol, default_protocol
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.lists.given import Exam, given_exam
from citehop.jobs.lists.judging import judging_split, lists_on
from citehop.jobs.lists.lister import ListConfig
from citehop.jobs.lists.recommender import check_request
from citehop.jobs.lists.training import list_config, plan_lists
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.runtime.runs import Stopwatch, record_run, recorded_metrics
from citehop.jobs.verbs._results import JudgedLists
from citehop.jobs.verbs._settings import ListSettings
from citehop.jobs.verbs.ingest import ingest
from citehop.models.topn import list_intervals, list_metrics
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError
from citehop.schemas.frames import TableSource
from citehop.schemas.keywords import public
from citehop.schemas.tables import Layout


@public(ListConfig)
def topn(
    *data: TableSource,
    test: TableSource | None = None,
    protocol: Protocol | None = None,
    top: int | Sequence[int] = (10, 20, 30),
    share: float = 0.1,
    year: float | None = None,
    validation: bool = False,
    authors: int | None = None,
    store: StoreLike = DEFAULT_STORE,
    threads: int | None = None,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    **settings: Unpack[ListSettings],
) -> JudgedLists:
    """Precision, recall, F1 and NDCG of lists from the whole catalogue, on reads that their recommender never saw.

    The graph is exactly the `data` named, as for `run`; with none, it is what the store holds. `test` is a file or
    table of the reads to find. Without it they are drawn from the graph:
    `protocol` is `random`, `year`, `bfmr` or `bfmr_loose`; by default `year` where reads are dated.
    The test is about `share` of the data, or all from `year` on. With `validation`, it is a like split of what is
    left: tune on that. `authors` caps how many are judged.
    `intervals` bound each metric at 95%, and `gain_intervals` its gain over each baseline.

    The hits are the true papers among an author's first N. These are averaged over authors:

        precision@N = hits / N
        recall@N    = hits / true papers
        ndcg@N      = the sum over hits of 1 / log₂(1 + rank), divided by that of a perfect list

    `f1@N` is the harmonic mean of the first two averages.

    Args:
        data: Files, folders or tables to ingest first.

    >>> found = citehop.topn(protocol="random", top=5)
    >>> found["recall@5"] > found.baselines.most_read["recall@5"]
    True
    """
    tops = sorted({top} if isinstance(top, int) else set(top))
    for length in tops or [0]:  # no length at all is refused as 0 is
        check_request(length)
    if authors is not None and authors < 1:
        raise ConfigError(f"--authors must be 1 or more, not {authors}.")
    if test is not None and (year is not None or (protocol and not validation)):
        raise ConfigError("--test names the reads to find, so it cannot go with --year or --protocol.")
    reading: dict[str, Any] = {"header": header, "separator": separator, "encoding": encoding, "columns": columns}
    with writing_job(store, threads, create=bool(data)) as opened:
        if data:  # a union with earlier edge lists, such as another fold's, would put the answers in the graph
            ingest(*data, store=opened, supersede=True, **reading)
        require_reads(opened.manifest.dataset, "Judging lists")
        watch, catalog = Stopwatch(), Catalog(opened)
        config = list_config(catalog, settings, "topn")
        protocol = protocol or ("year" if year is not None else default_protocol(opened))
        exam = None if test is None else given_exam(opened, test, Layout.of(**reading), authors, config.seed)
        if exam is None or validation:
            drawing: dict[str, Any] = {"share": share, "year": year, "validation": validation, "seed": config.seed}
            drawn = judging_split(opened, protocol, given=exam.split if exam else None, **drawing)
            exam = Exam.of(drawn, authors, config.seed)
        split, judged, truth = exam
        # The config has a `top` of its own, the depth of the loss, which this verb leaves at its default.
        asked = {**config.model_dump(), "top": tops, "share": share, "year": year, "authors": authors}
        inputs = {"model": plan_lists(opened, catalog, config).stamp(opened)}
        if test is not None:
            inputs["test"] = opened.manifest.snapshot_inputs(split.snapshot, ()) or ""
        if recorded := recorded_metrics(opened, "topn", split.name, config=asked, inputs=inputs):
            return JudgedLists(recorded)
        lists = lists_on(opened, split, protocol, judged, tops[-1], config)
        own = lists.pop("recommender")
        cut = split.snapshot.before
        metrics = {
            "protocol": protocol if test is None or validation else "given",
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
