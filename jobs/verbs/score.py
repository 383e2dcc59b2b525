from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.outputs import FilePath, check_output, write_output
from citehop.featurestore.scratch import parquet_source, workbench
from citehop.jobs.judging.kinds import judge_of
from citehop.jobs.pairs.asked import AskedPairs, asked_pairs
from citehop.jobs.pairs.scoring import BATCH_ROWS, columns_by_row, decide, row_batches, store_scores
from citehop.jobs.runtime.guarding import guard_outputs
from citehop.jobs.runtime.opening import StoreLike, job_threads, open_store, writing_job
from citehop.jobs.runtime.runs import Stopwatch, record_run
from citehop.jobs.training.compatibility import check_features
from citehop.jobs.verbs._results import Scored, ScoreSummary
from citehop.jobs.verbs._settings import Device, ExecutorName
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError
from citehop.schemas.frames import TableKind, TableSource, check_kind
from citehop.schemas.keywords import public
from citehop.schemas.tables import Layout
from citehop.schemas.wording import worded

_KEYS = ("author", "paper")


@public()
def score(
    model: str = "default",
    *,
    pairs: TableSource = "test",
    out: FilePath | None = None,
    scores: FilePath | None = None,
    positive_rate: float | None = None,
    threshold: float | None = None,
    features: str | None = None,
    keep_features: bool = True,
    return_rows: bool = True,
    to: TableKind = "arrow",
    store: StoreLike = DEFAULT_STORE,
    period: str | float | None = None,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    executor: ExecutorName = "local",
    device: Device = "cpu",
    threads: int | None = None,
) -> Scored[ScoreSummary]:
    """Score pairs with a model of any kind, and decide each row. Known pairs are always positive.

    `pairs` names a pair set. Or it is a file or a table, which is read as by `add_pairs` and comes back with all its
    columns, while nothing of it is stored.

    Unless `positive_rate` or `threshold` is given, the cut is where F1 is expected to be highest; a recommender or
    ranker calls the first of each list positive, and with labels is judged by its ranking.
    `out` gets `Index,Predicted`, and `scores` the whole table. `features` is checked against the model's own.
    Without `keep_features`, features are computed block by block and never stored. A set that is cross-fitted or
    cut into periods keeps its features all the same.

    If the k rows with the highest calibrated probabilities p are called positive,

        expected F1 = 2·(p₁ + … + pₖ) / (k + the sum of all p)

    Args:
        model: A stacker, recommender or ranker, as NAME or NAME@N.
        return_rows: Whether the result's `table` has the rows. Without them, they are never all in memory.

    >>> scored = citehop.score("default", pairs="test", positive_rate=0.5, to="pandas")
    >>> list(scored.table.columns)
    ['row', 'author', 'paper', 'score', 'known', 'predicted']
    >>> scored.summary.positives
    150
    """
    check_kind(to)
    check_decision(out, scores, positive_rate, threshold)
    original, layout = open_store(store), Layout.of(header, separator, encoding, columns)
    guard_outputs(original, out, scores, inputs=[pairs])
    with (
        job_threads(threads),
        asked_pairs(original, pairs, layout, period) as asked,
        writing_job(asked.store) as opened,
    ):
        watch, judge = Stopwatch(), judge_of(opened, [model], device, executor)
        catalog, trained, name = judge.catalog, opened.manifest.model(model), asked.name
        if features:
            check_features(opened, catalog, model, catalog.select(features))
        parts = store_scores(
            opened, catalog, model, name, keep_features=keep_features, executor=executor, device=device
        )
        watch.lap("scores")
        by_row = columns_by_row(opened, name, parts)
        if positive_rate is None and threshold is None:
            predicted, rule = judge.default_decision(trained, name, by_row)
        else:
            predicted, rule = decide(opened, catalog, trained, name, by_row, positive_rate, threshold)
        counts = {"rows": len(predicted), "known": int(by_row["known"].sum()), "positives": int(predicted.sum())}
        figures = {**counts, **rule}
        if "label" in by_row:
            figures |= judge.against_labels(model, name, by_row, predicted)
        del by_row
        watch.lap("decision")
        table = _deliver(asked, parts, predicted.view(np.int8), out, scores, return_rows)
        watch.lap("outputs")
        config = {"pairs": name, "positive_rate": positive_rate, "threshold": threshold}
        inputs = {"model": trained.fingerprint, "scores": opened.manifest.scores[name][model].fingerprint}
        record_run(opened, "score", model, config=config, inputs=inputs, metrics=figures, timings=watch.laps)
    return Scored(asked.convert(table, to), ScoreSummary({"model": model, "pairs": name, **figures}))


def check_decision(
    out: FilePath | None, scores: FilePath | None, positive_rate: float | None, threshold: float | None
) -> None:
    paths = [check_output(path).resolve() for path in (out, scores) if path is not None]
    if len(set(paths)) < len(paths):
        raise ConfigError("--out and --scores name the same file.")
    if positive_rate is not None and threshold is not None:
        raise ConfigError("Give --positive-rate or --threshold, not both.")
    for option, value in ((worded("--positive-rate"), positive_rate), (worded("--threshold"), threshold)):
        if value is not None and not 0 <= value <= 1:
            raise ConfigError(f"{option} must be from 0 to 1, not {value}.")


def _deliver(
    asked: AskedPairs,
    parts: list[str],
    predicted: np.ndarray,
    out: FilePath | None,
    scores: FilePath | None,
    return_rows: bool,
) -> pa.Table:
    if out is not None:
        write_output(out, _numbered_answers(predicted))
    # Nothing is sorted until these are asked for.
    pieces: Iterable[pa.Table] = asked.with_own_columns(_in_row_order(asked.store, parts, predicted), _KEYS)
    if return_rows:
        pieces = list(pieces)
    if scores is not None:
        write_output(scores, pieces)
    return pa.concat_tables(pieces) if return_rows else pa.table({})


def _numbered_answers(predicted: np.ndarray) -> Iterator[pa.Table]:
    for rows in row_batches(len(predicted)):
        yield pa.table({"Index": np.arange(rows.start, rows.stop), "Predicted": predicted[rows]})


def _in_row_order(store: Store, parts: list[str], predicted: np.ndarray) -> Iterator[pa.Table]:
    source = parquet_source([store.path / part for part in parts])
    with workbench(store.path) as (db, _):
        ordered = db.sql(f'SELECT "row", author, paper, score, known FROM {source} ORDER BY "row"')
        for batch in ordered.to_arrow_reader(BATCH_ROWS):
            yield pa.table(batch).append_column("predicted", pa.array(predicted[batch["row"].to_numpy()]))
