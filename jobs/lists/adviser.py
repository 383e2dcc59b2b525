"""The lists of the graph's authors and their reasons, by index. It holds no store, so a Ray task can take it along."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from citehop.engine.sparse.retrieval import Vector
from citehop.featurestore.filters import Filter
from citehop.jobs.lists.lister import Lister, Ranker
from citehop.models.profiles import Profile
from citehop.models.reasons import Reasons
from citehop.models.retrieval import searching_once
from citehop.models.text_lists import TextLists
from citehop.schemas.progress import counted


@dataclass(frozen=True)
class Adviser:
    """Calls may come from several threads."""

    lister: Lister
    ranker: Ranker | None
    by_text: TextLists | None  # for data without references
    reasons: Reasons

    def advise(self, authors: ndarray, top: int, kept: Filter) -> tuple[ndarray, list[Vector], list[str]]:
        """The authors, their lists, and a reason for each paper in turn."""
        lists = self.lists(authors, top, kept)
        profiles = [Profile.of(self.lister.graph, author) for author in authors]
        return authors, lists, self.why(profiles, [own.indices for own in lists])

    def lists(self, authors: ndarray, top: int, kept: Filter) -> list[Vector]:
        lister = self.lister
        if self.by_text is not None:
            lists = []
            for author in authors:
                profile, allowed = Profile.of(lister.graph, author), kept.allowed_for(author)
                scores = self.by_text.scores(profile, top, allowed)
                lists.append(lister.retriever.best_of(scores, profile, top, allowed))
            return lists
        with searching_once():
            if kept.excluded is None:
                found = lister.retrieve(authors, kept.allowed, top)
            else:
                found = [lister.retrieve(one, kept.allowed_for(one[0]), top)[0] for one in authors[:, None]]
            return lister.order(authors, found, top, self.ranker)

    def why(self, profiles: Sequence[Profile], lists: Sequence[ndarray]) -> list[str]:
        """A line for each paper of each person's list."""
        lines, first = self.reasons.summaries_of(profiles, lists), 0
        for profile, papers in zip(profiles, lists, strict=True):
            if pathless := [place for place in range(len(papers)) if not lines[first + place]]:
                for place, line in zip(pathless, self._why_pathless(profile, papers[pathless]), strict=True):
                    lines[first + place] = line
            first += len(papers)
        return lines

    def _why_pathless(self, profile: Profile, papers: ndarray) -> list[str]:
        retriever = self.lister.retriever
        are_alike = (self.by_text or retriever).are_alike(profile, papers)
        return [
            "close in content to your papers" if is_alike else _why_unlinked(profile, readers)
            for is_alike, readers in zip(are_alike, retriever.readers[papers].astype(np.int64).tolist(), strict=True)
        ]


def _why_unlinked(profile: Profile, readers: int) -> str:
    if not readers:  # no paper has any in data without references
        return "no history" if profile.is_empty else "no close link to your papers"
    cause = "no history, so chosen by popularity:" if profile.is_empty else "no close link to your papers;"
    return f"{cause} {counted(readers, 'reader')}"
