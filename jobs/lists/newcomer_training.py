"""Training the two models that rank papers for newcomers: one for new readers, and one for drafts.

Nothing but the model is stored. Its lists come from graphs that are made in memory, and lack what is to be found.

## New readers and drafts

`--like` and `--drafts` each have a model, `new_readers` and `new_drafts`, which is trained when it is first needed. A
request is laid over the graph for itself alone, and changes nobody else's list.

1. What the request tells becomes nine *seeds*, each a weighted set of papers: the given papers, those nearest in words,
   the known authors' own, their co-authors', and so on. A reader's words are those of the liked papers.
2. Each seed follows eight *paths*, such as what it cites, what is cited beside it and what its authors have read. A
   fixed blend of these, and of a known author's retrieval from the given papers, picks the candidates.
3. Trees order them by the paths, words, content, age and recent citations, and by what the views `circles` and `ease`
   say of an author with those reads.

A draft's text needs no encoder: its content is the mean of the papers nearest in words. Its `reason` gives the first
two that hold of: close in text (among the 40 nearest papers), cited by those papers, written by its authors, cited
beside its references, cited by its authors, and a few more distant links.

### Models for newcomers

- `new_readers` learns from whole histories, from 1 to 20 papers, and from an author's history with fresh clicks. With
  times, the truth is what was read next. Without them, a tenth of the readers, or of a bibliography's papers, leaves
  the graph at a time. A reader's own row never votes.
- `new_drafts` learns from past papers, each as a draft to the graph of up to two years before. A quarter lose their
  authors, a fifth their abstract, and 60% all their references. The others keep a random number of those. Without
  years, a tenth of the papers is hidden at a time.
- Trees on few drafts are noisy. So from {_LISTS_TO_DRAW_AGAIN} lists up to half of `lists`, two rankers are trained on
  different draws, and averaged.
- Both have versions, and go on serving new data as a recommender does.
- `--retrain` and the settings apply to that model. `--model` is refused, and `--features` plays no part.
- With fewer than {_LISTS_NEEDED} lists to train on, or with no model in a read-only store, a list keeps the order of
  retrieval.
- They score no pairs, so `explain`, `compare` and `score` do not take them.

A draft's list draws on the whole graph. To judge it on published papers, ingest only the earlier ones.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy import ndarray
from pydantic import Field
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import binary, only_columns, row, row_degrees, sorted_binary
from citehop.featurestore.store import StoreVersion
from citehop.jobs.datasets.selves import own_papers
from citehop.jobs.datasets.splits import default_protocol, earlier_graphs
from citehop.jobs.datasets.words import load_word_index
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.words import content_of_seen_text
from citehop.jobs.lists.ageing import sample_reads
from citehop.jobs.lists.lister import LIST_INPUTS, ListConfig, in_blocks
from citehop.jobs.lists.training import fit_lists
from citehop.jobs.training.lifecycle import Learned, Plan, check_model_name, ensure_model
from citehop.jobs.training.settings import with_kept_settings
from citehop.models import rehearsals, splits
from citehop.models.overlay import COLUMNS, Overlay
from citehop.models.ranker import MAX_GROUP, CandidateLists
from citehop.models.rehearsals import Request
from citehop.models.retrieval import Retriever
from citehop.schemas.config import fingerprint
from citehop.schemas.graph import Graph
from citehop.schemas.manifest import Model, Snapshot
from citehop.schemas.progress import conclude

Whom = Literal["new_readers", "new_drafts"]
"""Whom a model serves, which is also its name."""

FEATURES = fingerprint("1", COLUMNS)
"""What a model is compatible with. Raise the number whenever the overlay would give other values."""

_MOST_GRAPHS = 16
_TIME_SHARE = 0.08  # of the reads, by which one graph ends earlier than the one before
_LISTS_NEEDED = 200  # with fewer, a ranker learns noise
_LISTS_TO_DRAW_AGAIN = 1000
_MOST_TRUE = 12  # rows of one list, so that those who read much do not drown the others
_NO_LISTS = CandidateLists(np.zeros((0, len(COLUMNS)), np.float32), np.zeros(0, bool), np.zeros(0, int))


class NewcomerConfig(ListConfig):
    """The settings of a recommender, where their defaults differ."""

    features: Literal[""] = ""  # a newcomer has no index, so no view can describe it
    candidates: int = Field(default=300, ge=10, le=MAX_GROUP)
    lists: int = Field(default=8000, ge=1)
    negative_share: float = Field(default=0.1, gt=0, le=1)
    trees: int = Field(default=350, ge=1, le=100_000)
    learning_rate: float = Field(default=0.06, gt=0, le=1)
    leaves: int = Field(default=24, ge=2, le=131_072)
    feature_share: float = Field(default=0.1, gt=0, le=1)
    l2: float = Field(default=50.0, ge=0)
    min_leaf_rows: int = Field(default=100, ge=1)


class Rehearsal(NamedTuple):
    """Requests to a graph that lacks their answers."""

    graph: Graph
    exists: ndarray  # a mask of its papers
    requests: list[Request]


def plan_newcomers(store: StoreVersion, whom: Whom, settings: Mapping[str, Any]) -> Plan[NewcomerConfig]:
    """The model for `whom`, with these settings over those that it was last given. It reads no view."""
    check_model_name(store.manifest, whom, "newcomer")
    given = with_kept_settings(store.manifest.models.get(whom), NewcomerConfig, settings, "recommend")
    rows = ((FEATURES, whom), store.manifest.graph_inputs())
    return Plan("newcomer", Catalog(store), "", {}, NewcomerConfig(**given), rows, given)


def ensure_newcomers(store: StoreVersion, whom: Whom, settings: Mapping[str, Any]) -> Model:
    """The model for `whom` on today's data, trained now unless the store holds it."""
    plan = plan_newcomers(store, whom, settings)
    return ensure_model(store, whom, plan, lambda: learn(store, whom, plan.config, Snapshot()))


def learn(store: StoreVersion, whom: Whom, config: NewcomerConfig, base: Snapshot) -> Learned:
    """A ranker, learnt from the snapshot `base` alone. By time if that gives enough lists, else at random."""
    rehearse = draft_rehearsals if whom == "new_drafts" else reader_rehearsals
    needed = min(_LISTS_NEEDED, config.lists / 2)
    pinned = {"features": FEATURES}
    for by_time in (True, False):
        training = gather(store, rehearse(store, base, config, by_time), config)
        lists = len(training.sizes)
        metrics = {"protocol": "year" if by_time else "random", "lists": lists}
        if lists >= needed:
            break
    else:
        conclude(f"no trees, since {lists:,} lists are too few")
        return Learned([], metrics, decision=pinned)

    # Trees on few papers are noisy. Random thresholds steady them, and so does a second draw of what drafts lack.
    are_few = whom == "new_drafts" and lists <= config.lists / 2
    config = config.model_copy(update={"lightgbm": {"extra_trees": are_few, **config.lightgbm}})
    boosters = [fit_lists(training, COLUMNS, config)]
    if are_few and lists >= _LISTS_TO_DRAW_AGAIN:
        again = config.over_seeds(2)[1]
        boosters.append(fit_lists(gather(store, rehearse(store, base, again, by_time), again), COLUMNS, again))
    parts = {"reads": sample_reads(store)} if "reads" in store.manifest.dataset.tables else {}
    return Learned(boosters, metrics, parts=parts, decision=pinned)


def gather(store: StoreVersion, rehearsed: Iterator[Rehearsal], config: NewcomerConfig) -> CandidateLists:
    """The lists of the requests, from the latest graph backwards until there are enough."""
    words, pieces, asked = load_word_index(store), [_NO_LISTS], 0
    for number, (past, exists, requests) in enumerate(islice(rehearsed, _MOST_GRAPHS), 1):
        graph = replace(past, content=content_of_seen_text(store, past))
        overlay = Overlay(graph, words, Retriever(graph, own_papers(graph, store.ids)), exists)
        chosen = np.arange(min(len(requests), config.lists - asked))
        work = partial(_examples, overlay, exists, requests, config)
        pieces += [piece for block in in_blocks(work, chosen, f"past {number}", "lists") for piece in block]
        asked += len(chosen)
        if asked >= config.lists:
            break
    return CandidateLists.joined(pieces)


def _examples(
    overlay: Overlay, exists: ndarray, requests: Sequence[Request], config: NewcomerConfig, numbers: ndarray
) -> list[CandidateLists]:
    """The lists as retrieval makes them. One that misses all of the truth is dropped, never repaired."""
    lists = []
    for number in numbers:
        profile, wanted, ignored = requests[number]
        placed = overlay.place(profile, exists)
        papers = overlay.candidates(placed, config.candidates, exists).indices
        papers = papers[~np.isin(papers, ignored)]
        is_true = np.isin(papers, wanted)
        if placed.is_lost or not is_true.any():
            continue
        chances = np.where(is_true, _MOST_TRUE / is_true.sum(), config.negative_share)
        kept = np.random.default_rng([config.seed, number]).random(len(papers)) < chances
        lists.append(CandidateLists(overlay.describe(placed, papers[kept]).T, is_true[kept], np.array([kept.sum()])))
    return lists


def draft_rehearsals(store: StoreVersion, base: Snapshot, config: NewcomerConfig, by_time: bool) -> Iterator[Rehearsal]:
    """Past papers as drafts, in random order."""
    graph, rng = store.graph(base, LIST_INPUTS), np.random.default_rng(config.seed)
    if by_time and not rehearsals.has_years(graph):
        return
    texts = store.files.read_table(store.manifest.dataset.tables["papers"], ["title", "abstract"])
    writers = graph.wrote.T.tocsr()
    has_dated_reads = "events" in store.manifest.dataset.inputs and not store.time_axis.has_clash
    for past, exists, later, year in rehearsals.past_drafts(graph, rng, by_year=by_time):
        if year is not None and has_dated_reads:
            # People click on what they are about to cite, and hiding their papers does not hide those clicks.
            earlier_reads = store.graph(Snapshot(before=year), ()).reads
            past = replace(past, reads=binary(past.reads.multiply(earlier_reads)))
        papers, requests = rng.permutation(later)[: config.lists], []
        for paper, text in zip(papers, texts.take(papers - 1).to_pylist(), strict=True):
            references = row(graph.cites, paper)
            parts = [text["title"] or "", text["abstract"] or ""]
            wanted = references[exists[references]]
            requests.append(rehearsals.draft_request(past, parts, row(writers, paper), wanted, rng))
        yield Rehearsal(past, exists, requests)


def reader_rehearsals(
    store: StoreVersion, base: Snapshot, config: NewcomerConfig, by_time: bool
) -> Iterator[Rehearsal]:
    """The data's authors as new readers, in random order."""
    derived, rng = "reads" in store.manifest.dataset.derived, np.random.default_rng(config.seed)
    if not by_time:
        pasts = rehearsals.past_readers(store.graph(base, LIST_INPUTS), rng, derived=derived)
    elif default_protocol(store) == "year":
        pasts = _earlier_times(store, base)
    else:
        return
    has_left = not (by_time or derived)
    for past, hidden in pasts:
        exists = splits.catalogue(past, derived=derived, timed=by_time)
        later = sorted_binary(only_columns(hidden, exists))
        counts, has_history = row_degrees(later), row_degrees(past.reads) > 0
        # A request needs a paper to give and one to find. Whoever has a history can make more kinds of request.
        can_ask = (counts > 1) | (has_history & (counts > 0))
        requests_each = np.where(has_history | has_left, 2, 1) * can_ask
        authors = np.repeat(np.arange(past.n_authors), requests_each)
        authors = rng.permutation(authors)[: config.lists].tolist()
        requests = [rehearsals.reader_request(past, one, row(later, one), rng, has_left=has_left) for one in authors]
        yield Rehearsal(past, exists, requests)


def _earlier_times(store: StoreVersion, base: Snapshot) -> Iterator[tuple[Graph, csr_array]]:
    """Snapshots that end earlier and earlier, each with the reads that were made from its end to the next but one."""
    graphs = earlier_graphs(store, base, (*LIST_INPUTS, "events"), _TIME_SHARE)
    next_but_one = following = next(graphs).reads
    for graph in graphs:
        yield graph, (next_but_one - graph.reads).maximum(0)
        next_but_one, following = following, graph.reads
