"""What the verbs return, besides tables. Figures are dicts, whose keys are also these attributes.

They print a line for each figure, and a table in a notebook.
A figure that does not apply, such as the F1 of pairs without labels, is absent.
"""

import html
from dataclasses import dataclass
from typing import Generic, TypeVar

from citehop.schemas.figures import Figures
from citehop.schemas.frames import Table


class RelationSize(Figures):
    rows: int  # rows that were read
    distinct: int  # distinct edges
    repeats: int  # rows that repeat an edge
    loops: int  # distinct edges from a node to itself, which features ignore


class Ingested(Figures):
    authors: int  # authors in the dataset
    papers: int  # papers in the dataset
    reads: RelationSize  # from authors to what they read or cited
    cites: RelationSize  # from papers to their references
    coauthors: RelationSize  # between authors
    wrote: RelationSize  # from authors to their own papers
    content: int  # papers with a vector
    stale: list[str]  # what the new data has put out of date


class AddedPairs(Figures):
    pairs: str  # the name of the pair set
    rows: int  # its rows, with repeats
    distinct: int  # its distinct keys
    labelled: bool  # whether it has labels


class Restored(Figures):
    restored: int  # the version that was brought back
    sources: list[str]  # its sources
    pairs: list[str]  # its pair sets
    authors: int  # its number of authors
    papers: int  # its number of papers
    reads: int  # its number of reads
    cites: int  # its number of citations
    coauthors: int  # its number of links between co-authors


class InUse(Figures):
    model: str  # the model's name
    version: int  # the version that is in use now
    replaced: int  # the version that was in use


class Collected(Figures):
    files: int  # files that were removed, or with `dry_run` would be
    bytes: int  # their size


class Materialized(Figures):
    pairs: str  # the pair set
    computed: dict[str, float]  # the seconds spent on each view that was computed
    up_to_date: list[str]  # the views that needed no work


class Repeats(Figures):
    models: list[str]  # one for each seed
    f1_mean: float  # the mean of their F1
    f1_sd: float  # its standard deviation
    auc_mean: float  # the mean of their AUC
    auc_sd: float  # its standard deviation


class Trained(Figures):
    model: str  # the model's name
    features: int  # how many columns it reads
    pairs: list[str]  # the pair sets that it learned from
    rows: int  # labelled rows
    f1: float  # out of fold, at the threshold
    auc: float  # the area under the ROC curve, out of fold
    precision: float  # at the threshold
    recall: float  # at the threshold
    threshold: float  # where F1 is highest, out of fold
    strangers: int  # rows left out because their snapshot knows nothing of the author or the paper
    repeats: Repeats  # with `repeats`, the spread over seeds


class _Judged(Figures):
    rows: int  # how many rows there are
    true_share: float  # the share of the rows whose label is 1
    f1: float  # the harmonic mean of precision and recall
    precision: float  # of the rows called positive, the share that are
    recall: float  # of the positive rows, the share that are called so
    accuracy: float  # the share of the rows that are called rightly
    auc: float  # the chance that a positive row scores above a negative one
    best_f1: float  # the F1 that the best cut of the scores would have reached


class Evaluated(_Judged):
    f1_low: float  # the lower end of a 95% interval, from resampling the rows
    f1_high: float  # its upper end
    unknown: "Evaluated"  # the same figures without the pairs that were in the graph. Judge a model by these


class ScoreSummary(_Judged):
    model: str  # the model's name
    pairs: str  # the pair set
    known: int  # rows whose pair is in the graph already
    positives: int  # rows that are called positive
    threshold: float  # the score at the cut
    positive_rate: float  # the share of all rows that are called positive
    estimated_share: float  # the estimated share of positives among the pairs that are not known
    expected_f1: float  # the F1 that the cut should give
    drift: bool  # whether either misfit is so large that the estimate is in doubt
    score_misfit: float  # how far the scores are from any mix of training's positives and negatives
    graph_misfit: float  # the same for the papers' popularity or the common neighbours, whichever is further
    trained_on: int  # rows that the model has trained on. Each is scored by the fold that did not see it
    rule: str  # how a recommender or ranker decided the rows
    lists: int  # the labelled lists within which it was judged
    mrr: float  # the mean reciprocal rank in those lists
    mrr_low: float  # the lower end of its 95% interval
    mrr_high: float  # the upper end
    baselines: dict[str, dict[str, float]]  # the same figures for each baseline


class RunSummary(Figures):
    ingest: Ingested  # the dataset's sizes
    train: Trained  # the model's figures
    score: ScoreSummary  # the decision
    recommend: Figures  # in place of `score`, where there are no pairs


class DemoSummary(RunSummary):
    truth: Evaluated  # the `f1` against the generator's own labels


class ViewContribution(Figures):
    view: str  # the view's name
    contribution: float  # what it adds to the log-odds


class ColumnContribution(ViewContribution):
    column: str  # the column's name
    value: float  # the pair's value in it


class ExplainedPath(Figures):
    kind: str  # the relations that the path follows
    strength: float  # higher where the nodes on the way have fewer links
    path: str  # the nodes on the way, in words


class Explained(Figures):
    author: str  # the author that was found
    paper: str  # the paper that was found
    model: str  # the model's name
    score: float | None  # the pair's score
    rank: int | None  # its place among the `candidates`; None if retrieval does not bring the paper
    candidates: int  # how many papers a recommender or ranker ordered
    reason: str  # as a reading list would give it
    known: bool  # whether the pair is in the graph already. Its score then says little
    base: float | None  # the log-odds before any feature counts; None where no trees gave the score
    log_odds: float | None  # `base` plus all contributions
    views: list[ViewContribution]  # the contribution of each view
    columns: list[ColumnContribution]  # the contribution of each column
    paths: list[ExplainedPath]  # evidence in the graph, which is not read from the model


class JudgedLists(Figures):
    """The metrics themselves have keys such as `recall@20`."""

    protocol: str  # how the test reads were chosen
    pairs: str  # the pair set that holds them
    year: float  # under the protocol `year`, the year or time from which reads are hidden
    authors: int  # authors who were judged
    true_pairs: int  # hidden reads that were to be found
    baselines: dict[str, dict[str, float]]  # the metrics of retrieval alone and of the most-read papers
    intervals: dict[str, list[float]]  # the 95% interval of each metric, from resampling the authors
    gain_intervals: dict[str, dict[str, list[float]]]  # the same for its gain over each baseline


class Reciprocal(Figures):
    """Mean reciprocal ranks, of the model and of three rules."""

    queries: int  # how many queries were judged
    mrr: float | None  # the model's mean reciprocal rank
    recency: float | None  # that of the source's own destinations by recency, then all others by recency
    popularity: float | None  # that of the most visited destinations
    edgebank: float | None  # that of EdgeBank, which only remembers whether a pair has occurred
    repeated_pairs: "Reciprocal"  # the same figures for the pairs that have occurred before
    new_pairs: "Reciprocal"  # for those that have not
    cold_sources: "Reciprocal"  # for sources with no earlier event
    cold_destinations: "Reciprocal"  # for destinations with no earlier event


class RankSummary(Figures):
    model: str  # the model's name
    ranker: str  # `tree`, `network` or `fusion`
    features: int  # how many columns it reads
    views: list[str]  # the views that they come from
    label_free_views: list[str]  # the views that read the queries' candidates, later ones too
    training: Figures  # how the training lists were made, such as `lists_dropped` and `trained_gap`
    validation: Reciprocal  # the figures to tune on
    test: Reciprocal  # without queries, the figures on the latest events
    answer: Figures  # with queries, the size of the answer
    seconds: dict[str, float]  # the time of each step


Summary = TypeVar("Summary", bound=Figures)


@dataclass(frozen=True, repr=False)
class Scored(Generic[Summary]):
    """What `score` and `run` return."""

    table: Table  # row, author, paper, score, known and predicted, in the input's row order
    summary: Summary  # the figures

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.summary!r}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._heading())}</p>{self.summary._repr_html_()}"

    def _heading(self) -> str:
        rows, columns = self.table.shape
        return f"Scored: `table` has {rows:,} rows of {columns} columns, and `summary` is"
