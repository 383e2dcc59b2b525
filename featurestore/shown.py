"""The attributes that a snapshot shows: those of the nodes that it knows by other means.

Else a node that exists only through a hidden or later edge would differ from a made-up id.

## Attributes in a snapshot

A snapshot shows the attributes only of the authors and papers that it knows: none of a later paper, or of one that is
known only through hidden reads. That holds for a title or year from `--papers` too, and for the content made of it.

But a snapshot cannot turn back a value. "Times cited" counts the very citations that a model is to predict, so a model
that uses it looks better than it will be. Use only what was known when the paper appeared. No built-in view uses an
attribute, other than through the relation of venues.

A view becomes stale when an attribute that it uses changes, and no other. An attribute that the data lacks is refused
by name, since it is most likely misspelt.
"""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from citehop.engine.sparse.csr import linked
from citehop.featurestore.edges import load_years
from citehop.featurestore.files import Files
from citehop.featurestore.timeaxis import load_axis
from citehop.schemas.errors import NotFoundError
from citehop.schemas.graph import SIDES, Attribute, Graph
from citehop.schemas.manifest import Dataset, Snapshot


def shown_nodes(
    files: Files, dataset: Dataset, snapshot: Snapshot, graph: Graph, described: Callable[[], ndarray]
) -> dict[str, ndarray]:
    """For authors and for papers, a mask of those that the snapshot's `graph` knows."""
    if not snapshot.hides_edges:
        return {"author": np.ones(graph.n_authors, bool), "paper": np.ones(graph.n_papers, bool)}
    authors, papers = linked(graph)
    stored = papers[: dataset.rows["papers"] + 1]  # a graph may have newcomers after these
    if snapshot.before is None:
        stored |= described()[: len(stored)]
    elif (this_year := load_axis(files, dataset).year_at(snapshot.before)) is not None:
        years = load_years(files, dataset)
        # One of this year, or of none, exists if it has an edge by now.
        stored[:] = (years < this_year) | (stored & ~(years > this_year))
    stored &= ~not_yet_arrived(files, dataset, snapshot, graph)
    return {"author": authors, "paper": papers}


def not_yet_arrived(files: Files, dataset: Dataset, snapshot: Snapshot, graph: Graph) -> ndarray:
    """A mask of the papers that a table of attributes describes, but that have no edge in the snapshot.

    Such a table adds no papers. So a title on a paper with no edges would tell that a hidden or later edge leads to it.
    """
    if "unrecorded" not in dataset.tables or not snapshot.hides_edges:
        return np.zeros(dataset.rows["papers"] + 1, bool)
    every, unrecorded = (
        files.read_table(dataset.tables[name], ["paper"])["paper"] for name in ("papers", "unrecorded")
    )
    is_unrecorded = np.r_[False, pc.is_in(every, unrecorded.combine_chunks()).to_numpy()]
    authors, papers = (mask[: len(is_unrecorded)] for mask in linked(graph))
    has_edge = (papers | authors) if dataset.shared_ids else papers
    return is_unrecorded & ~has_edge


def load_attributes(
    files: Files, dataset: Dataset, snapshot: Snapshot, graph: Graph, names: Collection[str]
) -> dict[str, Attribute]:
    """These attributes, such as `paper.venue`, by the indices of the snapshot's `graph`."""
    if not names:
        return {}
    require_attributes(dataset, names)
    shown = shown_nodes(files, dataset, snapshot, graph, partial(np.asarray, graph.described))
    attributes: dict[str, Attribute] = {}
    for side in SIDES:
        columns = [name.partition(".")[2] for name in names if name.startswith(f"{side}.")]
        if columns:
            table = files.read_table(dataset.tables[f"{side}s"], columns)
            rows = np.arange(len(shown[side])) - 1
            taken = pa.array(rows, mask=~shown[side] | (rows < 0) | (rows >= len(table)))
            attributes |= {f"{side}.{name}": Attribute(table[name].take(taken).combine_chunks()) for name in columns}
    return attributes


def require_attributes(dataset: Dataset, names: Collection[str], remedy: str = "Ingest it:") -> None:
    known = dataset.attribute_hashes()
    if unknown := [name for name in names if name not in known]:
        raise NotFoundError("attribute", unknown[0], known, f"{remedy} --papers and --authors add attributes.")
