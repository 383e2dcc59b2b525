"""Recognised inputs become the dataset and its pair sets, in one step or not at all."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore import Store
from citehop.featurestore.appending import append_edges
from citehop.featurestore.dataset import build_dataset
from citehop.featurestore.files import PIECE_ROWS, Files
from citehop.featurestore.finder import Finder
from citehop.featurestore.groups import Periods, load_groups
from citehop.featurestore.matrices import keep_matrices
from citehop.featurestore.pairsets import write_pair_set
from citehop.featurestore.periods import Period, parse_period
from citehop.featurestore.readers.edges import NO_COLUMN, PAIR_ENDS, PAIR_EXTRAS, read_edges
from citehop.featurestore.readers.inputs import BY_ROW, Input, digest_files
from citehop.featurestore.readers.tables import Tabular, source_name
from citehop.featurestore.relationtables import own_relations, remove_relation, set_relations
from citehop.featurestore.sources import find_sources, is_another_graph, merge_sources, source_names
from citehop.featurestore.sql import RESERVED_SCHEMAS
from citehop.featurestore.vocabulary import Vocabularies, load_vocabularies
from citehop.jobs.datasets.accounts import give_account
from citehop.jobs.datasets.content import NO_MODEL, TFIDF, add_content
from citehop.jobs.datasets.unread_columns import UnreadColumns
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.manifest import (
    BUILD_VERSION,
    READER_VERSION,
    Dataset,
    Manifest,
    PairSet,
    Source,
    check_name,
)
from citehop.schemas.progress import as_details, conclude, counted, log, stage
from citehop.schemas.tables import Layout

_STALE_NAMED = 3


@stage("Ingest")
def ingest_inputs(
    inputs: list[Input],
    *,
    store: StoreLike,
    test: Tabular | None = None,
    layout: Layout | None = None,
    period: Period | None = None,
    text_model: str | None = None,
    replace: bool = False,
    supersede: bool = False,
    shared_ids: bool | None = None,
) -> dict[str, Any]:
    with (
        writing_job(store, create=True) as opened,
        opened.editing() as draft,
        opened.files.undoing_on_error(),
    ):
        files, old = opened.files, draft.dataset
        sources = merge_sources(files, old.sources, inputs, replace=replace, supersede=supersede)
        if supersede and test is None and "test" in draft.pairs and is_another_graph(old.sources, sources):
            raise InputError(
                f"The pair set 'test' in {opened.path} came with other data, which this would replace. Give this "
                "data's pairs with --test FILE, name another --store, or run `citehop drop pairs test`."
            )
        shared = (old.shared_ids and not replace) if shared_ids is None else shared_ids
        model = text_model or (TFIDF if replace else old.text_model)
        if text_model not in (None, TFIDF, NO_MODEL) and any(s.tables.keys() & {"content", "words"} for s in sources):
            raise ConfigError("The dataset has content of its own, which a text model would not replace.")
        if _would_build_the_same(files, old, sources, shared, model):
            old.sources = sources
            conclude("the dataset is up to date")
        else:
            starts_afresh = replace or (supersede and is_another_graph(old.sources, sources))
            if starts_afresh:
                _drop_edge_lists(old)
            # Without a model there are no answers to keep steady.
            may_fold = bool(draft.models) and not starts_afresh
            draft.dataset = _build(files, old, sources, shared, model, may_fold=may_fold)
            conclude(f"the dataset is built from {counted(len(sources), 'source')}")
            digests = {source.digest for source in old.sources}
            _check_vectors(files, draft.dataset, [source for source in sources if source.digest not in digests])
        keep_matrices(files, draft)
        if test is not None:
            ids = load_vocabularies(files, draft.dataset)
            draft.pairs["test"] = read_pair_set(
                opened, draft, ids, "test", test, _of_the_pairs(layout or Layout()), period
            )
        elif period is not None:
            if "test" not in draft.pairs:
                raise ConfigError("--period is that of the pairs to score, and there are none. Give --test FILE.")
            ids = load_vocabularies(files, draft.dataset)
            draft.pairs["test"] = with_period(files, draft, ids, "test", draft.pairs["test"], period)
        return {**give_account(files, draft.dataset), "stale": _stale(draft)}


def amend_dataset(store: Store, inputs: list[Input], *, shared_ids: bool | None = None) -> None:
    """Ingest what a job has itself found out. The user has had the dataset's account, so this one is a detail."""
    with as_details():
        ingest_inputs(inputs, store=store, shared_ids=shared_ids)


def renew_dataset(store: Store) -> None:
    """Build the dataset again if an earlier citehop built it in another way."""
    dataset = store.manifest.dataset
    if dataset.sources and dataset.build_version != BUILD_VERSION:
        log.info("The dataset was built by an earlier citehop, so it is built again from its sources.")
        ingest_inputs([], store=store)


def refit_text_model(store: Store) -> None:
    """Before a training: if papers were folded into the text model's space, fit it again on them all."""
    old = store.manifest.dataset
    if old.is_folded:
        log.info("The text model is fitted again, since papers have been added.")
        with as_details(), store.editing() as draft:
            draft.dataset = _build(store.files, old, old.sources, old.shared_ids, old.text_model, may_fold=False)


def drop_sources(files: Files, draft: Manifest, name: str) -> list[str]:
    """Build the dataset without the source or folder `name`, and return the names of the sources that left."""
    old = draft.dataset
    dropped = find_sources(old.sources, name)
    staying = [source for source in old.sources if source not in dropped]
    try:
        with files.undoing_on_error():
            draft.dataset = Dataset()
            if staying:
                draft.dataset = _build(files, old, staying, old.shared_ids, old.text_model, may_fold=bool(draft.models))
            keep_matrices(files, draft)
    except InputError as error:
        raise InputError(
            f"Without {name}, the other sources make no dataset. Drop them first, or ingest its successor first. "
            f"{error}"
        ) from None
    _stale(draft)
    log.info("`citehop restore` undoes this.")
    return [own for own, source in zip(source_names(old.sources), old.sources, strict=True) if source in dropped]


def _drop_edge_lists(dataset: Dataset) -> None:
    """In another graph, the ids of a relation's edge list would stand for other authors and papers."""
    for symbol in [symbol for symbol, relation in dataset.relations.items() if relation.given]:
        remove_relation(dataset, symbol)
        log.info("The relation %s leaves with the data that it described. `citehop define` brings it back.", symbol)


def _would_build_the_same(files: Files, old: Dataset, sources: list[Source], shared_ids: bool, model: str) -> bool:
    def as_read(some: list[Source]) -> list[tuple[object, ...]]:
        return [(source.kind, source.tables, source.dated) for source in some]

    has_same_sources = as_read(sources) == as_read(old.sources)
    has_same_settings = (shared_ids, model, BUILD_VERSION) == (old.shared_ids, old.text_model, old.build_version)
    return has_same_sources and has_same_settings and files.are_intact(old.tables.values())


def _build(
    files: Files, old: Dataset, sources: list[Source], shared_ids: bool, model: str, *, may_fold: bool
) -> Dataset:
    has_same_settings = (shared_ids, model) == (old.shared_ids, old.text_model) and (may_fold or not old.is_folded)
    if has_same_settings and (appended := append_edges(files, old, sources)):
        set_relations(files, appended, own_relations(old))
        return appended

    def vectorize(dataset: Dataset, words: pa.Table | None) -> None:
        dataset.text_model = model
        add_content(files, old, dataset, words, may_fold=may_fold)

    dataset = build_dataset(files, sources, vectorize, shared_ids=shared_ids, held=old.sources)
    set_relations(files, dataset, own_relations(old))
    return dataset.model_copy(update={"text_model": model, "build_version": BUILD_VERSION})


def _check_vectors(files: Files, dataset: Dataset, new: Sequence[Source]) -> None:
    """Vectors under other ids than the graph's would be lost, or given to the wrong papers."""
    for source in new:
        if "content" not in source.tables:
            continue
        name = source.origin or "The content"
        given = pa.concat_tables(files.read_table(file, ["paper"]) for file in source.tables["content"])["paper"]
        papers = files.read_table(dataset.tables["papers"], ["paper"])["paper"]
        if source.kind.endswith(BY_ROW) and len(papers) > len(given):
            stranger = papers.filter(pc.invert(pc.is_in(papers.cast(pa.string()), given.combine_chunks())))[-1]
            raise InputError(
                f"{name} has rows for the papers 0 to {len(given) - 1}, but the data has the paper {stranger}. "
                "Give a row for every id from 0, or a Parquet table with the columns paper and vector."
            )
        edges = dataset.tables.get("reads") or dataset.tables["wrote"]
        described = pa.concat_tables(files.read_pieces(dataset.tables["content"], ["paper"]))["paper"]
        pieces = files.read_pieces(edges, ["paper"], max(PIECE_ROWS, len(described)))
        if not any(pc.any(pc.is_in(piece["paper"], described)).as_py() for piece in pieces):
            read = next(files.read_pieces(edges, ["paper"]))["paper"]
            raise InputError(f"{name} names papers such as {given[0]}, but the data's are such as {read[0]}.")


def _stale(manifest: Manifest) -> list[str]:
    """The stored features that no longer match the dataset, as PAIRS.VIEW. A note names each view once."""
    stored = [(pairs, view) for pairs, views in manifest.features.items() for view in views]
    stale = [(pairs, view) for pairs, view in stored if not manifest.is_fresh(pairs, view)]
    if views := list(dict.fromkeys(view for _, view in stale)):
        named, others = ", ".join(views[:_STALE_NAMED]), len(views[_STALE_NAMED:])
        more = f" and {others} more (`citehop status` lists them)" if others else ""
        log.info("Stale until they are next used: %s%s.", named, more)
    return [f"{pairs}.{view}" for pairs, view in stale]


def _of_the_pairs(layout: Layout) -> Layout:
    """To an ingest, `--label-column none` says that every row is an edge. The pairs to score keep their labels."""
    if layout.columns.get("label", "").lower() != NO_COLUMN:
        return layout
    columns = {role: column for role, column in layout.columns.items() if role != "label"}
    return layout.model_copy(update={"columns": columns})


def read_pair_set(
    store: Store,
    manifest: Manifest,
    ids: Vocabularies,
    name: str,
    source: Tabular,
    layout: Layout,
    period: Period | None = None,
) -> PairSet:
    period = parse_period(period)
    return with_period(store.files, manifest, ids, name, _read_rows(store, manifest, ids, name, source, layout), period)


def with_period(
    files: Files, manifest: Manifest, ids: Vocabularies, name: str, pair_set: PairSet, period: Period | None
) -> PairSet:
    """The pair set with its times rounded down to `period`. One that does not suit the data is refused."""
    if "time" not in pair_set.key_columns:
        if period is not None:
            raise ConfigError(f"--period rounds the rows' times, and the pair set {name!r} has no column `time`.")
        return pair_set
    pair_set = pair_set.model_copy(update={"period": parse_period(period)})
    groups = load_groups(files, manifest.model_copy(update={"pairs": {**manifest.pairs, name: pair_set}}), ids, name)
    if isinstance(groups, Periods):
        log.info("Its rows see the graph as it was at %s different times.", f"{len(groups.starts):,}")
    elif manifest.dataset.times == () and not any(own.times for own in manifest.dataset.relations.values()):
        log.warning("The pairs have times but the data has none, so no edge is hidden for coming after a row.")
    return pair_set


def _read_rows(
    store: Store, manifest: Manifest, ids: Vocabularies, name: str, source: Tabular, layout: Layout
) -> PairSet:
    check_name("pair set", name, manifest.pairs, RESERVED_SCHEMAS)
    files = store.files
    origin = file = ""
    if isinstance(source, str | os.PathLike):
        file = str(Path(source).resolve())
        origin = digest_files([Path(source)], [READER_VERSION, layout, [str(side.ids.type) for side in ids.values()]])
        stored = manifest.pairs.get(name)
        unchanged = (origin, _with_names(origin, manifest.dataset))
        if stored and stored.origin in unchanged and files.are_intact(stored.parts):
            return stored.model_copy(update={"file": file})
    finders = {side: Finder(store, manifest.dataset, side, ids[side]) for side in ("author", "paper")}
    strangers = 0

    def surveyed() -> Iterator[pa.Table]:
        nonlocal strangers
        unread = UnreadColumns(files, manifest, ids, finders, source, layout)
        for rows in read_edges(source, PAIR_ENDS, PAIR_EXTRAS, layout, third="label", check_others=unread.check):
            is_stranger = np.zeros(len(rows), bool)
            for side, finder in finders.items():
                # Stored under the dataset's own ids, a labelled pair leaves the snapshot however it was spelt.
                respelt, indices = finder.respell(rows[side])
                rows = rows.set_column(rows.column_names.index(side), side, respelt)
                is_stranger |= indices == UNKNOWN
            strangers += int(is_stranger.sum())
            yield rows

    pair_set = write_pair_set(files, manifest.dataset, name, surveyed(), ids)
    log.info(
        "Pair set %s: %s %s rows, %s distinct, from %s.%s",
        name,
        f"{pair_set.rows:,}",
        "labelled" if pair_set.labelled else "unlabelled",
        f"{pair_set.distinct:,}",
        source_name(source),
        f" {strangers:,} name an author or paper that the dataset lacks, and get cold-start features."
        if strangers
        else "",
    )
    if origin and any(finder.has_met_names for finder in finders.values()):
        origin = _with_names(origin, manifest.dataset)
    return pair_set.model_copy(update={"origin": origin, "file": file})


def _with_names(origin: str, dataset: Dataset) -> str:
    """A file with more than known ids is read again when the dataset changes, since a name may then find someone."""
    return fingerprint(origin, dataset.tables["authors"], dataset.tables["papers"])
