"""What one version answers of people and papers that a request describes: libraries, drafts and audiences."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from citehop.featurestore.directory import Directory
from citehop.featurestore.drafts import Drafts
from citehop.featurestore.libraries import Library
from citehop.featurestore.readers.workbooks import SIGNATURES
from citehop.jobs.audiences.finder import AudienceFinder
from citehop.jobs.audiences.loading import stored_model
from citehop.jobs.audiences.requests import Lookup
from citehop.jobs.audiences.training import DEFAULT_NAME as AUDIENCE
from citehop.jobs.lists.recommender import Recommender
from citehop.jobs.server.frozen import FrozenStore
from citehop.jobs.server.newcomer_requests import AudienceRequest, Draft, DraftsRequest
from citehop.schemas.errors import CitehopError, ConfigError, InputError

MAX_LIBRARY_ENTRIES = 10_000
NEWCOMER_MODELS = ("new_readers", "new_drafts", AUDIENCE)


class NewcomerAnswers:
    """It uses the models that the store holds. Where there is none, a fixed rule gives the order."""

    def __init__(
        self, store: FrozenStore, directories: Mapping[str, Directory], recommender: Callable[[], Recommender]
    ) -> None:
        self._store, self._directories, self._recommender = store, directories, recommender

    def warm_up(self, name: str) -> None:
        """Prepare the model of this name, if it is one of theirs, and run its kernels."""
        paper = str(self._store.ids["paper"].ids[-1])
        title = self._directories["paper"].details["title"][-1].as_py() or "Untitled"
        drafts = [Draft(id="draft", title=title[:1000], references=[paper[:1000]])]
        if name == "new_drafts":
            self.references(DraftsRequest(drafts=drafts))
        elif name == AUDIENCE and self._store.manifest.models[name].kind == "finder":
            self.audience(AudienceRequest(conflicts=True), drafts)

    def library(self, content: bytes) -> Library:
        """The papers of a library that was sent. The readers take files, so it gets a temporary one of our naming."""
        if content.startswith(SIGNATURES):  # packed, so its size says nothing of the work
            raise InputError("The library is a workbook or an archive. Save it as CSV, BibTeX or RIS.")
        with tempfile.TemporaryDirectory(prefix="citehop-") as folder:
            file = Path(folder, "library")
            file.write_bytes(content)
            try:
                return self._recommender().libraries.read(file, MAX_LIBRARY_ENTRIES)
            except CitehopError as error:
                cause = str(error).replace(str(file), "the library")
                raise InputError(cause[0].upper() + cause[1:]) from None

    def references(self, request: DraftsRequest) -> dict[str, Any]:
        recommender, drafts = self._recommender(), self._read(request.drafts)
        lists = recommender.drafts(drafts, request.top, to="arrow", **request.filters)
        model, _ = recommender.newcomers.ready("new_drafts")
        return _answer(model.label, lists, drafts.ids, drafts)

    def audience(self, request: AudienceRequest, described: Sequence[Draft] = ()) -> dict[str, Any]:
        if bool(request.paper) == bool(described):
            raise ConfigError("Say what the audience is for, in one way: give `paper`, or with POST `drafts`.")
        finder, drafts = self._finder, self._read(described) if described else None
        asked = finder.lookup.request(request.paper, drafts, **request.options)
        lists, wanted = finder.answer(asked), asked.wanted
        label = f"{AUDIENCE}@{finder.model.version}" if finder.model and finder.odds else None
        ids = wanted.ids if isinstance(wanted, Drafts) else self._store.ids["paper"].decode(wanted)
        return _answer(label, lists, ids, drafts) | {"unknown_pool": asked.unknown_pool}

    def _read(self, drafts: Sequence[Draft]) -> Drafts:
        return self._recommender().newcomers.draft_reader.of_works(draft.as_work() for draft in drafts)

    @cached_property
    def _finder(self) -> AudienceFinder:
        store = self._store
        model = stored_model(store, AUDIENCE) if AUDIENCE in store.manifest.models else None
        lookup = Lookup(store, self._directories, self._recommender().newcomers.draft_reader)
        return AudienceFinder(store, model, lookup)


def _answer(model: str | None, lists: pa.Table, asked: pa.Array, drafts: Drafts | None) -> dict[str, Any]:
    """The first column of `lists` says whose each row is."""
    answered = set(lists.column(0).to_pylist())
    return {
        "model": model,
        "rows": lists.to_pylist(),
        "unanswered": [own for own in asked.to_pylist() if own not in answered],
        "unknown_authors": [] if drafts is None else drafts.unknown_authors,
        "unknown_references": [] if drafts is None else drafts.unknown_references,
    }
