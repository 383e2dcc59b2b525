"""What the report shows, as arrays and rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from citehop.engine.sparse.csr import column_degrees, row_degrees
from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.featurestore.features import FeatureReader, column_names
from citehop.jobs.features.catalog import Catalog, current_manifest
from citehop.jobs.judging.judge import Judge
from citehop.jobs.judging.kinds import judge_of
from citehop.jobs.judging.rankings import RankingJudge, Standings
from citehop.jobs.pairs.baselines import classic_baselines, single_sources
from citehop.jobs.pairs.drifting import sample_rows
from citehop.jobs.pairs.labelled import author_groups, materialize_labelled, training_table
from citehop.jobs.pairs.lessons import snapshots_of_rows
from citehop.jobs.pairs.scoring import columns_by_row, decide, store_scores
from citehop.jobs.training.trained import load_boosters
from citehop.models.drift import feature_drift, label_weights
from citehop.models.metrics import side_by_side
from citehop.schemas.errors import StaleError
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import Model

Row = dict[str, Any]


@dataclass(frozen=True)
class DatasetFindings:
    name: str
    sizes: dict[str, int]
    degrees: dict[str, ndarray]


@dataclass(frozen=True)
class Drift:
    pairs: str
    rule: Row  # the default decision's figures
    scores: ndarray  # of the unknown pairs
    columns: list[Row]  # view, column, distance; the furthest first


@dataclass(frozen=True)
class ModelFindings:
    name: str
    model: Model
    metrics: tuple[str, ...]
    comparison: list[Row]  # the model, and then its baselines
    importance: list[Row]  # view, column, share of the trees' gain; the largest first


@dataclass(frozen=True)
class StackerFindings(ModelFindings):
    labels: ndarray
    scores: ndarray  # out of fold
    baselines: dict[str, ndarray]
    cohorts: dict[str, ndarray]  # counts per row, to split the errors by
    drift: Drift | None


@dataclass(frozen=True)
class RankingFindings(ModelFindings):
    standings: Standings


def dataset_findings(store: Store) -> DatasetFindings:
    graph = store.graph(uses=RELATIONS)
    sizes = {
        "authors": graph.n_authors - 1,
        "papers": graph.n_papers - 1,
        "reads": graph.reads.nnz,
        "citations": graph.cites.nnz,
        "co-author pairs": graph.coauthors.nnz // 2,
        "authorships": graph.wrote.nnz,
    }
    degrees = {
        "Reads per author": row_degrees(graph.reads),
        "Readers per paper": column_degrees(graph.reads),
        "Citations per paper": column_degrees(graph.cites),
        "Co-authors per author": row_degrees(graph.coauthors),
    }
    return DatasetFindings(
        store.path.name,
        {name: size for name, size in sizes.items() if size},
        {name: own[1:] for name, own in degrees.items() if own.any()},
    )


def model_findings(store: Store, name: str, pairs: str | None, device: str) -> ModelFindings:
    judge, model = judge_of(store, [name], device), store.manifest.model(name)
    if not isinstance(judge, RankingJudge):
        return _stacker_findings(judge, name, pairs or ("test" if "test" in store.manifest.pairs else None))
    standings = judge.standings([name], pairs)
    return RankingFindings(name, model, judge.metrics, standings.rows(), _importance(store, model), standings)


def _importance(store: Store, model: Model) -> list[Row]:
    if not model.boosters:
        return []
    gain = load_boosters(store, model).gains()
    return _by_column(model, "share", gain / max(gain.sum(), 1e-300))


def _stacker_findings(judge: Judge, name: str, pairs: str | None) -> StackerFindings:
    store, catalog, device, model = judge.store, judge.catalog, judge.device, judge.store.manifest.model(name)
    if not current_manifest(store).is_model_fresh(name):
        raise StaleError(f"The data or pairs of model {name!r} have changed since it was trained. Train it again.")
    sources = list(model.trained_on)
    materialize_labelled(store, catalog, model.columns, sources, device=device)
    rows = store.files.read_table(model.files["oof"])
    labels, scores = rows["label"].to_numpy() == 1, rows["score"].to_numpy()
    # A stranger tells the label, so `train` does not count its rows either.
    judged = ~rows["stranger"].to_numpy() if "stranger" in rows.column_names else np.ones(len(rows), bool)
    judged &= ~np.isnan(scores)  # nor the earliest rows of a validation by time
    baselines = classic_baselines(store, catalog, sources)
    others = baselines | single_sources(store, model.columns, sources, labels, judged)
    rows, labels, scores = rows.filter(judged), labels[judged], scores[judged]
    baselines, others = ({name: own[judged] for name, own in some.items()} for some in (baselines, others))
    found, _ = side_by_side(labels, [[own] for own in (scores, *others.values())], author_groups(rows))
    author, reads = store.ids["author"].encode(rows["author"]), np.zeros(len(rows))
    for snapshot, own in snapshots_of_rows(store, rows):
        reads[own] = row_degrees(store.graph(snapshot, ()).reads)[author[own]]
    return StackerFindings(
        name,
        model,
        judge.metrics,
        comparison=[{"name": own, **figures} for own, figures in zip([name, *others], found, strict=True)],
        importance=_importance(store, model),
        labels=labels,
        scores=scores,
        baselines=baselines,
        cohorts={
            "Author's reads": reads,
            "Paper's readers": baselines["popularity"],
            "Local evidence: common neighbours": baselines["common neighbours"],
        },
        drift=None if pairs is None else _drift(store, catalog, name, pairs, device),
    )


def _by_column(model: Model, figure: str, values: ndarray) -> list[Row]:
    owners = [view for view, own in model.columns.items() for _ in own]
    columns = zip(owners, column_names(model.columns), values.tolist(), strict=True)
    rows: list[Row] = [{"view": view, "column": column, figure: value} for view, column, value in columns]
    return sorted(rows, key=lambda row: -row[figure])


def _drift(store: Store, catalog: Catalog, name: str, pairs: str, device: str) -> Drift | None:
    model = store.manifest.model(name)
    columns = columns_by_row(store, pairs, store_scores(store, catalog, name, pairs, device=device))
    unknown = np.flatnonzero(~columns["known"])
    if not len(unknown):
        return None
    _, rule = decide(store, catalog, model, pairs, columns, device=device)
    chosen = sample_rows(~columns["known"])
    reader = FeatureReader(store.files, store.manifest, pairs, model.columns)

    def sample(number: int) -> ndarray:
        part, values = reader.part(number)
        return values[:, part.key_of_row[chosen[part.rows["row"].to_numpy()]]].T

    scored = np.concatenate(list(map_in_threads(sample, range(len(reader)))))
    rows, trained = training_table(store, model.columns, list(model.trained_on))
    labels = rows["label"].to_numpy()
    some = sample_rows(labels == 0) | sample_rows(labels == 1)
    distances = feature_drift(trained[some], label_weights(labels[some], rule["estimated_share"]), scored)
    return Drift(pairs, rule, columns["score"][unknown], _by_column(model, "distance", distances))
