"""Recognised inputs become the dataset and its pair sets, in one step or not at all."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore import Store
from citehop.featurestore.appending import append_edges
from citehop.featurestore.dataset import build_dataset
from citehop.featurestore.files import PIECE_ROWS, Files
from citehop.featurestore.matrices import keep_matrices
from citehop.featurestore.periods import Period
from citehop.featurestore.readers.edges import NO_COLUMN
from citehop.featurestore.readers.inputs import BY_ROW, Input
from citehop.featurestore.readers.tables import Tabular
from citehop.featurestore.relationtables import own_relations, remove_relation, set_relations
from citehop.featurestore.sources import find_sources, is_another_graph, merge_sources, source_names
from citehop.featurestore.vocabulary import load_vocabularies
from citehop.jobs.datasets.accounts import give_account
from citehop.jobs.datasets.content import NO_MODEL, TFIDF, add_content
from citehop.jobs.datasets.given_pairs import read_pair_set, with_period
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.manifest import (
    BUILD_VERSION,
    Dataset,
    Manifest,
    Source,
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
            of_pairs = _of_the_pairs(layout or Layout())
            draft.pairs["test"] = read_pair_set(opened, draft, ids, "test", test, of_pairs, period)
        elif period is not None:
            if "test" not in draft.pairs:
                raise ConfigError("--period is that of the pairs to score, and there are none. Give --test FILE.")
            ids = load_vocabularies(files, draft.dataset)
            draft.pairs["test"] = with_period(files, draft, ids, "test", draft.pairs["test"], period)
        return {**give_account(files, draft.dataset), "stale": _report_stale(draft)}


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
    _report_stale(draft)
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


def _report_stale(manifest: Manifest) -> list[str]:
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
