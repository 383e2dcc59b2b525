"""Training a stacker, out of fold, on labelled pair sets."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.features import Selection, column_names, nullable
from citehop.featurestore.vocabulary import encode_pairs
from citehop.jobs.datasets.timed_holdouts import count_new_reads
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.pairs.labelled import (
    fold_groups,
    materialize_labelled,
    remembers_authors,
    rows_from,
    training_table,
)
from citehop.jobs.pairs.lessons import MaskedRows, early_rows, slices_of, standing_of
from citehop.jobs.runtime.runs import Stopwatch
from citehop.jobs.training.lifecycle import Learned, Plan, ensure_model
from citehop.models.metrics import classification_metrics
from citehop.models.stacker import train_stacker
from citehop.schemas.manifest import Model
from citehop.schemas.progress import conclude, log
from citehop.schemas.training import TrainConfig


def ensure_stacker(
    store: Store,
    catalog: Catalog,
    name: str,
    features: str,
    selection: Selection,
    sources: Sequence[str],
    config: TrainConfig,
    watch: Stopwatch,
    *,
    executor: str,
    device: str,
) -> Model:
    """The stacker `name` on these pair sets, whose features are materialized first."""
    masked = MaskedRows(store, catalog, selection, sources[0], config.seed, device)
    materialize_labelled(store, catalog, selection, sources, executor=executor, device=device, side_keys=masked.keys)
    watch.lap("features")
    rows = [(source, store.manifest.table_fingerprint(source, selection)) for source in sources]
    plan = Plan("stacker", catalog, features, selection, config, rows)
    return ensure_model(store, name, plan, lambda: _fit(store, catalog, selection, sources, config, masked), watch)


def _remain_in_graph(store: Store, rows: pa.Table, sources: Iterable[str]) -> np.ndarray:
    """Whether each row is an edge of the snapshot that its features came from."""
    author, paper = encode_pairs(store.ids, rows)
    remain = np.zeros(len(rows), bool)
    for source in sources:
        own = rows_from(source, rows)
        remain[own] = store.graph(store.manifest.pairs[source].snapshot, ()).has_read(author[own], paper[own])
    return remain


def _stranger_odds(store: Store, rows: pa.Table, is_stranger: np.ndarray, slices: np.ndarray | None) -> float:
    """Of the latest positives of a split by time, how many have a stranger for each one that has none."""
    is_positive, source = rows["label"].to_numpy() == 1, rows["pairs"][0].as_py()
    if (pair_set := store.manifest.pairs[source]).drawn:
        others = (is_positive & rows_from(source, rows)).sum()
        strangers = count_new_reads(store, pair_set.snapshot) - others
    else:
        is_late = is_positive if slices is None else is_positive & (slices == slices.max())
        others, strangers = np.bincount(is_stranger[is_late], minlength=2)
    return float(strangers / max(others, 1))


def _fit(
    store: Store,
    catalog: Catalog,
    selection: Selection,
    sources: Sequence[str],
    config: TrainConfig,
    masked: MaskedRows,
) -> Learned:
    rows, values = training_table(store, selection, sources)
    labels, standing = rows["label"].to_numpy(), standing_of(store, catalog, selection, rows)
    lessons = masked.lessons(labels, standing.weights)
    plan = f"{config.folds} folds of {config.trees:,} trees on {len(rows):,} rows × {values.shape[1]} features"
    log.debug("Training %s.", plan)
    conclude(plan)
    groups = fold_groups(store, rows, by_author=config.group_by_author)
    slices = slices_of(store, rows, config)
    stacker = train_stacker(values, labels, groups, column_names(selection), config, standing.weights, lessons, slices)
    judged = ~standing.is_stranger & ~np.isnan(stacker.scores)
    metrics = classification_metrics(labels[judged], stacker.scores[judged])
    out_of_fold = rows.append_column("fold", pa.array(stacker.folds)).append_column("score", nullable(stacker.scores))
    if slices is not None:
        out_of_fold = out_of_fold.append_column("slice", pa.array(slices, pa.int8()))
        out_of_fold = out_of_fold.append_column("fold_score", pa.array(stacker.fold_scores))
    if (is_early := early_rows(store, catalog, selection, rows)).any():
        out_of_fold = out_of_fold.append_column("early", pa.array(is_early))
    if strangers := int(standing.is_stranger.sum()):
        out_of_fold = out_of_fold.append_column("stranger", pa.array(standing.is_stranger))
        metrics["strangers"] = strangers
        log.debug(
            "%s rows have an author or paper of which their snapshot knows nothing. That alone could tell their "
            "labels, so they are neither trained on nor counted in the metrics.",
            f"{strangers:,}",
        )
    if any(store.manifest.pairs[source].snapshot.by_row for source in sources):
        known = _remain_in_graph(store, rows, sources)
        out_of_fold = out_of_fold.append_column("known", pa.array(known))
        metrics["remain_in_graph"] = float(known[labels == 1].mean())
        log.warning(
            "%.1f%% of the held-out pairs remain in the graph, which inflates the metrics.",
            100 * metrics["remain_in_graph"],
        )
    pair_sets = [store.manifest.pairs[source] for source in sources]
    is_by_time = config.split == "time"
    return Learned(
        stacker.boosters,
        {"rows": len(rows), **metrics},
        trained_on=sources,
        parts={"oof": out_of_fold, "degrees": standing.degrees},
        decision={
            "threshold": metrics["threshold"],
            "drawn": all(pair_set.drawn for pair_set in pair_sets),
            "timed": all("time" in pair_set.key_columns for pair_set in pair_sets),
            "remembers_authors": remembers_authors(store, rows),
            "stranger_odds": _stranger_odds(store, rows, standing.is_stranger, slices) if is_by_time else None,
        },
    )
