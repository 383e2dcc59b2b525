from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from citehop.featurestore import Store
from citehop.featurestore.answers import add_to_archive, check_archive, manifest_path, record_answers, write_answer
from citehop.featurestore.dataset import require_reads
from citehop.featurestore.outputs import FilePath, check_output
from citehop.featurestore.queries import store_queries
from citehop.featurestore.readers.tables import Tabular
from citehop.jobs.datasets.ingesting import ingest_inputs, renew_dataset
from citehop.jobs.events.answering import ScoreShards, answer, answer_as_stored
from citehop.jobs.events.evaluating import evaluate_on_latest
from citehop.jobs.events.inputs import ingest_events, load_events, survey_queries
from citehop.jobs.events.settings import RankConfig
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.materializing import select_features
from citehop.jobs.lists.ageing import describe_age
from citehop.jobs.runtime.executors import use_executor
from citehop.jobs.runtime.guarding import guard_outputs
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.runtime.runs import Stopwatch, record_run
from citehop.jobs.training.compatibility import check_features
from citehop.jobs.training.lifecycle import check_model_name
from citehop.jobs.training.settings import model_config
from citehop.jobs.verbs._results import RankSummary
from citehop.jobs.verbs._settings import ExecutorName, RankSettings
from citehop.jobs.verbs.define import check_declared, define
from citehop.models.tree_settings import tree_config
from citehop.schemas.config import given_settings
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError, InputError, has_extra, require_extra
from citehop.schemas.frames import Table, TableKind, TableSource, as_source, check_kind, convert
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Model
from citehop.schemas.progress import log
from citehop.schemas.tables import Layout
from citehop.schemas.wording import as_given

_ROLES = {"source": "author", "destination": "paper"}


@dataclass(frozen=True, repr=False)
class Ranked:
    """Its `table` has a row per query and a probability per candidate."""

    summary: RankSummary  # the figures
    scores: ScoreShards | None = None
    to: TableKind = "arrow"

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.summary!r}"

    def _repr_html_(self) -> str:
        return f"<p>{self._heading()}</p>{self.summary._repr_html_()}"

    def _heading(self) -> str:
        if self.scores is None:
            return "Ranked: `summary` is"
        return f"Ranked: `table` has a row for each of {self.summary['answer']['rows']:,} queries, and `summary` is"

    @property
    def table(self) -> Table:
        """A row per query and a probability per candidate, `c1` onward. It is read from the store when asked for."""
        if self.scores is None:
            raise ConfigError("There are probabilities only for queries, and `rank` was given none.")
        scores = np.concatenate([self.scores.read(part) for part in self.scores.parts], dtype=np.float64)
        columns = {f"c{at + 1}": column for at, column in enumerate(softmax(scores, 1).T)}
        return convert(pa.table(columns), self.to)


@public(RankConfig)
def rank(
    events: TableSource | None = None,
    *,
    queries: TableSource | None = None,
    out: FilePath | None = None,
    zip: FilePath | None = None,
    scores: FilePath | None = None,
    features: str = "temporal",
    name: str = "rank",
    model: str | None = None,
    one_kind: bool | None = None,
    keep: int = 1000,
    config: FilePath | None = None,
    overrides: Mapping[str, Any] | None = None,
    to: TableKind = "arrow",
    store: StoreLike = DEFAULT_STORE,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    threads: int | None = None,
    executor: ExecutorName = "local",
    **settings: Unpack[RankSettings],
) -> Ranked:
    """Learn from timed events of (source, destination, time), and rank each query's candidates.

    Without `queries`, evaluate on the latest events instead; without `events`, use the store's timed reads.
    An evaluation writes each test query's scores of all destinations to `scores`, a Parquet file.
    `out` gets the answer, which `zip` then holds too, beside any others. The first `keep` ranked lists are stored
    with their features as the pair set `ranked`. With `model`, that stored ranker, NAME or NAME@N, answers the queries
    on the events as they are now, and nothing is trained.

    A query's probabilities are the softmax of its candidates' standardised scores.
    `mrr` is the mean of 1 / the true one's rank.

    Args:
        events: A file or table of source, destination and time.

    >>> import pandas as pd
    >>> times = pd.Series(range(600))
    >>> events = pd.DataFrame({"src": times % 20, "dst": 50 + times % 40, "time": times})
    >>> queries = pd.DataFrame({"src": [1], "time": [601], "c1": [51], "c2": [60]})
    >>> ranked = citehop.rank(events, queries=queries, trees=20, store="events", to="pandas")
    >>> ranked.table.idxmax(axis=1)[0]
    'c1'
    """
    check_kind(to)
    watch = Stopwatch()
    events = None if events is None else as_source(events)
    queries = None if queries is None else as_source(queries)
    by_role = {_ROLES.get(role, role): column for role, column in (columns or {}).items()}
    layout = Layout.of(header, separator, encoding, by_role)
    given = given_settings(settings)
    _check_settings(tree_config(RankConfig, "rank", given), keep, has_queries=queries is not None)
    if model is not None and (queries is None or given or (features, name) != ("temporal", "rank")):
        raise ConfigError(
            "--model answers queries with a finished ranker, so it needs --queries and takes no setting of training. "
            "To judge a stored ranker, run `citehop compare MODEL`."
        )
    out, archive = _check_outputs(out, zip, queries)
    answers = [path for path in (out, archive) if path is not None]
    sheets = _check_scores(scores, queries)
    guard_outputs(store, *answers, *map(manifest_path, answers), sheets, inputs=(events, queries), config=config)
    with use_executor(executor), writing_job(store, threads, create=events is not None) as opened:
        if model is None:
            check_model_name(opened.manifest, name, "ranker")
        stored = None if model is None else _stored_ranker(opened, model)
        name = model or name
        check_declared(opened, features, config)
        if events is not None:
            ingest_events(opened, events, layout, one_kind)
        elif one_kind is not None:
            ingest_inputs([], store=opened, shared_ids=one_kind)
        else:
            renew_dataset(opened)
        require_reads(opened.manifest.dataset, "Ranking in time")
        if "events" not in opened.manifest.dataset.inputs:
            raise InputError(f"The reads in {opened.path} have no times. Give a file of src,dst,time.")
        if config is not None or overrides:
            define(config, overrides=overrides, store=opened)
        catalog = Catalog(opened)
        if stored is None:
            selection, tuned = select_features(catalog, features), _config(catalog, features, given)
        else:
            check_features(opened, catalog, name)
            selection, tuned = stored.columns, RankConfig(**stored.config)
            log.info("%s", describe_age(opened, name, stored))
        if queries is not None:
            shards = store_queries(opened, queries, layout)
            survey = survey_queries(opened, shards)
        event_log, chosen = load_events(opened, catalog, selection)
        if stored is None and not event_log.graph.shared_ids:
            chosen = chosen.without("social")
        watch.lap("read")
        shared: dict[str, Any] = {"name": name, "feature_set": features, "keep": keep, "watch": watch}
        if queries is None:
            scored, figures = None, evaluate_on_latest(event_log, chosen, tuned, scores=sheets, **shared)
        else:
            if stored is None:
                scored, figures = answer(event_log, chosen, tuned, shards, survey, **shared)
            else:
                scored, figures = answer_as_stored(chosen, name, shards, survey, keep=keep, watch=watch), {}
            figures["answer"] = {"rows": survey.queries, "columns": survey.lists.shape[1]}
        record = opened.manifest.model(name)
        if scored and out:
            written = write_answer(out, scored.texts(), **figures["answer"], model=record.fingerprint)
            if archive:
                add_to_archive(archive, out, written)
            with opened.editing() as draft:
                record_answers(opened.files, draft, filter(None, (out, archive)))
            figures["answer"] |= {"crc32": written.crc32, "sha256": written.sha256}
        watch.lap("write")
        inputs = {"model": record.fingerprint}
        record_run(opened, "rank", name, config=record.config, inputs=inputs, metrics=figures, timings=watch.laps)
    summary = {
        "model": name,
        "ranker": tuned.ranker,
        "features": sum(map(len, record.columns.values())),
        "views": list(record.columns),
        "label_free_views": [view for view in chosen.of_kind("offers") if view in record.columns],
    }
    return Ranked(RankSummary({**summary, **figures, "seconds": watch.laps}), scored, to)


def _stored_ranker(store: Store, name: str) -> Model:
    model = store.manifest.model(name)
    if model.kind != "ranker":
        raise ConfigError(f"{name} is a {model.kind}, and queries need a ranker.")
    return model


def _check_settings(config: RankConfig, keep: int, *, has_queries: bool) -> None:
    for setting in ("shortlist", "update_every") if has_queries else ("lists",):
        if setting in config.model_fields_set:
            needed = "without" if has_queries else "with"
            raise ConfigError(f"{as_given(setting)} has an effect only {needed} --queries.")
    if keep < 0:
        raise ConfigError(f"--keep must be 0 or more, not {keep}.")
    if config.ranker == "network":
        require_extra("gnn", "The set network")


def _check_outputs(
    out: FilePath | None, archive: FilePath | None, queries: Tabular | None
) -> tuple[Path | None, Path | None]:
    if out is None:
        if archive is not None:
            raise ConfigError("--zip holds the answer under the name that --out gives it. Give both.")
        return None, None
    if queries is None:
        raise ConfigError("--out is the answer to queries. Give them with --queries, or leave --out out to evaluate.")
    path = check_output(out, (".csv",))
    return path, None if archive is None else check_archive(archive)


def _check_scores(scores: FilePath | None, queries: Tabular | None) -> Path | None:
    if scores is not None and queries is not None:
        raise ConfigError("--scores holds the scores of an evaluation. The answer to --queries goes to --out.")
    return None if scores is None else check_output(scores, (".parquet",))


def _config(catalog: Catalog, features: str, settings: Mapping[str, Any]) -> RankConfig:
    config = model_config(catalog, RankConfig, features, settings, "rank")
    if config.ranker == "fusion" and not has_extra("gnn"):
        log.warning('torch is not installed, so the tree model runs alone. For the fusion: pip install ".[gnn]"')
        return config.model_copy(update={"ranker": "tree"})
    return config
