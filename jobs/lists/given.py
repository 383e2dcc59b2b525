"""A user's own test reads, as the split on which lists are judged."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import binary
from citehop.featurestore import Store
from citehop.featurestore.finder import Finder
from citehop.featurestore.readers.batches import as_the_reads
from citehop.featurestore.readers.edges import PAIR_ENDS, read_edges
from citehop.featurestore.timeaxis import TimeAxis, are_dates
from citehop.featurestore.vocabulary import Vocabulary
from citehop.jobs.datasets.drawn import free_names
from citehop.jobs.datasets.given_pairs import read_pair_set
from citehop.jobs.datasets.splits import Split
from citehop.models.splits import catalogue
from citehop.schemas.errors import InputError
from citehop.schemas.frames import TableSource, as_source
from citehop.schemas.graph import RELATIONS, UNKNOWN
from citehop.schemas.manifest import Snapshot
from citehop.schemas.progress import as_details, log
from citehop.schemas.tables import Layout


class Exam(NamedTuple):
    """Whose lists are judged, and by what. Row i of `truth` belongs to `authors[i]`."""

    split: Split
    authors: ndarray
    truth: csr_array

    @classmethod
    def of(cls, split: Split, most: int | None, seed: int) -> "Exam":
        authors = split.authors(most, seed)
        return cls(split, authors, split.truth[authors])


def given_exam(store: Store, test: TableSource, layout: Layout, most: int | None, seed: int) -> Exam:
    """Every author of `test` is judged, on all of their true rows, as the published protocols have it.

    So a paper that the data lacks counts as missed, and an author that it lacks gets the most-read papers.
    """
    [name] = free_names(store.manifest, ["topn_given_test"])
    snapshot = Snapshot(without=(name,))
    true_reads = _true_reads(store, test, layout)
    with store.editing() as draft, as_details():  # the user's file has had its account already
        pair_set = read_pair_set(store, draft, store.ids, name, true_reads, Layout())
        draft.pairs[name] = pair_set.model_copy(update={"snapshot": snapshot, "drawn": True})
    rows = pa.concat_tables(map(store.files.read_table, pair_set.parts))

    author, paper = (_with_strangers(store.ids[side], rows[side]) for side in ("author", "paper"))
    graph = store.graph(snapshot, (*RELATIONS, "years"))
    is_known = (author < graph.n_authors) & (paper < graph.n_papers)
    if not is_known.any():
        raise InputError("No row of --test names both an author and a paper of the dataset. Check its columns.")
    if repeated := int(store.graph(uses=()).has_read(author[is_known], paper[is_known]).sum()):
        log.info("%s test rows are reads of the dataset too, and are hidden from it.", f"{repeated:,}")
    shape = max(author.max() + 1, graph.n_authors), max(paper.max() + 1, graph.n_papers)
    truth = binary(csr_array((np.ones(len(rows), np.float32), (author, paper)), shape=shape))
    allowed = catalogue(graph, derived="reads" in store.manifest.dataset.derived, timed=False)
    split = Split(name, snapshot, graph, truth[: graph.n_authors, : graph.n_papers], allowed)
    judged = np.sort(np.random.default_rng(seed).permutation(np.unique(author))[:most])
    return Exam(split, np.where(judged < graph.n_authors, judged, UNKNOWN).astype(np.int32), truth[judged])


def _true_reads(store: Store, test: TableSource, layout: Layout) -> pa.Table:
    """The authors and papers to find. The test is read by the rules of `--reads`, as its other half was."""
    source = as_source(test)
    layout = as_the_reads(source, layout, store.manifest.dataset.sources)
    batches = list(read_edges(source, PAIR_ENDS, ["time"], layout, only_edges=True))
    rows = pa.concat_tables(batches) if batches else pa.table({})
    if "time" in rows.column_names and store.time_axis != TimeAxis():
        times = rows["time"].to_numpy()
        store.time_axis.check_keys(times, "The test", are_dates=are_dates(batches[0]))
        rows = _without_rereads(store, rows, Snapshot(before=times.min()))
    if not len(rows):
        raise InputError("--test holds no new read, so there is nothing to find.")
    return rows.select(PAIR_ENDS)


def _without_rereads(store: Store, rows: pa.Table, past: Snapshot) -> pa.Table:
    """Hiding a read of the `past` would let lists hold just those old reads that the test repeats."""
    author, paper = (
        Finder(store, store.manifest.dataset, side, store.ids[side]).encode(rows[side]) for side in PAIR_ENDS
    )
    is_reread = store.graph(past, uses=()).has_read(author, paper)
    if is_reread.any():
        log.info("%s test rows repeat a read from before the test, and are not looked for.", f"{is_reread.sum():,}")
    return rows.filter(~is_reread)


def _with_strangers(known: Vocabulary, ids: pa.ChunkedArray) -> ndarray:
    """Their indices, where each id that is not `known` gets one of its own past the last."""
    indices = known.encode(ids).astype(np.int64)
    is_stranger = indices == UNKNOWN
    strangers = ids.filter(is_stranger)
    indices[is_stranger] = len(known) + pc.index_in(strangers, pc.unique(strangers)).to_numpy()
    return indices
