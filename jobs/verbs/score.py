from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.features import FeatureReader
from citehop.featurestore.outputs import FilePath, check_output, write_output
from citehop.featurestore.pairsets import read_part
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.catalog import Catalog
from citehop.jobs.executors import Task, write_parts
from citehop.jobs.opening import StoreLike, writing_job
from citehop.jobs.producing import OnDemand, Workshop
from citehop.jobs.trained import check_features, load_boosters
from citehop.jobs.verbs.materialize import materialize_views
from citehop.models.decision import by_rate, by_threshold
from citehop.schemas.errors import ConfigError
from citehop.schemas.manifest import Scores


@dataclass(frozen=True)
class Scored:
    table: pa.Table  # row, author, paper, score, known, predicted, in the input's row order
    summary: dict[str, Any]


def score(
    model: str = "default",
    *,
    pairs: str = "test",
    out: FilePath | None = None,
    scores: FilePath | None = None,
    positive_rate: float | None = None,
    threshold: float | None = None,
    features: str | None = None,
    keep_features: bool = True,
    store: StoreLike = DEFAULT_STORE,
    executor: str = "local",
    device: str = "cpu",
    threads: int | None = None,
) -> Scored:
    """Score a pair set as the mean of the model's folds, and decide each row. Known pairs are always positive.

    `out` gets `Index,Predicted`, and `scores` the whole table. `features` is checked against the model's own.
    Without `keep_features`, features are computed block by block and never stored.
    """
    check_decision(out, scores, positive_rate, threshold)
    with writing_job(store, threads) as opened:
        catalog = Catalog(opened)
        check_features(opened, catalog, model, catalog.select(features) if features else None)
        parts = store_scores(
            opened, catalog, model, pairs, keep_features=keep_features, executor=executor, device=device
        )
        table = pa.concat_tables(map(opened.files.read_table, parts)).sort_by("row")
        trained = opened.manifest.models[model]
    values, known = table["score"].to_numpy(), table["known"].to_numpy()
    if positive_rate is not None:
        predicted, rule = by_rate(values, known, positive_rate), {"positive_rate": positive_rate}
    else:
        cut = trained.decision["threshold"] if threshold is None else threshold
        predicted, rule = by_threshold(values, known, cut), {"threshold": cut}
    table = table.append_column("predicted", pa.array(predicted.astype(np.int8)))
    if out is not None:
        write_output(out, [table.select(["row", "predicted"]).rename_columns(["Index", "Predicted"])])
    if scores is not None:
        write_output(scores, [table])
    counts = {"rows": len(table), "known": int(known.sum()), "positives": int(predicted.sum())}
    return Scored(table, {"model": model, "pairs": pairs, **counts, **rule})


def check_decision(
    out: FilePath | None, scores: FilePath | None, positive_rate: float | None, threshold: float | None
) -> None:
    paths = [check_output(path).resolve() for path in (out, scores) if path is not None]
    if len(set(paths)) < len(paths):
        raise ConfigError("--out and --scores name the same file.")
    if positive_rate is not None and threshold is not None:
        raise ConfigError("Give --positive-rate or --threshold, not both.")
    for option, value in (("--positive-rate", positive_rate), ("--threshold", threshold)):
        if value is not None and not 0 <= value <= 1:
            raise ConfigError(f"{option} must be from 0 to 1, not {value}.")


def store_scores(
    store: Store,
    catalog: Catalog,
    model: str,
    pairs: str,
    *,
    keep_features: bool = True,
    executor: str = "local",
    device: str = "cpu",
) -> list[str]:
    """The parts that hold the model's scores of the pair set, computed unless they are current."""
    trained, pair_set = store.manifest.model(model), store.manifest.pair_set(pairs)
    if keep_features:
        materialize_views(store, catalog, trained.columns, pairs, executor=executor, device=device)

    def make_task() -> Task:
        workshop = Workshop(store, pair_set.snapshot, device)
        files, ids, boosters, graph = (
            store.files,
            store.ids,
            load_boosters(store, trained),
            workshop.graph().only(["reads"]),
        )
        source = (
            FeatureReader(files, store.manifest, pairs, trained.columns)
            if keep_features
            else OnDemand(workshop, catalog, trained.columns)
        )

        def task(number: int) -> pa.Table:
            if isinstance(source, FeatureReader):
                part, values = source.part(number)
                block = part.block(ids)
            else:
                part = read_part(files, pair_set, number)
                block = part.block(ids)
                values = source(block)
            rows = part.rows.select(["row", "author", "paper"]).append_column(
                "score", pa.array(part.by_row(boosters.predict(values)))
            )
            return rows.append_column("known", pa.array(part.by_row(graph.has_read(block.author, block.paper))))

        return task

    stamp = store.manifest.score_fingerprint(pairs, model)
    parts = write_parts(store.files, f"scores/{stamp}", len(pair_set.parts), make_task, f"score {pairs}", executor)
    with store.editing() as draft:
        draft.scores.setdefault(pairs, {})[model] = Scores(fingerprint=stamp, files=parts)
    return parts
