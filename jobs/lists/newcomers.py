"""Lists for newcomers, on one version of a store. What they need is loaded, or trained, when it is first needed."""

import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy import ndarray

from citehop.engine.sparse.csr import row
from citehop.engine.sparse.retrieval import Vector
from citehop.featurestore import Store
from citehop.featurestore.drafts import DraftReader, Drafts
from citehop.featurestore.filters import Filter
from citehop.featurestore.store import StoreVersion
from citehop.jobs.datasets.words import load_word_index
from citehop.jobs.lists.ageing import describe_age, reason_to_train
from citehop.jobs.lists.lister import Ranker, best_first, in_blocks
from citehop.jobs.lists.newcomer_training import FEATURES, NewcomerConfig, Whom, ensure_newcomers, plan_newcomers
from citehop.jobs.runtime.opening import open_store, writing_job
from citehop.jobs.training.trained import load_boosters
from citehop.models.draft_reasons import DraftReasons
from citehop.models.overlay import Overlay, Placed
from citehop.models.profiles import Profile
from citehop.models.retrieval import Retriever
from citehop.schemas.errors import StoreError
from citehop.schemas.graph import Graph
from citehop.schemas.manifest import Model
from citehop.schemas.progress import counted, log

_NOUNS = {"new_readers": "new readers", "new_drafts": "drafts"}
_NO_LIST = Vector(np.zeros(0, np.int32), np.zeros(0))


class NewcomerModel(NamedTuple):
    ranker: Ranker | None = None  # without one, a list keeps the order of retrieval
    candidates: int = NewcomerConfig().candidates
    label: str | None = None  # NAME@N

    @classmethod
    def of(cls, store: Store, whom: Whom, model: Model) -> "NewcomerModel":
        if not model.boosters:
            log.info("Too little to train a ranker for %s on, so lists keep the order of retrieval.", _NOUNS[whom])
            return cls()
        return cls(load_boosters(store, model).predict, model.config["candidates"], f"{whom}@{model.version}")


Load = Callable[[StoreVersion, Whom], NewcomerModel]


def stored_model(store: StoreVersion, whom: Whom) -> NewcomerModel:
    """For those who never train: the model in use if its features still hold, however old it is."""
    model = store.manifest.models.get(whom)
    if model is None or model.kind != "newcomer" or not _is_compatible(store, whom):
        return NewcomerModel()
    return NewcomerModel.of(store, whom, model)


def trained_model(
    store: StoreVersion,
    whom: Whom,
    settings: Mapping[str, Any] | None = None,
    *,
    retrain: bool = False,
    threads: int | None = None,
) -> NewcomerModel:
    """The model in use, trained first when a recommender would be. The version `store` stays where it is."""
    settings, dataset = settings or {}, store.manifest.dataset
    if not dataset.rows.get("cites" if whom == "new_drafts" else "reads"):
        log.info("The data has no references to learn from, so lists rest on text and co-authors.")
        return NewcomerModel()
    plan = plan_newcomers(store, whom, settings)
    if whom in store.manifest.models and not retrain:
        reason = reason_to_train(store, whom, plan, has_settings=bool(settings))
        if reason is None and _is_compatible(store, whom):
            model = store.manifest.models[whom]
            log.info("%s", describe_age(store, whom, model))
            return NewcomerModel.of(store, whom, model)
        log.info("Training %s again, since %s.", whom, reason or "its features have changed")
    try:
        with writing_job(open_store(store.path), threads) as newest:
            return NewcomerModel.of(newest, whom, ensure_newcomers(newest, whom, settings))
    except StoreError as error:
        if retrain or settings:
            raise
        log.warning("No model for %s can be trained now. %s", _NOUNS[whom], error)
        return stored_model(store, whom)


def _is_compatible(store: StoreVersion, whom: Whom) -> bool:
    return store.manifest.models[whom].decision.get("features") == FEATURES


class Newcomers:
    """Calls may come from several threads."""

    def __init__(self, store: StoreVersion, graph: Graph, retriever: Retriever, load: Load) -> None:
        """`load` is `trained_model` or `stored_model`."""
        self._store, self._graph, self._retriever, self._load = store, graph, retriever, load
        self._models: dict[Whom, NewcomerModel] = {}
        self._overlay: Overlay | None = None
        self._loading = threading.Lock()
        # By the first request, an ingest and `gc` may have replaced these.
        store.files.hold(store.manifest.dataset.tables.values())
        for whom in store.manifest.models.keys() & get_args(Whom):
            store.files.hold(store.manifest.models[whom].stored_files)

    def ready(self, whom: Whom) -> tuple[NewcomerModel, Overlay]:
        """All that their lists need, loaded now unless it was before."""
        with self._loading:
            if self._overlay is None:
                self._overlay = Overlay(self._graph, load_word_index(self._store), self._retriever)
            if whom not in self._models:
                self._models[whom] = self._load(self._store, whom)
            return self._models[whom], self._overlay

    @cached_property
    def draft_reader(self) -> DraftReader:
        return DraftReader(self._store)

    def for_reader(self, profile: Profile, top: int, allowed: ndarray | None) -> Vector:
        model, overlay = self.ready("new_readers")
        return ranked(overlay, model, overlay.place(profile, allowed), top, allowed)

    def for_drafts(
        self, drafts: Drafts, copies: list[list[int]], top: int, kept: Filter
    ) -> tuple[list[Vector], list[str]]:
        """A list for each draft, and the reasons for all their papers. An unknown draft's is empty.

        `copies` are the store's papers that have each draft's title.
        """
        model, overlay = self.ready("new_drafts")
        profiles, why = draft_profiles(self._graph, drafts, copies), self._draft_reasons

        def answer(number: int) -> tuple[Vector, list[str]] | None:
            allowed = kept.allowed_for(number + 1)
            placed = overlay.place(profiles[number], allowed)
            if placed.is_lost:
                return None
            found = ranked(overlay, model, placed, top, allowed)
            return found, why.summaries(profiles[number], placed.nearest, found.indices)

        blocks = in_blocks(lambda numbers: list(map(answer, numbers)), np.arange(len(drafts)), "recommend", "drafts")
        answers = [one for block in blocks for one in block]
        lists = [_NO_LIST if one is None else one[0] for one in answers]
        is_lost = np.array([one is None for one in answers])
        is_empty = np.array([not len(papers) for papers, _ in lists])
        _name_unanswered(drafts, is_lost, "of which the data knows no word, author or reference")
        _name_unanswered(drafts, is_empty & ~is_lost, "for which no paper is left, given the filters and their years")
        return lists, [line for one in answers if one is not None for line in one[1]]

    @cached_property
    def _draft_reasons(self) -> DraftReasons:
        return DraftReasons(self._graph)


def ranked(overlay: Overlay, model: NewcomerModel, placed: Placed, top: int, allowed: ndarray | None) -> Vector:
    papers, scores = overlay.candidates(placed, max(top, model.candidates), allowed)
    if model.ranker is not None and len(papers):
        scores = model.ranker(overlay.describe(placed, papers))
    return best_first(Vector(papers, scores), top)


def _name_unanswered(drafts: Drafts, which: ndarray, cause: str) -> None:
    if names := drafts.ids.filter(which).to_pylist():
        log.warning("No list for %s %s: %s.", counted(len(names), "draft"), cause, ", ".join(map(repr, names)))


def draft_profiles(graph: Graph, drafts: Drafts, copies: list[list[int]]) -> list[Profile]:
    profiles = []
    for number, (text, year) in enumerate(zip(drafts.texts, drafts.papers["year"].to_pylist(), strict=True)):
        authors, references = row(drafts.authors, number), row(drafts.references, number)
        itself = [drafts.stored[number], *copies[number]]
        profiles.append(Profile.drafting(graph, text, authors, references, year, itself))
    return profiles
