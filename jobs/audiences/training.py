"""Training the audience model, on papers as they were before some of their readers came.

## Audiences

A score is the chance that the author cites or reads the paper within {_HORIZON} periods. In most bibliographies a
period is a year; otherwise it holds about {_PERIOD_SHARE:%} of the dated reads. With `--keep-readers`, those who have
read the paper get the score 1. A paper's own authors are never listed. A paper or draft with no known word, author,
reference or reader gets no list, and a warning names it.

A paper has neighbours: the papers nearest in text, its references, papers with references in common, its authors'
papers, what those cite and what cites them, and papers that its readers read. Each kind leads to the authors who wrote
or read them, ever or lately. A blend of these signals, with the most active authors, gives `candidates` authors, or
twice `--top` if that is more. A logistic regression on the signals, the author's activity and the paper's own standing
scores them. Content vectors are not used, and edge lists without text work too.

It is trained on papers of the last {_MOST_PASTS} periods, each as a draft or a stored paper, on the graph and the word
frequencies of its own time. Drafts come at random without authors, references or an abstract. Undated data has
{_HIDDEN_SHARE:%} of its reads hidden instead. A score is then the chance of being among those, and a draft's is only a
rough guide.

### Without references

Where the data has only authors and text, `audience` and `recommend` rest on text and co-authors, and say so. `train`,
`run`, `ablate`, `topn` and `rank` need reads, and refuse.

Nothing is trained. A score is the mean TF-IDF cosine of the author's three closest papers, with zeros for those that
they lack, so that one lucky paper does not lead. Ties to the paper's authors add up to 0.03. In a reading list, a paper
by co-authors gains up to 0.05. Such scores are comparable between papers, but are no probabilities.

This rule, with citations among the ties, also gives the audiences of data that has too few later reads to train on.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator
from pydantic import Field
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import column_degrees, only_columns, row, row_degrees
from citehop.engine.sparse.frontier import Asked
from citehop.featurestore.store import StoreVersion
from citehop.jobs.datasets.splits import default_protocol, earlier_graphs
from citehop.jobs.datasets.words import load_word_index
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.lists.ageing import sample_reads
from citehop.jobs.lists.lister import in_blocks
from citehop.jobs.training.lifecycle import Learned, Plan, check_model_name, ensure_model
from citehop.models.audience.activity import Activity
from citehop.models.audience.evidence import Evidence
from citehop.models.audience.odds import Odds, stacked
from citehop.models.audience.papers import Papers, asking
from citehop.models.positives import reads_outside
from citehop.models.profiles import Profile
from citehop.models.rehearsals import without_papers
from citehop.schemas.config import Config, given_settings
from citehop.schemas.graph import RELATIONS, Graph
from citehop.schemas.manifest import Model, Snapshot
from citehop.schemas.progress import conclude
from citehop.schemas.training import DEFAULT_SEED, Seed

DEFAULT_NAME = "audience"
AUDIENCE_INPUTS = (*RELATIONS, "years", "events")

VERSION = "4"  # changes whenever the evidence or training would give another model
_HORIZON = 3  # periods; a score is the chance of a read within them. In most bibliographies, a period is a year
_PERIOD_SHARE = 0.05  # of the dated reads, or the nearest that their dates allow
_HIDDEN_SHARE, _DRAFT_SHARE = 0.1, 0.02  # of undated reads, and of their papers
_MOST_PASTS, _MOST_SPLITS = 10, 5  # snapshots by time, and at random
_READS_NEEDED = 50  # to be found, in each half of the papers
_NO_AUTHORS, _NO_REFERENCES, _NO_ABSTRACT = 0.25, 0.35, 0.15  # the chance that a draft comes without


class AudienceConfig(Config):
    """Every setting of the audience model's training."""

    candidates: int = Field(default=500, ge=10, le=10_000)  # authors retrieved for each paper
    lists: int = Field(default=6000, ge=1)  # papers to train on, at most
    negative_share: float = Field(default=0.08, gt=0, le=1)  # of a paper's false candidates, drawn to train on
    l2: float = Field(default=2000.0, gt=0)  # the penalty on the weights of standardised features
    seed: Seed = DEFAULT_SEED


class Examples(NamedTuple):
    """A row for each of some pairs of a paper and an author."""

    columns: dict[str, ndarray]
    labels: ndarray
    papers: ndarray


class Past(NamedTuple):
    """A snapshot, and what came after it."""

    graph: Graph
    later: Graph  # which has the reads that are to be found
    drafts: ndarray  # papers that appear just after the snapshot
    # The latest snapshots have less of a future than `_HORIZON`. Of the reads within it, these shares are known.
    seen_of_drafts: float = 1
    seen_of_stored: float = 1


def plan_audience(store: StoreVersion, name: str, settings: Mapping[str, Any]) -> Plan[AudienceConfig]:
    """The model `name`, with these settings over those that it was last given. It has no views."""
    check_model_name(store.manifest, name, "finder")
    stored = store.manifest.models.get(name)
    given = {**((stored and stored.kept_settings) or {}), **given_settings(settings)}
    config = AudienceConfig.parse(given, "audience")
    return Plan("finder", Catalog(store), "", {}, config, (VERSION, store.manifest.graph_inputs()), given)


def ensure_audience(store: StoreVersion, name: str, settings: Mapping[str, Any]) -> Model:
    """The model `name` on today's data, trained now unless the store holds it."""
    plan = plan_audience(store, name, settings)
    return ensure_model(store, name, plan, partial(_train, store, plan.config))


def _train(store: StoreVersion, config: AudienceConfig) -> Learned:
    protocol = default_protocol(store)
    pasts = _by_time(store) if protocol == "year" else _at_random(store, config)
    pieces, asked, wanted = _gather(store, pasts, _MOST_PASTS if protocol == "year" else _MOST_SPLITS, config)
    labels = np.concatenate([np.zeros(0, bool), *(piece.labels for piece in pieces)])
    # The same read is in several snapshots' futures, so all of a paper's rows stay together.
    halves = np.concatenate([np.zeros(0, int), *(piece.papers for piece in pieces)]) % 2 == 0
    metrics: dict[str, Any] = {"protocol": protocol, "lists": asked, "rows": len(labels)}
    rows_by_half_and_label = np.bincount(2 * halves + labels, minlength=4)
    if rows_by_half_and_label.min() < _READS_NEEDED:
        conclude(f"no model, since {labels.sum():,} later reads are too few to learn from")
        return Learned([], metrics)
    names = list(pieces[0].columns)
    features = stacked([np.concatenate([piece.columns[name] for piece in pieces]) for name in names])
    odds = Odds.fit(names, features, labels, halves, config.negative_share, config.l2)
    conclude(f"an audience model, on {labels.sum():,} later reads in {asked:,} lists")
    metrics["retrieved_share"] = float(labels.sum() / wanted)
    parts = {"odds": odds.table(), "reads": sample_reads(store)}
    return Learned([], metrics, parts=parts, decision={"evidence": VERSION})


def _gather(
    store: StoreVersion, pasts: Iterator[Past], most: int, config: AudienceConfig
) -> tuple[list[Examples], int, int]:
    """From `most` snapshots, the rows to train on, the number of their papers, and how many later reads those have.

    Papers are chosen without regard to who reads them later, or the scores would be no probabilities.
    """
    index, rng = load_word_index(store), np.random.default_rng([config.seed, 2])
    records = store.files.read_table(store.manifest.dataset.tables["papers"], ["title", "abstract"])
    pieces: list[Examples] = []
    count = math.ceil(config.lists / most)  # papers of each snapshot
    asked = wanted = 0
    for number, past in enumerate(islice(pasts, most), start=1):
        evidence = Evidence(past.graph, index)
        drafts = rng.permutation(past.drafts)[: count * 2 // 3]
        stored = _some_stored(past.graph, evidence.activity, count - len(drafts), rng)
        texts = [(text["title"] or "", text["abstract"] or "") for text in records.take(drafts - 1).to_pylist()]
        papers = np.r_[drafts, stored]
        profiles = [*_as_drafts(past, drafts, texts, rng), *map(evidence.profile, stored)]
        readers = reads_outside(past.later.reads, past.graph.reads).T.tocsr()[papers]
        # Where only a share of the readers is known, as much fewer of the others keep the odds right.
        seen = np.repeat([past.seen_of_drafts, past.seen_of_stored], [len(drafts), len(stored)])
        work = partial(_examples, evidence, papers, profiles, readers, config.negative_share * seen, config)
        if len(papers):
            pieces += in_blocks(work, np.arange(len(papers)), f"past {number}")
        asked += len(papers)
        wanted += readers[:, evidence.activity.busiest].nnz  # by authors whom the snapshot knows
    return pieces, asked, wanted


def _by_time(store: StoreVersion) -> Iterator[Past]:
    """Each snapshot ends a period earlier than the one before."""
    earlier = earlier_graphs(store, Snapshot(), AUDIENCE_INPUTS, _PERIOD_SHARE)
    graphs = list(islice(earlier, _HORIZON + 1))  # the latest first
    for periods, seen in enumerate(_shares_seen(graphs), start=1):
        yield Past(graphs[periods], graphs[0], _appearing(graphs[periods], graphs[periods - 1]), *seen)
    for graph in earlier:
        graphs = [*graphs[1:], graph]  # so that the first is always `_HORIZON` periods after the last
        yield Past(graph, graphs[0], _appearing(graph, graphs[-2]))


def _shares_seen(graphs: list[Graph]) -> ndarray:
    """After 1, 2, … periods, the shares of all later reads that have come: of drafts, and of stored papers.

    The earliest of the snapshots, which is the last, has the whole future to measure that on.
    """
    *later, earliest = graphs
    drafts, is_stored = _appearing(earliest, later[-1]), _is_out(earliest)
    is_known = row_degrees(earliest.reads) + row_degrees(earliest.wrote) > 0
    new_readers = [is_known @ reads_outside(graph.reads, earliest.reads) for graph in reversed(later)]
    counts = np.array([(readers[drafts].sum(), readers[is_stored].sum()) for readers in new_readers]) + 1e-9
    return counts / counts[-1]


def _appearing(graph: Graph, following: Graph) -> ndarray:
    return np.flatnonzero(_is_out(following) & ~_is_out(graph))


def _at_random(store: StoreVersion, config: AudienceConfig) -> Iterator[Past]:
    """Each snapshot lacks a random share of the reads, and all trace of a few papers, which stand for drafts."""
    whole, rng = store.graph(uses=AUDIENCE_INPUTS), np.random.default_rng([config.seed, 3])
    derived = "reads" in store.manifest.dataset.derived
    for _ in range(_MOST_SPLITS):
        is_draft = _is_out(whole) & (rng.random(whole.n_papers) < _DRAFT_SHARE)
        is_hidden = is_draft
        if derived:  # a read is hidden only with the paper that makes it
            is_drawn = (row_degrees(whole.cites) > 0) & (rng.random(whole.n_papers) < _HIDDEN_SHARE)
            is_hidden = is_draft | is_drawn | (whole.cites @ is_draft > 0)
        graph = without_papers(whole, is_hidden)
        reads, cites = (only_columns(edges, ~is_draft) for edges in (graph.reads, graph.cites))
        if not derived:
            reads.data *= rng.random(reads.nnz) >= _HIDDEN_SHARE
        for edges in (reads, cites):
            edges.eliminate_zeros()
            edges.sort_indices()
        yield Past(replace(graph, reads=reads, cites=cites, events=None), whole, np.flatnonzero(is_draft))


def _is_out(graph: Graph) -> ndarray:
    """A mask of the papers that the snapshot knows to have appeared."""
    return column_degrees(graph.wrote) + column_degrees(graph.reads) + row_degrees(graph.cites) > 0


def _some_stored(graph: Graph, activity: Activity, count: int, rng: Generator) -> ndarray:
    """Papers of the snapshot. Users ask more about new and much-read ones, so those are drawn more often."""
    weights = _is_out(graph) * (activity.recency + 0.05) * np.sqrt(column_degrees(graph.reads) + 1.0, dtype=float)
    count = min(count, int(np.count_nonzero(weights)))
    return rng.choice(len(weights), count, replace=False, p=weights / weights.sum()) if count else np.zeros(0, int)


def _as_drafts(past: Past, papers: ndarray, texts: list[tuple[str, str]], rng: Generator) -> Iterator[Profile]:
    """The papers as users describe drafts: some come without their authors, references or abstract."""
    graph, writers = past.graph, past.later.wrote.T.tocsr()
    # An author or a reference that the snapshot does not know would not be found.
    has_past = row_degrees(graph.wrote) + row_degrees(graph.reads) > 0
    exists = _is_out(graph) | (column_degrees(graph.cites) > 0)
    for paper, (title, abstract) in zip(papers, texts, strict=True):
        has_authors, has_references, has_abstract = rng.random(3) >= (_NO_AUTHORS, _NO_REFERENCES, _NO_ABSTRACT)
        team, references = row(writers, paper), row(past.later.cites, paper)
        text = f"{title} {abstract}" if has_abstract else title
        yield Profile.drafting(
            graph, text, team[has_past[team] & has_authors], references[exists[references] & has_references]
        )


def _examples(
    evidence: Evidence,
    papers: ndarray,
    profiles: list[Profile],
    readers: csr_array,
    negative_shares: ndarray,
    config: AudienceConfig,
    numbers: ndarray,
) -> Examples:
    """Each paper's candidates as retrieval finds them: all who read it later, and a share of the others."""
    found = evidence.search(Papers.of([profiles[number] for number in numbers], evidence.graph, evidence.index))
    banned = [np.r_[profile.team, evidence.readers_of(profile)] for profile in found.papers.profiles]
    asked = asking(evidence.candidates(found, config.candidates, banned))
    rows = asked.rows
    is_true = readers[numbers[rows], asked.targets] != 0 if len(rows) else np.zeros(0, bool)
    is_drawn = np.random.default_rng([config.seed, numbers[0]]).random(len(rows)) < negative_shares[numbers[rows]]
    kept = (is_true | is_drawn) & found.has_evidence[rows]
    sizes = np.bincount(rows[kept], minlength=len(numbers))
    columns = evidence.features(found, Asked.of(np.r_[0, sizes.cumsum()], asked.targets[kept]))
    return Examples(columns, is_true[kept], papers[numbers[rows[kept]]])
