"""Splits for top-N work, as pair sets of a store.

## Protocols of topn

- `year` hides the latest `--share` of the citing papers and timed reads, or all from `--year` on. A year with edges
  that are dated by year alone is hidden whole. Undated reads among dated ones are neither learned from nor looked for.
  This is the default if most reads are dated, at {_TIMES_NEEDED} different times or more.
- `random` hides `--share` of the reads, or of a bibliography's citing papers.
- `bfmr` hides BFMR2vec's test papers: as many as fit such that no training paper cites one, and no author loses over a
  fifth of their papers.
- `bfmr_loose` keeps that limit, and judges lists, only for authors of five papers or more. Under `bfmr`, one newcomer
  among its authors rules a paper out, so few qualify.

A hidden paper takes its authorship and its references out of every relation, and its text out of the TF-IDF vectors.
The catalogue is the papers that the visible data knows, since having no edges would give any other away. The truth is
the hidden reads of those papers that the author had not already read or written. Authors with a read on each side are
judged. Where the papers are people too, no list holds its own reader.

`--test FILE` is read as a file of reads is, and every author in it is judged on all of their reads. A paper that the
data lacks counts as missed, and an author that it lacks gets the most-read papers. Rows that are reads of the dataset
too are hidden from it. But where both have times, a read from before the test's first time stays, and is not looked
for. With `--validation`, the split is drawn from what is left, and the file is not judged.

The hidden reads stay in the store, as the pair set that the figure `pairs` names. An unchanged rerun reads its figures
from `runs`.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy import ndarray
from numpy.random import Generator
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import only_columns, only_rows, row_degrees
from citehop.featurestore import Store
from citehop.featurestore.timeaxis import TimeAxis
from citehop.jobs.datasets.drawn import free_names, keep_drawn
from citehop.jobs.datasets.selves import own_papers
from citehop.models import splits
from citehop.models.positives import reads_only_of, reads_outside
from citehop.schemas.graph import RELATIONS, Graph
from citehop.schemas.manifest import Snapshot

Protocol = Literal["random", "year", "bfmr", "bfmr_loose"]

_USES = (*RELATIONS, "years", "events")
# Time must be cut for a test, a validation and a training, and leave a past.
_TIMES_NEEDED = 4


@dataclass(frozen=True)
class Split:
    """A snapshot, and the reads that it does not show."""

    name: str  # of the pair set that holds them
    snapshot: Snapshot
    graph: Graph
    truth: csr_array  # authors × papers; none is read or written in the snapshot
    allowed: ndarray  # a mask of the papers that exist in the snapshot

    def authors(self, most: int | None = None, seed: int = 0) -> ndarray:
        """Those with a read on each side of the split, or a sample of `most` of them."""
        both = np.flatnonzero((row_degrees(self.truth) > 0) & (row_degrees(self.graph.reads) > 0))
        return np.sort(np.random.default_rng(seed).permutation(both)[:most]).astype(np.int32)


def default_protocol(store: Store) -> Protocol:
    """By time where the reads are dated, else at random."""
    return "year" if is_dated(store) else "random"


def is_dated(store: Store) -> bool:
    """Whether most reads have a time, and the times are enough to divide."""
    return store.time_axis != TimeAxis() and len(np.unique(cut_times(store, Snapshot()))) >= _TIMES_NEEDED


def cut_times(store: Store, snapshot: Snapshot) -> ndarray:
    """For each of a snapshot's events and citing papers, the bound of the latest snapshot that hides it."""
    return read_cuts(store, store.graph(snapshot, _USES))


def draw_split(
    store: Store, name: str, base: Snapshot, protocol: Protocol, share: float, rng: Generator, cut: float | None = None
) -> Split | None:
    """Hide about `share` of the snapshot `base`, or all from the time `cut` on. None if that leaves nothing to find."""
    [name] = free_names(store.manifest, [name])
    derived, whole = "reads" in store.manifest.dataset.derived, store.graph(base, _USES)
    if protocol == "year":
        cut = splits.time_cut(read_cuts(store, whole), share) if cut is None else cut
        if cut is None:
            return None
        snapshot = base.model_copy(update={"before": cut, "events_before": cut})
        graph = store.graph(snapshot, _USES)
        allowed = splits.catalogue(graph, derived=derived, timed=True)
        # An undated read is in neither the past nor the future.
        dated = whole if base.before is not None else store.graph(base.model_copy(update={"before": np.inf}), ())
        hidden = reads_outside(only_columns(dated.reads, allowed), graph.reads, graph.wrote)
    else:
        snapshot = base.model_copy(update={"without": (*base.without, name)})
        if protocol == "random":
            hidden = splits.random_reads(whole, share, rng, derived=derived)
        else:
            hidden = reads_only_of(whole, splits.bfmr_test_papers(whole, rng, loose=protocol == "bfmr_loose"))
    if not hidden.nnz:
        return None
    author, paper = hidden.tocoo().coords
    keep_drawn(store, name, author, paper, np.ones(hidden.nnz, np.int8), snapshot)
    if protocol != "year":
        graph = store.graph(snapshot, _USES)
        allowed = splits.catalogue(graph, derived=derived, timed=False)
    if protocol == "bfmr_loose":  # the others may have lost more than a fifth
        hidden = only_rows(hidden, splits.prolific(whole))
    truth = reads_outside(only_columns(hidden, allowed), graph.wrote)
    if (selves := own_papers(graph, store.ids)) is not None:  # no list holds its own reader
        truth = reads_outside(truth, csr_array((selves > 0, (np.arange(len(selves)), selves)), shape=truth.shape))
    split = Split(name, snapshot, graph, truth, allowed)
    return split if len(split.authors()) else None


def earlier_graphs(store: Store, base: Snapshot, uses: Collection[str], share: float) -> Iterator[Graph]:
    """The dated part of `base`, and then snapshots that each lack about `share` of the reads of the one before."""
    # An undated read is in neither the past nor the future.
    graph = store.graph(base if base.before is not None else Snapshot(before=np.inf), uses)
    yield graph
    while (cut := splits.time_cut(read_cuts(store, graph), share)) is not None:
        graph = store.graph(Snapshot(before=cut, events_before=cut), uses)
        yield graph


def read_cuts(store: Store, graph: Graph) -> ndarray:
    """For each of the graph's events and citing papers, the bound of the latest snapshot that hides it."""
    dataset = store.manifest.dataset
    axis = store.time_axis
    written = None
    if "reads" in dataset.derived:
        # A paper makes reads once both its authors and its references are visible.
        written = np.full(graph.n_papers, np.nan)
        for relation, column in (("wrote", "paper"), ("cites", "citing")):
            edges = store.files.read_table(dataset.tables[relation], [column, "time"])
            np.fmax.at(written, store.ids["paper"].encode(edges[column]), axis.of_edges(edges["time"].to_numpy()))
    return axis.as_cuts(splits.read_times(graph, written))
