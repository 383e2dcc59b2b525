from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.featurestore.features import FeatureReader
from citehop.featurestore.outputs import FilePath, check_output, write_output
from citehop.featurestore.pairsets import read_part
from citehop.featurestore.scratch import parquet_source, workbench
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.calibrating import default_cut
from citehop.jobs.catalog import Catalog
from citehop.jobs.drifting import MAX_GRAPH_MISFIT, graph_misfit
from citehop.jobs.executors import Task, write_parts
from citehop.jobs.opening import StoreLike, writing_job
from citehop.jobs.producing import OnDemand, Workshop
from citehop.jobs.runs import Stopwatch, record_run
from citehop.jobs.trained import UnseenScorer, check_features, load_boosters, stacker
from citehop.jobs.verbs.materialize import materialize_views
from citehop.models.calibration import histogram
from citehop.models.decision import by_rate, by_threshold
from citehop.models.metrics import judge
from citehop.schemas.errors import ConfigError
from citehop.schemas.manifest import Model, Scores
from citehop.schemas.progress import log

_BATCH_ROWS = 1 << 18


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
    return_rows: bool = True,
    store: StoreLike = DEFAULT_STORE,
    executor: str = "local",
    device: str = "cpu",
    threads: int | None = None,
) -> Scored:
    """Score a pair set as the mean of the model's folds, and decide each row. Known pairs are always positive.

    Unless `positive_rate` or `threshold` is given, the cut is where F1 is expected to be highest.
    `out` gets `Index,Predicted`, and `scores` the whole table. `features` is checked against the model's own.
    Without `keep_features`, features are computed block by block and never stored. Without `return_rows`,
    the table that is returned is empty, and the rows are never all in memory.
    """
    check_decision(out, scores, positive_rate, threshold)
    with writing_job(store, threads) as opened:
        watch, catalog, trained = Stopwatch(), Catalog(opened), stacker(opened.manifest, model)
        check_features(opened, catalog, model, catalog.select(features) if features else None)
        parts = store_scores(
            opened, catalog, model, pairs, keep_features=keep_features, executor=executor, device=device
        )
        watch.lap("scores")
        columns = columns_by_row(opened, pairs, parts)
        predicted, rule = decide(opened, catalog, trained, pairs, columns, positive_rate, threshold, device)
        counts = {"rows": len(predicted), "known": int(columns["known"].sum()), "positives": int(predicted.sum())}
        figures = {**counts, **rule, **_against_labels(columns, predicted)}
        del columns
        watch.lap("decision")
        table = _deliver(opened, parts, predicted.view(np.int8), out, scores, return_rows)
        watch.lap("outputs")
        config = {"pairs": pairs, "positive_rate": positive_rate, "threshold": threshold}
        inputs = {"model": trained.fingerprint, "scores": opened.manifest.scores[pairs][model].fingerprint}
        record_run(opened, "score", model, config=config, inputs=inputs, metrics=figures, timings=watch.laps)
    return Scored(table, {"model": model, "pairs": pairs, **figures})


def columns_by_row(store: Store, pairs: str, parts: list[str]) -> dict[str, np.ndarray]:
    """Stored scores in the input's row order: score and known, and for a labelled set label and trained_on."""
    pair_set = store.manifest.pairs[pairs]
    kinds = {"score": float, "known": bool} | ({"label": bool, "trained_on": bool} if pair_set.labelled else {})
    columns = {name: np.empty(pair_set.rows, kind) for name, kind in kinds.items()}
    for table in map_in_threads(lambda part: store.files.read_table(part, ["row", *kinds]), parts):
        rows = table["row"].to_numpy()
        for name, column in columns.items():
            column[rows] = table[name].to_numpy()
    return columns


def decide(
    store: Store,
    catalog: Catalog,
    model: Model,
    pairs: str,
    columns: dict[str, np.ndarray],
    positive_rate: float | None = None,
    threshold: float | None = None,
    device: str = "cpu",
) -> tuple[np.ndarray, dict[str, Any]]:
    """Each row's answer, and the figures of the rule that gave it. Labels play no part."""
    values, known = columns["score"], columns["known"]
    if positive_rate is not None:
        return by_rate(values, known, positive_rate), {"positive_rate": positive_rate}
    if threshold is not None:
        return by_threshold(values, known, threshold), {"threshold": threshold}
    if known.all():
        return known.copy(), {}
    candidates = np.sum([histogram(values[rows][~known[rows]]) for rows in _batches(len(values))], axis=0)
    cut = default_cut(store, catalog, model, store.manifest.pairs[pairs].snapshot, candidates, int(known.sum()), device)
    log.info(
        "About %.1f%% of the %s unknown pairs are positive, so scores from %.3f up are called positive.",
        100 * cut.share,
        f"{candidates.sum():,}",
        cut.threshold,
    )
    in_graph = graph_misfit(store, catalog, model, pairs, ~known, cut.share)
    if drift := cut.drift or in_graph > MAX_GRAPH_MISFIT:
        log.warning(
            "The pairs of %s look unlike the training pairs in their %s, so that share may be far off. See "
            "`citehop report`. Train on pairs like these (--pairs, --hard-negatives), or give --positive-rate.",
            pairs,
            "scores" if cut.drift else "popularity or common neighbours",
        )
    estimates = {"estimated_share": cut.share, "expected_f1": cut.expected_f1, "drift": drift}
    estimates |= {"score_misfit": cut.misfit, "graph_misfit": in_graph}
    return by_threshold(values, known, cut.threshold), {"threshold": cut.threshold, **estimates}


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
    """The parts that hold the model's scores of the pair set, computed unless they are current.

    In a labelled set, a pair that the model trained on is scored by the fold that did not see it.
    """
    trained, pair_set = store.manifest.model(model), store.manifest.pair_set(pairs)
    if keep_features:
        materialize_views(store, catalog, trained.columns, pairs, executor=executor, device=device)

    def make_task() -> Task:
        workshop = Workshop.for_pairs(store, pairs, device)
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
        unseen = UnseenScorer(store, trained) if pair_set.labelled else None

        def task(number: int) -> pa.Table:
            if isinstance(source, FeatureReader):
                part, values = source.part(number)
                block = part.block(ids)
            else:
                part = read_part(files, pair_set, number)
                block = part.block(ids)
                values = source(block)
            by_key = {"score": boosters.predict(values), "known": graph.has_read(block.author, block.paper)}
            if unseen:
                by_key["trained_on"] = unseen.correct(part.keys, values, by_key["score"])
            own = {
                name: part.rows[name] for name in ("row", "author", "paper", "label") if name in part.rows.schema.names
            }
            return pa.table(own | {name: part.by_row(column) for name, column in by_key.items()})

        return task

    stamp = store.manifest.score_fingerprint(pairs, model)
    parts = write_parts(store.files, f"scores/{stamp}", len(pair_set.parts), make_task, f"score {pairs}", executor)
    with store.editing() as draft:
        draft.scores.setdefault(pairs, {})[model] = Scores(fingerprint=stamp, files=parts)
    return parts


def _against_labels(columns: dict[str, np.ndarray], predicted: np.ndarray) -> dict[str, Any]:
    if "label" not in columns:
        return {}
    if seen := int(columns["trained_on"].sum()):
        log.info("The model trained on %s of these rows; each is scored by the fold that did not see it.", f"{seen:,}")
    return {"trained_on": seen, **judge(columns["label"], predicted, columns["score"], columns["known"])}


def _batches(rows: int) -> Iterator[slice]:
    return (slice(start, min(start + _BATCH_ROWS, rows)) for start in range(0, rows, _BATCH_ROWS))


def _deliver(
    store: Store,
    parts: list[str],
    predicted: np.ndarray,
    out: FilePath | None,
    scores: FilePath | None,
    return_rows: bool,
) -> pa.Table:
    if out is not None:
        answers = ({"Index": np.arange(r.start, r.stop), "Predicted": predicted[r]} for r in _batches(len(predicted)))
        write_output(out, map(pa.table, answers))
    # Nothing is sorted until these are asked for.
    pieces: Iterable[pa.Table] = _in_row_order(store, parts, predicted)
    if return_rows:
        pieces = list(pieces)
    if scores is not None:
        write_output(scores, pieces)
    return pa.concat_tables(pieces) if return_rows else pa.table({})


def _in_row_order(store: Store, parts: list[str], predicted: np.ndarray) -> Iterator[pa.Table]:
    source = parquet_source([store.path / part for part in parts])
    with workbench(store.path) as (db, _):
        ordered = db.sql(f'SELECT "row", author, paper, score, known FROM {source} ORDER BY "row"')
        for batch in ordered.to_arrow_reader(_BATCH_ROWS):
            yield pa.table(batch).append_column("predicted", pa.array(predicted[batch["row"].to_numpy()]))
