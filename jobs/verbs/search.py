from typing import Literal

from citehop.jobs.datasets.searching import Searcher, check_search
from citehop.jobs.runtime.opening import StoreLike, open_store
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.frames import Table, TableKind, check_kind, convert
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Manifest

_last_loaded: dict[tuple[object, ...], Searcher] = {}


@public()
def search(
    text: str | int,
    *,
    top: int = 10,
    kind: Literal["author", "paper"] | None = None,
    to: TableKind = "arrow",
    store: StoreLike = DEFAULT_STORE,
) -> Table:
    """Find authors by name, in any order and with initials, and papers by their words. Ids and DOIs work too.

    The `top` of each `kind` have the columns kind, rank, id, name (or title), year, doi and match. A match is `exact`,
    has all the `words`, is `near`, or is in a paper's `text`. The last dataset searched stays loaded for the next call.

    Args:
        text: A name, some words, a DOI or an id.

    >>> citehop.search("42", kind="paper", to="pandas")[["kind", "id", "match"]]
        kind  id  match
    0  paper  42  exact
    """
    check_kind(to)
    check_search(str(text), top, kind)
    opened = open_store(store)

    def load(manifest: Manifest) -> Searcher:
        # Files are named after their bytes.
        key = (opened.path, *map(manifest.dataset.tables.get, ("authors", "papers")))
        searcher = _last_loaded.get(key)
        if searcher is None:
            _last_loaded.clear()
            searcher = _last_loaded[key] = Searcher(opened)
        return searcher

    return convert(opened.read(load).search(str(text), top, kind), to)
