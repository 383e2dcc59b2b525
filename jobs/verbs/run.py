from collections.abc import Mapping
from typing import Any, Unpack

import pyarrow as pa
from numpy import ndarray

from citehop.featurestore import Store
from citehop.featurestore.outputs import FilePath
from citehop.jobs.datasets.ingesting import renew_dataset
from citehop.jobs.runtime.guarding import guard_outputs
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.verbs._results import Ingested, RunSummary, Scored
from citehop.jobs.verbs._settings import Device, ExecutorName, TrainSettings
from citehop.jobs.verbs.define import check_declared, define
from citehop.jobs.verbs.ingest import ingest
from citehop.jobs.verbs.recommend import recommend
from citehop.jobs.verbs.score import check_decision, score
from citehop.jobs.verbs.train import train
from citehop.models.tree_settings import tree_config
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import InputError
from citehop.schemas.frames import TableKind, TableSource, check_kind, convert
from citehop.schemas.keywords import public
from citehop.schemas.progress import log
from citehop.schemas.training import TrainConfig

_TOP = 10


@public(TrainConfig)
def run(
    *data: TableSource,
    reads: TableSource | None = None,
    cites: TableSource | None = None,
    coauthors: TableSource | None = None,
    wrote: TableSource | None = None,
    papers: TableSource | None = None,
    authors: TableSource | None = None,
    content: TableSource | ndarray | None = None,
    test: TableSource | None = None,
    period: str | float | None = None,
    text_model: str | None = None,
    out: FilePath | None = None,
    scores: FilePath | None = None,
    features: str = "default",
    config: FilePath | None = None,
    overrides: Mapping[str, Any] | None = None,
    positive_rate: float | None = None,
    threshold: float | None = None,
    return_rows: bool = True,
    to: TableKind = "arrow",
    store: StoreLike = DEFAULT_STORE,
    executor: ExecutorName = "local",
    device: Device = "cpu",
    threads: int | None = None,
    replace: bool = False,
    supersede: bool | None = None,
    header: bool | None = None,
    separator: str | None = None,
    list_separator: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    **settings: Unpack[TrainSettings],
) -> Scored[RunSummary]:
    """Ingest, materialize, train, and score the pair set `test`. Steps that are up to date are skipped.

    The graph is exactly the data named; with none, it is what the store holds. The keywords are those of `ingest`,
    `train` and `score`. Where there are no pairs to score, the model is still trained and measured, and `out` gets
    every author's top 10 papers instead. If the data replaces another graph and brings no pairs, a `test` that the
    store holds is refused.

    Args:
        data: Files, folders or tables, as for `ingest`.
        return_rows: Whether the result's `table` has the rows. Without them, they are never all in memory.
        supersede: Whether the data takes the place of the stored graph. By default it does, if it holds a graph.

    >>> done = citehop.run(out="predictions.csv", trees=20)
    >>> done.summary.train.auc > 0.8, len(done.table)
    (True, 300)
    """
    check_kind(to)
    check_decision(out, scores, positive_rate, threshold)
    tree_config(TrainConfig, "train", settings)
    named = [reads, cites, coauthors, wrote, papers, authors, content, test]
    guard_outputs(store, out, scores, inputs=[*data, *named], config=config)
    with writing_job(store, threads, create=True) as opened:
        check_declared(opened, features, config)
        is_given = data or any(value is not None for value in (*named, text_model, period))
        dataset = Ingested()
        if is_given or not opened.manifest.dataset.tables:
            # A union with earlier edge lists, such as another fold's, would put this one's answers in the graph.
            is_graph = bool(data) or reads is not None or wrote is not None
            dataset = ingest(
                *data,
                store=opened,
                reads=reads,
                cites=cites,
                coauthors=coauthors,
                wrote=wrote,
                papers=papers,
                authors=authors,
                content=content,
                test=test,
                period=period,
                text_model=text_model,
                replace=replace,
                supersede=is_graph if supersede is None else supersede,
                header=header,
                separator=separator,
                list_separator=list_separator,
                encoding=encoding,
                columns=columns,
            )
            # Only now is it known which files of a folder are read. A refusal undoes the ingest.
            guard_outputs(opened, out, scores)
        else:
            renew_dataset(opened)
        to_score = opened.manifest.pairs.get("test")
        if to_score is None and any(option is not None for option in (scores, positive_rate, threshold)):
            raise InputError(
                "There are no pairs to score, which --scores, --positive-rate and --threshold need. "
                "Give them with --test FILE."
            )
        if config is not None or overrides:
            define(config, overrides=overrides, store=opened)
        hide = ["test"] if to_score and to_score.labelled else []
        summary = {
            "ingest": dataset,
            "train": train(features, hide=hide, store=opened, executor=executor, device=device, **settings),
        }
        if to_score is None:
            return _recommend_instead(opened, out, summary, to)
        scored = score(
            features,
            out=out,
            scores=scores,
            positive_rate=positive_rate,
            threshold=threshold,
            return_rows=return_rows,
            store=opened,
            executor=executor,
            device=device,
        )
    return Scored(convert(scored.table, to), RunSummary({**summary, "score": scored.summary}))


def _recommend_instead(
    store: Store, out: FilePath | None, summary: dict[str, Any], to: TableKind
) -> Scored[RunSummary]:
    if out is None:
        log.info("There are no pairs to score. Give some with --test FILE, or try `citehop recommend AUTHOR`.")
        return Scored(convert(pa.table({}), to), RunSummary(summary))
    log.info("There are no pairs to score (--test FILE), so %s gets every author's top %d papers.", out, _TOP)
    table = recommend(all=True, top=_TOP, out=out, store=store, to=to)
    return Scored(table, RunSummary({**summary, "recommend": {"rows": len(table), "out": str(out)}}))
