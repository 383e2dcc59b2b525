"""What the verbs return, besides tables. Figures are dicts, whose keys are also these attributes.

A figure that does not apply, such as the F1 of pairs without labels, is absent.
"""

import html
from dataclasses import dataclass
from typing import Generic, TypeVar

from citehop.schemas.figures import Figures
from citehop.schemas.frames import Table


class RelationSize(Figures):
    rows: int
    distinct: int
    repeats: int
    loops: int


class Ingested(Figures):
    authors: int
    papers: int
    reads: RelationSize
    cites: RelationSize
    coauthors: RelationSize
    wrote: RelationSize
    content: int  # papers with a vector
    stale: list[str]  # what the new data has put out of date


class AddedPairs(Figures):
    pairs: str
    rows: int
    distinct: int
    labelled: bool


class Restored(Figures):
    restored: int  # the version
    sources: list[str]
    pairs: list[str]
    authors: int
    papers: int
    reads: int
    cites: int
    coauthors: int


class InUse(Figures):
    model: str
    version: int
    replaced: int  # the version that was in use


class Collected(Figures):
    files: int
    bytes: int


class Materialized(Figures):
    pairs: str
    computed: dict[str, float]  # seconds, by view
    up_to_date: list[str]


class Repeats(Figures):
    models: list[str]
    f1_mean: float
    f1_sd: float
    auc_mean: float
    auc_sd: float


class Trained(Figures):
    model: str
    features: int
    pairs: list[str]  # the pair sets that it learned from
    rows: int
    f1: float
    auc: float
    precision: float
    recall: float
    threshold: float  # where F1 is highest, out of fold
    strangers: int
    repeats: Repeats


class _Judged(Figures):
    rows: int
    true_share: float
    f1: float
    precision: float
    recall: float
    accuracy: float
    auc: float
    best_f1: float  # at the best cut of the scores


class Evaluated(_Judged):
    f1_low: float
    f1_high: float
    unknown: "Evaluated"  # of the pairs that were not in the graph


class ScoreSummary(_Judged):
    model: str
    pairs: str
    known: int
    positives: int
    threshold: float
    positive_rate: float
    estimated_share: float
    expected_f1: float
    drift: bool
    score_misfit: float
    graph_misfit: float
    trained_on: int  # rows that the model has seen
    # Of a recommender or ranker:
    rule: str
    lists: int
    mrr: float
    mrr_low: float
    mrr_high: float
    baselines: dict[str, dict[str, float]]


class RunSummary(Figures):
    ingest: Ingested
    train: Trained
    score: ScoreSummary
    recommend: Figures  # in place of `score`, where there are no pairs


class DemoSummary(RunSummary):
    truth: Evaluated  # its `f1` alone, against the generator's labels


class ViewContribution(Figures):
    view: str
    contribution: float


class ColumnContribution(ViewContribution):
    column: str
    value: float


class ExplainedPath(Figures):
    kind: str
    strength: float
    path: str


class Explained(Figures):
    author: str
    paper: str
    model: str
    score: float | None
    rank: int | None  # among the `candidates` of a recommender or ranker
    candidates: int
    reason: str
    known: bool
    base: float | None  # None where no trees gave the score
    log_odds: float | None
    views: list[ViewContribution]
    columns: list[ColumnContribution]
    paths: list[ExplainedPath]


class JudgedLists(Figures):
    """The metrics themselves have keys such as `recall@20`."""

    protocol: str
    pairs: str
    year: float
    authors: int
    true_pairs: int
    baselines: dict[str, dict[str, float]]
    intervals: dict[str, list[float]]
    gain_intervals: dict[str, dict[str, list[float]]]


class Reciprocal(Figures):
    """Mean reciprocal ranks, of the model and of three rules."""

    queries: int
    mrr: float | None
    recency: float | None
    popularity: float | None
    edgebank: float | None
    repeated_pairs: "Reciprocal"
    new_pairs: "Reciprocal"
    cold_sources: "Reciprocal"
    cold_destinations: "Reciprocal"


class RankSummary(Figures):
    model: str
    ranker: str
    features: int
    views: list[str]
    label_free_views: list[str]
    training: Figures
    validation: Reciprocal
    test: Reciprocal  # without queries
    answer: Figures  # with them
    seconds: dict[str, float]


Summary = TypeVar("Summary", bound=Figures)


@dataclass(frozen=True, repr=False)
class Scored(Generic[Summary]):
    table: Table  # row, author, paper, score, known, predicted, in the input's row order
    summary: Summary

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.summary!r}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._heading())}</p>{self.summary._repr_html_()}"

    def _heading(self) -> str:
        rows, columns = self.table.shape
        return f"Scored: `table` has {rows:,} rows of {columns} columns, and `summary` is"
