from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from citehop import jobs
from citehop.featurestore import Store
from citehop.featurestore.outputs import FilePath
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.datasets.ingesting import renew_dataset
from citehop.jobs.runtime.guarding import guard_outputs
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.verbs.define import check_declared, define
from citehop.jobs.verbs.ingest import ingest
from citehop.jobs.verbs.score import Scored, check_decision, score
from citehop.jobs.verbs.train import train
from citehop.models.tree_settings import tree_config
from citehop.schemas.errors import InputError
from citehop.schemas.progress import log
from citehop.schemas.training import TrainConfig

_HOW_TO_READ = ("replace", "header", "separator", "list_separator", "encoding", "columns")
_TOP = 10


def run(
    *data: FilePath,
    out: FilePath | None = None,
    scores: FilePath | None = None,
    features: str = "default",
    config: FilePath | None = None,
    overrides: Mapping[str, Any] | None = None,
    positive_rate: float | None = None,
    threshold: float | None = None,
    return_rows: bool = True,
    store: StoreLike = DEFAULT_STORE,
    executor: str = "local",
    device: str = "cpu",
    threads: int | None = None,
    **options: Any,
) -> Scored:
    """Ingest, materialize, train, and score the pair set `test`. Steps that are up to date are skipped.

    The graph is exactly the data named; with none, it is what the store holds. `options` are the settings of
    `TrainConfig` and the arguments of `ingest`. Where there are no pairs to score, the model is still trained and
    measured, and `out` gets every author's top papers instead.
    """
    check_decision(out, scores, positive_rate, threshold)
    settings = {name: options.pop(name) for name in TrainConfig.model_fields if name in options}
    tree_config(TrainConfig, "train", settings)
    named = [value for name, value in options.items() if name not in _HOW_TO_READ]
    guard_outputs(store, out, scores, inputs=[*data, *named], config=config)
    with writing_job(store, threads, create=True) as opened:
        check_declared(opened, features, config)
        is_given = data or any(value is not None for value in named)
        dataset = {}
        if is_given or not opened.manifest.dataset.tables:
            # A union with earlier edge lists, such as another fold's, would put this one's answers in the graph.
            is_graph = bool(data) or any(options.get(name) is not None for name in ("reads", "wrote"))
            dataset = ingest(*data, store=opened, **{"supersede": is_graph, **options})
            # Only now is it known which files of a folder are read. A refusal undoes the ingest.
            guard_outputs(opened, out, scores)
        else:
            renew_dataset(opened)
        test = opened.manifest.pairs.get("test")
        if test is None and any(option is not None for option in (scores, positive_rate, threshold)):
            raise InputError(
                "There are no pairs to score, which --scores, --positive-rate and --threshold need. "
                "Give them with --test FILE."
            )
        if config is not None or overrides:
            define(config, overrides=overrides, store=opened)
        hide = ["test"] if test and test.labelled else []
        summary = {
            "ingest": dataset,
            "train": train(features, hide=hide, store=opened, executor=executor, device=device, **settings),
        }
        if test is None:
            return _recommend_instead(opened, out, summary)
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
    return Scored(scored.table, {**summary, "score": scored.summary})


def _recommend_instead(store: Store, out: FilePath | None, summary: dict[str, Any]) -> Scored:
    if out is None:
        log.info("There are no pairs to score. Give some with --test FILE, or try `citehop recommend AUTHOR`.")
        return Scored(pa.table({}), summary)
    log.info("There are no pairs to score (--test FILE), so %s gets every author's top %d papers.", out, _TOP)
    table = jobs.recommend(all=True, top=_TOP, out=out, store=store)
    return Scored(table, {**summary, "recommend": {"rows": len(table), "out": str(out)}})
