"""Searching one version of a store: authors by name, and papers by title and then by all their text.

## Search

| `match` | meaning | example |
|---|---|---|
| `exact` | The id, the DOI, or the whole name or title | `Ma, Kwan Liu` for Kwan-Liu Ma |
| `words` | Every word is in the name or title, in any order, or begins one of its words | `Ma KL` |
| `near` | A word is misspelt or missing. Shown only if nothing better is found | `paralel cordinates` |
| `text` | The title and abstract share words with the text. These come last, in the order of BM25 | |

A text may have up to {MAX_CHARACTERS} characters, and finding nothing is no error. Letter case, accents, punctuation
and HTML entities do not matter. In a name, an initial and a word stand for each other. Words are not stemmed. In
scripts without spaces, such as Chinese and Thai, each character and each two neighbours count as a word.

### The indexes

The words of titles and abstracts are counted once for each dataset, without English stop words, and the store keeps
them as `word index`. Drafts and audiences use it too. From 50,000 names or titles on, their indexes are kept as well.

A search's cost hardly grows with the catalogue. It looks at 10,000 names or titles at most, those of its rarest words.
In the word index, a word leads to the 5,000 papers of which it is the largest part, and the best of those get their
exact scores. So a search can miss a paper that shares nothing but very common words with the text.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from citehop.engine.sparse.csr import entries
from citehop.featurestore.directory import Directory
from citehop.featurestore.labels import plain
from citehop.featurestore.readers.works import bare_doi
from citehop.featurestore.store import StoreVersion
from citehop.jobs.datasets.words import load_word_index
from citehop.schemas.errors import ConfigError, LimitError
from citehop.schemas.graph import SIDES
from citehop.schemas.words import words_of

MAX_MATCHES = 1000
MAX_CHARACTERS = 10_000

Found = dict[int, str]
"""Indices, best first, and how each matches."""


def check_search(text: str, top: int, kind: str | None) -> None:
    if not text.strip():
        raise ConfigError("Say what to search for: a name, some words, a DOI or an id.")
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"A search takes {MAX_CHARACTERS:,} characters at most, not {len(text):,}.")
    if not 1 <= top <= MAX_MATCHES:
        raise ConfigError(f"--top must be from 1 to {MAX_MATCHES:,}, not {top}.")
    if kind not in (None, *SIDES):
        raise ConfigError(f"--kind must be author or paper, not {kind!r}.")


class Searcher:
    """It reads nothing more once it is made. Calls may come from several threads."""

    def __init__(self, store: StoreVersion, directories: Mapping[str, Directory] | None = None) -> None:
        self._ids = store.ids
        self._directories = directories or {side: Directory.of(store, side) for side in SIDES}
        for directory in self._directories.values():
            directory.index_labels()
        self._texts = load_word_index(store).bm25().prepared()

    def search(self, text: str, top: int, kind: str | None = None) -> pa.Table:
        """The `top` authors and the `top` papers: kind, rank, id, name, year, doi and match."""
        check_search(text, top, kind)
        text = text.strip()
        authors, papers = (self._by_label(side, text, top) if kind in (None, side) else {} for side in SIDES)
        is_name, is_title = (bool(set(found.values()) - {"near"}) for found in (authors, papers))
        # Each kind has near misses for most texts. They are noise beside a real match of the other kind.
        if is_name and not is_title:
            papers = {}
        if kind != "author" and len(papers) < top and not self._is_key(text, papers):
            more = self._by_text(text, top, needs_all_words=is_name)
            papers |= {paper: "text" for paper in more if paper not in papers}
        if is_title and not is_name:
            authors = {}
        return pa.concat_tables([self._table("author", authors, top), self._table("paper", papers, top)])

    def _by_label(self, side: str, text: str, top: int) -> Found:
        return dict(self._directories[side].matches(text, top))

    def _is_key(self, text: str, papers: Found) -> bool:
        """Whether the text is an id or a DOI, whose parts are no words to look for."""
        exact = [paper for paper, how in papers.items() if how == "exact"]
        if not exact:
            return bool(bare_doi(text))
        title = self._directories["paper"].details["title"][exact[0]].as_py()
        return plain(title or "") != plain(text)

    def _by_text(self, text: str, top: int, *, needs_all_words: bool) -> list[int]:
        """By BM25 of title and abstract."""
        index = self._texts.index
        query = index.count([text])
        papers = self._texts.nearest(query, top).indices
        if needs_all_words:
            position, words = entries(index.counts, papers)
            shared = np.bincount(position[np.isin(words, query.indices)], minlength=len(papers))
            papers = papers[shared == len(set(words_of(text)))]
        return papers.tolist()

    def _table(self, side: str, found: Found, top: int) -> pa.Table:
        indices = np.array(list(found)[:top], np.int32)
        details = self._directories[side].details.take(indices)
        is_paper = side == "paper"
        return pa.table(
            {
                "kind": pa.array([side] * len(indices), pa.string()),
                "rank": np.arange(1, len(indices) + 1, dtype=np.int32),
                "id": self._ids[side].decode(indices).cast(pa.string()),
                "name": details.column(0),
                "year": details["year"].cast(pa.int32()) if is_paper else pa.nulls(len(indices), pa.int32()),
                "doi": details["doi"] if is_paper else pa.nulls(len(indices), pa.string()),
                "match": pa.array(list(found.values())[:top], pa.string()),
            }
        )
