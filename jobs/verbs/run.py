from collections.abc import Mapping
from typing import Any

from citehop.featurestore.outputs import FilePath
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.opening import StoreLike, writing_job
from citehop.jobs.verbs.define import define
from citehop.jobs.verbs.ingest import ingest
from citehop.jobs.verbs.score import Scored, check_decision, score
from citehop.jobs.verbs.train import train
from citehop.schemas.errors import InputError
from citehop.schemas.training import TrainConfig


def run(
    *data: FilePath,
    out: FilePath | None = None,
    scores: FilePath | None = None,
    features: str = "default",
    config: FilePath | None = None,
    overrides: Mapping[str, Any] | None = None,
    positive_rate: float | None = None,
    threshold: float | None = None,
    store: StoreLike = DEFAULT_STORE,
    executor: str = "local",
    device: str = "cpu",
    threads: int | None = None,
    **options: Any,
) -> Scored:
    """Ingest, materialize, train, and score the pair set `test`. Steps that are up to date are skipped.

    With no data named, it runs on what the store holds. `options` are the training settings of
    `TrainConfig`, and the arguments of `ingest`.
    """
    check_decision(out, scores, positive_rate, threshold)
    settings = {name: options.pop(name) for name in TrainConfig.model_fields if name in options}
    TrainConfig.parse(settings, "train")
    with writing_job(store, threads, create=True) as opened:
        is_given = data or any(
            options.get(name) is not None for name in ("reads", "cites", "coauthors", "wrote", "test")
        )
        dataset = ingest(*data, store=opened, **options) if is_given or not opened.manifest.dataset.tables else {}
        if "test" not in opened.manifest.pairs:
            raise InputError("The data was ingested, but there are no pairs to score. Give them with --test FILE.")
        if config is not None or overrides:
            define(config, overrides=overrides, store=opened)
        trained = train(features, store=opened, executor=executor, device=device, **settings)
        scored = score(
            features,
            out=out,
            scores=scores,
            positive_rate=positive_rate,
            threshold=threshold,
            store=opened,
            executor=executor,
            device=device,
        )
    return Scored(scored.table, {"ingest": dataset, "train": trained, "score": scored.summary})
