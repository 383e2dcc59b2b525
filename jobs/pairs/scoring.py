"""A model's stored scores of a pair set, and the answers that follow from them."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.featurestore.features import FeatureReader
from citehop.featurestore.groups import Periods
from citehop.featurestore.pairsets import Part, read_part
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import OnDemand, ViewRunner
from citehop.jobs.features.materializing import materialize_views
from citehop.jobs.pairs.calibrating import Calibrator
from citehop.jobs.pairs.drifting import MAX_GRAPH_MISFIT, graph_misfit, sample_pairs
from citehop.jobs.pairs.standing import known_rows
from citehop.jobs.runtime.executors import Task, write_parts
from citehop.jobs.runtime.figures import kept_figures
from citehop.jobs.training.trained import (
    UnseenScorer,
    check_pairs,
    load_scorer,
    may_have_seen,
    scoring_threads,
)
from citehop.models.calibration import histogram
from citehop.models.decision import by_rate, by_threshold
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Model, Scores
from citehop.schemas.progress import conclude, log, stage

BATCH_ROWS = 1 << 18
_DECISION_VERSION = "1"  # changes whenever the same scores would get another default cut


@stage("Scores")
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

    In a labelled set, a pair that a stacker trained on is scored by the fold that did not see it.
    """
    check_pairs(store, model, pairs)
    trained, pair_set = store.manifest.model(model), store.manifest.pair_set(pairs)
    groups = store.groups(pairs)
    # A set's groups see different graphs, so their features must meet on disk.
    keep_features = keep_features or len(groups.snapshots) > 1
    # A model that learned from timed pairs says whether a pair will occur again, so an earlier read settles nothing.
    is_timed = trained.kind == "ranker" or trained.decision.get("timed")
    is_settled_by_reads = not (is_timed and "time" in pair_set.key_columns)
    if keep_features:
        calibrator = Calibrator(store, catalog, trained, pairs, device)
        non_edges = calibrator.non_edges
        materialize_views(store, catalog, trained.columns, pairs, executor=executor, device=device, side_keys=non_edges)
        if non_edges is not None and non_edges.done:
            calibrator.scored_non_edges()  # the default decision will find them in the store

    def make_task() -> Task:
        runner = ViewRunner.for_pairs(store, pairs, device)
        files, ids, axis, scorer = store.files, store.ids, store.time_axis, load_scorer(store, trained)
        is_known = _known_keys(store, runner, pairs)
        source = (
            FeatureReader(files, store.manifest, pairs, trained.columns)
            if keep_features
            else OnDemand(runner, catalog, trained.columns)
        )
        has_folds = trained.kind == "stacker"
        unseen = UnseenScorer(store, trained) if pair_set.labelled and has_folds else None
        was_seen = may_have_seen(store, trained) if pair_set.labelled and not has_folds else None

        def task(number: int) -> pa.Table:
            if isinstance(source, FeatureReader):
                part, values = source.part(number)
                block = part.block(ids, axis)
            else:
                part = read_part(files, pair_set, number)
                block = part.block(ids, axis)
                values = source(block)
            known = is_known(part, block) & is_settled_by_reads
            by_key = {"score": scorer(values, block), "known": known}
            if unseen:
                by_key["trained_on"] = unseen.correct(part.keys, values, by_key["score"])
            elif was_seen:
                by_key["trained_on"] = was_seen(block)
            own = {
                name: part.rows[name] for name in ("row", "author", "paper", "label") if name in part.rows.schema.names
            }
            return pa.table(own | {name: part.by_row(column) for name, column in by_key.items()})

        return task

    stamp = store.manifest.score_fingerprint(pairs, model)
    with scoring_threads(store, trained):
        parts = write_parts(store.files, f"scores/{stamp}", len(pair_set.parts), make_task, f"score {pairs}", executor)
    with store.editing() as draft:
        draft.scores.setdefault(pairs, {})[model] = Scores(fingerprint=stamp, files=parts)
    conclude(f"the {pair_set.rows:,} rows of {pairs}, by the model {model}")
    return parts


def _known_keys(store: Store, runner: ViewRunner, pairs: str) -> Callable[[Part, Block], np.ndarray]:
    """A test of whether a part's keys are reads in the graph that their features see."""
    if not isinstance(store.groups(pairs), Periods):
        graph = runner.graph().only(["reads"])
        return lambda _, block: graph.has_read(block.author, block.paper)
    by_row = known_rows(store, pairs)

    def is_known(part: Part, block: Block) -> np.ndarray:
        known = np.empty(len(block), bool)
        known[part.key_of_row] = by_row[part.rows["row"].to_numpy()]
        return known

    return is_known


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


@stage("Decision")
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
        conclude(f"the best {positive_rate:.1%} of the rows are called positive")
        return by_rate(values, known, positive_rate), {"positive_rate": positive_rate}
    if threshold is not None:
        conclude(f"scores from {threshold:g} up are called positive")
        return by_threshold(values, known, threshold), {"threshold": threshold}
    if known.all():
        conclude("every pair is a read already")
        return known.copy(), {}
    rule = _kept_rule(store, catalog, model, pairs, columns, device)
    share, cut = rule["estimated_share"], rule["threshold"]
    conclude(f"about {share:.1%} of the unknown pairs are positive, so the cut is at {cut:.3f}")
    if drift := rule["drift"] or rule["graph_misfit"] > MAX_GRAPH_MISFIT:
        log.warning(
            "The pairs of %s look unlike the training pairs in their %s, so that share may be far off. See "
            "`citehop report`. Train on pairs like these (--pairs, --hard-negatives), or give --positive-rate.",
            pairs,
            "scores" if rule["drift"] else "popularity or common neighbours",
        )
    return by_threshold(values, known, cut), rule | {"drift": drift}


def _kept_rule(
    store: Store, catalog: Catalog, model: Model, pairs: str, columns: dict[str, np.ndarray], device: str
) -> dict[str, Any]:
    """The figures of the default decision. Its `drift` is that of the scores alone."""
    values, known, manifest = columns["score"], columns["known"], store.manifest

    @cache
    def measure() -> dict[str, Any]:
        candidates = np.sum([histogram(values[rows][~known[rows]]) for rows in row_batches(len(values))], axis=0)
        sample = sample_pairs(store, pairs, ~known)
        sample = sample.append_column("score", pa.array(values[sample["row"].to_numpy()]))
        calibrator = Calibrator(store, catalog, model, pairs, device)
        cut = calibrator.cut(candidates, sample, int(known.sum()))
        return {
            "threshold": float(cut.threshold),
            "estimated_share": float(cut.share),
            "expected_f1": float(cut.expected_f1),
            "drift": bool(cut.drift),
            "score_misfit": float(cut.misfit),
            "graph_misfit": float(graph_misfit(store, catalog, model, pairs, sample, cut.share)),
            "is_makeshift": calibrator.lacks_non_edges,
        }

    involved = [manifest.pairs[name] for name in (pairs, *model.trained_on) if name in manifest.pairs]
    hidden = [manifest.snapshot_inputs(pair_set.snapshot, ()) for pair_set in involved]
    scored = [xxhash.xxh3_64_hexdigest(np.ascontiguousarray(column).data) for column in (values, known)]
    inputs = [scored, model.fingerprint, model.stored_files, involved, hidden, manifest.dataset.tables]
    rule = kept_figures(store, "decision", inputs, _DECISION_VERSION, measure)
    if rule["is_makeshift"]:  # what was lacking then may be there now
        rule = measure()
    del rule["is_makeshift"]
    return rule


def row_batches(rows: int) -> Iterator[slice]:
    return (slice(start, min(start + BATCH_ROWS, rows)) for start in range(0, rows, BATCH_ROWS))
