"""Everything that the server can be asked of one version, computed by the code that the verbs use."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.featurestore.features import Selection
from citehop.featurestore.libraries import Library
from citehop.featurestore.queries import Queries
from citehop.jobs.datasets.searching import Searcher
from citehop.jobs.events.inputs import load_events
from citehop.jobs.features.computing import OnDemand, ViewRunner
from citehop.jobs.judging.explaining import Names, explanation, placed_time
from citehop.jobs.judging.judge import Case
from citehop.jobs.judging.kinds import default_model, judge_of
from citehop.jobs.lists.recommender import Recommender, Shared
from citehop.jobs.lists.training import DEFAULT_NAME
from citehop.jobs.pairs.prepared import Prepared
from citehop.jobs.server.frozen import FrozenStore
from citehop.jobs.server.newcomers import NEWCOMER_MODELS, NewcomerAnswers
from citehop.jobs.server.requests import MAX_AUTHORS, ListRequest, PairsRequest, WhyRequest
from citehop.jobs.training.trained import load_boosters, scoring_threads
from citehop.models.reasons import Reasons
from citehop.schemas.errors import CitehopError, ConfigError, DamagedFileError, LimitError, NotFoundError
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Model, Snapshot
from citehop.schemas.progress import log

Row = dict[str, Any]


@dataclass(frozen=True)
class _Pairs:
    keys: Block  # the distinct pairs
    key_of_row: ndarray
    rows: list[Row]  # in the order asked for: author, paper and known


class Answers:
    """A request takes one of these at its start and asks nothing else, so it cannot mix two versions."""

    def __init__(self, store: FrozenStore, version: str) -> None:
        self.store, self.version = store, version
        self.names, self._prepared = Names(store), Prepared(store)
        self.catalog = self._prepared.catalog
        self.unserved: dict[str, str] = {}  # model → why it cannot answer
        self._graph, self._runner = store.graph(), self._prepared.runner
        self._reasons = Reasons(self._graph)
        self._shared = Shared(self.names.directories, self._runner, self._reasons)
        # Only what succeeds is kept, so the names that requests make up cost no memory.
        self._recommender = cache(self._load_recommender)
        self._boosters = cache(lambda name: load_boosters(store, self._prepared.model(name)))
        self.searcher = Searcher(store, self.names.directories)
        self.newcomers = NewcomerAnswers(store, self.names.directories, self._any_recommender)

    def warm_up(self, sets: Sequence[str]) -> None:
        """Prepare the models in use and these sets, and run their kernels, so that no request has to wait for it."""
        self.searcher.search("warm up", 1)
        for known in self.store.ids.values():
            known.encode(known.ids[-1:])  # makes its index, which the workers then share
        reader = int(np.diff(self._graph.reads.indptr).argmax())
        key = Block(np.array([reader], np.int32), np.array([1], np.int32))
        for name in sets:
            self._prepared.set_features((name,))(key)
        # Recommenders come first, since newcomers are served by one of them if it can answer.
        for name, model in sorted(self.store.manifest.models.items(), key=lambda own: own[1].kind != "recommender"):
            try:
                self._warm_up_model(name, model, key)
            except DamagedFileError:
                raise
            except CitehopError as error:
                self.unserved[name] = str(error)
                log.warning("The model %s cannot answer. %s", name, error)
        # What newcomers need is a third of a large graph's memory, so it waits in a store that has no model for them.
        if self.store.manifest.models.keys() & NEWCOMER_MODELS:
            self._warm_up_newcomers()

    def _warm_up_newcomers(self) -> None:
        self._any_recommender().newcomers.draft_reader.spellings.index_all()
        with suppress(CitehopError):  # there are no papers to like
            self.recommend(ListRequest(like=[str(self.store.ids["paper"].ids[-1])]))

    def label(self, name: str) -> str:
        """A model as NAME@N."""
        manifest = self.store.manifest
        return f"{manifest.model_name(name)}@{manifest.model(name).version}"

    def recommend(self, request: ListRequest, library: Library | None = None) -> tuple[str | None, pa.Table]:
        """The model that ordered the lists, if one did, and the lists."""
        liked = [*request.like] if library is None else [*request.like, library]
        if not (request.author or liked):
            raise ConfigError("Say whom the list is for: give `author` or `like`, or both.")
        options: dict[str, Any] = {"top": request.top, "to": "arrow", **request.filters}
        if liked:
            if request.model != DEFAULT_NAME:
                raise ConfigError("Liked papers have a model of their own. Leave out `model`.")
            loaded = self._any_recommender()
            if request.author:
                lists = loaded.recommend(request.author, like=liked, allow_unknown=request.allow_unknown, **options)
            else:
                lists = loaded.like(liked, **options)
            return loaded.newcomers.ready("new_readers")[0].label, lists
        lists = self._recommender(self._own_name(request.model)).recommend(
            request.author, allow_unknown=request.allow_unknown, **options
        )
        return self.label(request.model), lists

    def features(self, sets: Sequence[str], request: PairsRequest) -> list[Row]:
        pairs = self._pairs(request)
        if request.time is None:
            compute = self._prepared.set_features(tuple(sets))
        else:
            compute = self._before(pairs.keys, self._prepared.select(sets))
        values = compute(pairs.keys).T[pairs.key_of_row].tolist()
        return [
            {**row, "features": dict(zip(compute.names, own, strict=True))}
            for row, own in zip(pairs.rows, values, strict=True)
        ]

    def score(self, name: str | None, request: PairsRequest) -> tuple[str, list[Row]]:
        name = self._own_name(name)
        model, pairs = self._prepared.scoring_model(name), self._pairs(request)
        keys = pairs.keys
        if model.kind == "ranker":
            keys, values = self._list_features(model, keys)
        elif keys.time is None:
            values = self._prepared.model_features(name)(keys)
        else:
            values = self._before(keys, model.columns)(keys)
        with scoring_threads(self.store, model):
            scores = self._prepared.scorer(name)(values, keys)[pairs.key_of_row].tolist()
        return self.label(name), [{**row, "score": score} for row, score in zip(pairs.rows, scores, strict=True)]

    def explain(self, request: WhyRequest) -> Row:
        name = self._own_name(request.model)
        model, times = self._prepared.model(name), self._times(request.time, 1)
        key = Block(self.names.find("author", request.author), self.names.find("paper", request.paper), times)
        if model.kind == "ranker" or times is not None:
            case = judge_of(self.store, [name]).case(model, key)
            reasons = Reasons(case.graph)
        elif model.kind == "recommender":
            case, reasons = Case(*self._recommender(name).standing(key)), self._reasons
        else:
            values = self._prepared.model_features(name)(key)
            case = Case(self._graph, values, {"score": float(self._prepared.scorer(name)(values, key)[0])})
            reasons = self._reasons
        boosters = None if case.features is None else self._boosters(name)
        return explanation(self.names, self.label(name), model, boosters, key, case, reasons, request.paths)

    def _warm_up_model(self, name: str, model: Model, key: Block) -> None:
        self._prepared.model(name)
        self.newcomers.warm_up(name)
        if model.kind == "recommender" and key.author[0]:
            self._recommender(name).recommend(self.store.ids["author"].decode(key.author).to_pylist(), to="arrow")
        # A ranker's features, and those of a model of timed pairs, depend on the request's time.
        if model.kind != "ranker" and model.boosters and model.columns and not model.decision.get("timed"):
            features = self._prepared.model_features(name)(key)
            self._prepared.scorer(name)(features, key)
            self._boosters(name).contributions(features)

    def _own_name(self, name: str | None) -> str:
        return self._prepared.own_name(name or default_model(self.store.manifest) or "default")

    def _load_recommender(self, name: str | None) -> Recommender:
        if name is None:
            return Recommender(self.store, shared=self._shared)
        manifest = self.store.manifest
        if manifest.model_name(name) not in manifest.models:
            others = [other for other, model in manifest.models.items() if model.kind == "recommender"]
            remedy = "The server never trains, so run `citehop recommend AUTHOR` once."
            raise NotFoundError("recommender", name, others, remedy)
        model = self._prepared.model(name)
        if model.kind != "recommender":
            raise ConfigError(f"Model {name!r} is a {model.kind}, and lists need a recommender.")
        return Recommender(self.store, model, shared=self._shared)

    def _any_recommender(self) -> Recommender:
        """Newcomers have models of their own, so a recommender that is loaded anyway will do."""
        usual = self.store.manifest.models.get(DEFAULT_NAME)
        is_loaded = usual is not None and usual.kind == "recommender" and DEFAULT_NAME not in self.unserved
        return self._recommender(DEFAULT_NAME if is_loaded else None)

    def _times(self, time: str | None, count: int) -> ndarray | None:
        return None if time is None else placed_time(self.store, time).repeat(count)

    def _before(self, keys: Block, selection: Selection) -> OnDemand:
        """Features on the graph as it was before the keys' time."""
        assert keys.time is not None
        return OnDemand(ViewRunner(self.store, Snapshot(before=float(keys.time[0]))), self.catalog, selection)

    def _list_features(self, model: Model, keys: Block) -> tuple[Block, ndarray]:
        """For a ranker, each author's papers are one list of candidates. By default, the time is now."""
        sizes = np.diff(keys.starts)
        if sizes.min() < 2:
            raise ConfigError("A ranker scores a candidate against the others. Give each author two papers or more.")
        event_log, features = load_events(self.store, self.catalog, model.columns)
        time = event_log.next_time() if keys.time is None else keys.time[0]
        lists = np.zeros((len(sizes), sizes.max()), np.int32)
        lists[np.arange(sizes.max()) < sizes[:, None]] = keys.paper
        list_times = np.full(len(sizes), time)
        offered = Queries(keys.authors, list_times, lists, list_times)
        timed = Block(keys.author, keys.paper, np.full(len(keys), time))
        return timed, features.prepare(time, lambda: [offered])(timed)

    def _pairs(self, request: PairsRequest) -> _Pairs:
        given = {"author": request.author, "paper": request.paper}
        sizes = len(request.author), len(request.paper)
        if sizes[0] != sizes[1] and 1 not in sizes:
            raise ConfigError(f"{sizes[0]:,} authors and {sizes[1]:,} papers do not make pairs. Give as many, or one.")
        indices, ids = {}, {}
        for side, names in given.items():
            found = self.names.directories[side].find_all(names, allow_unknown=request.allow_unknown)
            known_ids = self.store.ids[side].decode(found).to_pylist()
            repeats = max(sizes) // len(names)
            indices[side] = np.tile(found.astype(np.int64), repeats)
            ids[side] = [name if own is None else own for name, own in zip(names, known_ids, strict=True)] * repeats
        width = self._graph.n_papers
        distinct, key_of_row = np.unique(indices["author"] * width + indices["paper"], return_inverse=True)
        author, paper = np.array(np.divmod(distinct, width), np.int32)
        keys = Block(author, paper, self._times(request.time, len(distinct)))
        if len(keys.authors) > MAX_AUTHORS:
            raise LimitError(f"A request names {MAX_AUTHORS} authors at most, not {len(keys.authors):,}.")
        graph = self._graph if keys.time is None else self.store.graph(Snapshot(before=float(keys.time[0])), ())
        known = graph.has_read(author, paper)[key_of_row].tolist()
        rows = zip(ids["author"], ids["paper"], known, strict=True)
        return _Pairs(keys, key_of_row, [{"author": who, "paper": what, "known": read} for who, what, read in rows])
