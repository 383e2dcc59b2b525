from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore import Store
from citehop.featurestore.features import FeatureReader
from citehop.featurestore.files import hash_table
from citehop.featurestore.readers.answers import LABEL_NAMES, PREDICTION_NAMES, read_answers
from citehop.featurestore.readers.edges import source_name
from citehop.featurestore.store import MANIFEST
from citehop.jobs.pairs.scoring import known_rows
from citehop.jobs.runtime.opening import StoreLike, open_store
from citehop.jobs.runtime.runs import Stopwatch, record_run
from citehop.jobs.training.trained import pair_keys
from citehop.jobs.verbs._results import Evaluated
from citehop.models.metrics import bootstrap_f1, interval, judge
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import InputError
from citehop.schemas.frames import TableSource, as_source
from citehop.schemas.keywords import public
from citehop.schemas.tables import Layout


@public()
def evaluate(
    predictions: TableSource,
    labels: TableSource,
    *,
    pairs: str = "test",
    store: StoreLike = DEFAULT_STORE,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int] | None = None,
) -> Evaluated:
    """Judge predictions, such as the files that `score` writes, by labels. The layout options are the labels'.

    Rows are matched by author and paper, or else by index or position. Predictions that are only numbered take their
    pairs from the pair set `pairs`, where that is needed. Pairs that were not known are also reported by themselves.

        precision = hits / predicted        recall = hits / true        f1 = 2·hits / (predicted + true)

    where hits are the rows that are both predicted and true. `f1_low` and `f1_high` bound a 95% bootstrap interval.

    >>> import pandas as pd
    >>> found = citehop.evaluate(pd.DataFrame({"predicted": [1, 1, 1, 0]}), pd.DataFrame({"label": [1, 0, 0, 0]}))
    >>> found.recall, found.f1
    (1.0, 0.5)
    """
    predictions, labels = as_source(predictions), as_source(labels)
    watch, opened = Stopwatch(), open_store(store)
    has_store = (opened.path / MANIFEST).exists()
    made = read_answers(predictions, (*PREDICTION_NAMES, *LABEL_NAMES), Layout())
    truth = read_answers(labels, (*LABEL_NAMES, *PREDICTION_NAMES), Layout.of(header, separator, encoding, columns))
    if not _is_keyed(made) and _is_keyed(truth) and "index" not in truth.column_names:
        if not has_store:
            raise InputError(
                f"{source_name(labels)} names pairs, and {source_name(predictions)} only row numbers. Give the file "
                "that --scores wrote, or the store that was scored with --store."
            )
        made = _with_keys(made, opened, pairs)
    matched = made.take(_matching_rows(made, truth, source_name(predictions), source_name(labels)))
    own = {name: matched[name].to_numpy() for name in ("label", "score", "known") if name in matched.column_names}
    true, scores, known = truth["label"].to_numpy() == 1, own.get("score"), own.get("known")
    figures: dict[str, Any] = _figures(true, own["label"], scores, known)
    if known is not None and 0 < known.sum() < len(known):
        rest = known == 0
        figures["unknown"] = _figures(true[rest], own["label"][rest], None if scores is None else scores[rest], None)
    if has_store:
        watch.lap("evaluate")
        inputs = {"predictions": hash_table(matched.select(list(own))), "labels": hash_table(truth.select(["label"]))}
        config = {"labels": source_name(labels)}
        record_run(
            opened,
            "evaluate",
            source_name(predictions),
            config=config,
            inputs=inputs,
            metrics=figures,
            timings=watch.laps,
        )
    return Evaluated(figures)


def _figures(
    labels: np.ndarray, predicted: np.ndarray, scores: np.ndarray | None, known: np.ndarray | None
) -> dict[str, Any]:
    low, high = interval(bootstrap_f1(labels, [predicted])[:, 0])
    return {"rows": len(labels), **judge(labels, predicted, scores, known), "f1_low": low, "f1_high": high}


def _is_keyed(table: pa.Table) -> bool:
    return {"author", "paper"} <= set(table.column_names)


def _indices(table: pa.Table) -> pa.ChunkedArray:
    return table["index"] if "index" in table.column_names else pa.chunked_array([np.arange(len(table), dtype=float)])


def _with_keys(made: pa.Table, store: Store, pairs: str) -> pa.Table:
    keys, _ = FeatureReader(store.files, store.manifest, pairs, {}).in_row_order()
    rows = _indices(made).to_numpy()
    if not np.array_equal(np.sort(rows), np.arange(len(keys))):
        raise InputError(
            f"The predictions are not the {len(keys):,} rows of the pair set {pairs!r}, numbered from 0. "
            "Name the one that was scored with --pairs."
        )
    keys = keys.take(rows.astype(np.int64))
    sides = {side: keys[side] for side in ("author", "paper")}
    known = known_rows(store, pairs)[rows.astype(np.int64)]
    return pa.table({**dict(zip(made.column_names, made.columns, strict=True)), **sides, "known": known})


def _matching_rows(made: pa.Table, truth: pa.Table, made_name: str, truth_name: str) -> Any:
    """For each label, the row of its prediction."""
    by_key = _is_keyed(made) and _is_keyed(truth)
    offered, wanted = map(pair_keys if by_key else _indices, (made, truth))
    if offered.equals(wanted):
        return np.arange(len(made))
    if not by_key and "index" not in truth.column_names and len(made) != len(truth):
        raise InputError(
            f"{made_name} has {len(made):,} rows and {truth_name} {len(truth):,}, so they cannot be matched by "
            "position. Give the labels a column `Index`, or `author` and `paper`."
        )
    rows = pc.index_in(wanted, offered.combine_chunks())
    if rows.null_count:
        first = truth.slice(pc.index(rows.is_null(), True).as_py(), 1).to_pylist()[0]
        which = f"({first['author']}, {first['paper']})" if by_key else f"index {first.get('index', 0):.0f}"
        raise InputError(
            f"{rows.null_count:,} rows of {truth_name} have no prediction in {made_name}, such as {which}. "
            + ("Score them too, or remove them." if by_key else "Both must count the same rows from 0.")
        )
    return rows
