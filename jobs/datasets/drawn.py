"""Pair sets that citehop draws from the graph: holdouts to train on, and splits for lists."""

from collections.abc import Sequence

import pyarrow as pa
from numpy import ndarray

from citehop.featurestore import Store
from citehop.featurestore.pairsets import write_pair_set
from citehop.schemas.manifest import Manifest, Snapshot


def free_names(manifest: Manifest, names: Sequence[str]) -> list[str]:
    """The names, all with a prefix if one of them belongs to a user's own pair set."""
    users_own = {name.lower() for name, pair_set in manifest.pairs.items() if not pair_set.drawn}
    while any(name.lower() in users_own for name in names):
        names = [f"drawn_{name}" for name in names]
    return list(names)


def keep_drawn(
    store: Store, name: str, author: ndarray, paper: ndarray, label: ndarray, snapshot: Snapshot, origin: str = ""
) -> None:
    """Store labelled pairs of indices as a pair set that citehop may draw again."""
    ids = store.ids
    table = pa.table({"author": ids["author"].decode(author), "paper": ids["paper"].decode(paper), "label": label})
    with store.editing() as draft:
        pair_set = write_pair_set(store.files, draft.dataset, name, [table], ids, snapshot)
        draft.pairs[name] = pair_set.model_copy(update={"origin": origin, "drawn": True})
