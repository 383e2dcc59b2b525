"""The keywords that several verbs share, for editors and `help`. None stands for the default.

Their defaults and limits are in the configs: `TrainConfig`, `ListConfig` and `RankConfig`.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

from citehop.featurestore.outputs import FilePath

ExecutorName = Literal["local", "ray"]  # where blocks are computed
Device = Literal["cpu", "cuda"]  # where torch runs
ListKind = Literal["auto", "random", "retrieved", "borrowed"]


class SharedKeywords(TypedDict, total=False):
    """These mean the same in every function that takes them."""

    store: Any
    """The store's folder, or an open `Store`."""
    to: str
    """The kind of table to return: `"arrow"`, `"pandas"` or `"polars"`. Only the last needs Polars."""
    threads: int
    """Threads to compute on. By default, one per core."""
    executor: ExecutorName
    """Where blocks are computed: `"local"` or `"ray"`. To choose a cluster, call `ray.init` first."""
    device: Device
    """Where torch runs: `"cpu"` or `"cuda"`."""
    overrides: Mapping[str, Any]
    """Parameters of views, such as `{"highorder.top_k": 500}`. The store keeps them until they are set again."""
    header: bool
    """Whether the first row of a file holds column names. By default this is detected."""
    separator: str
    """What separates the cells of a file, such as `";"` or `"tab"`. By default this is detected."""
    encoding: str
    """The encoding of text files. By default UTF-8."""
    columns: Mapping[str, str | int]
    """Which column has which role, by name or by number from 1, as in `{"paper": "doi"}`. The roles are those of the
    command's `--ROLE-column` options."""


class TreeSettings(TypedDict, total=False):
    trees: Annotated[int | None, "How many trees to train; a ranker may stop sooner."]
    learning_rate: Annotated[float | None, "The weight of each tree."]
    leaves: Annotated[int | None, "The most leaves in a tree."]
    l2: Annotated[float | None, "The penalty on leaves' values."]
    min_leaf_rows: Annotated[int | None, "The fewest rows in a leaf."]
    lightgbm: Annotated[Mapping[str, Any] | None, "Further parameters, by LightGBM's names."]
    seed: Annotated[int | None, "The seed of everything random."]


class TrainSettings(TreeSettings, total=False):
    folds: Annotated[int | None, "Folds of cross-validation. A row is scored by the fold that did not see it."]
    group_by_author: Annotated[bool | None, "Keep each author in one fold."]
    easy_share: Annotated[float | None, "Of the rows that a pilot model finds easiest, the share to train on."]
    holdout_share: Annotated[float | None, "Of the distinct reads, the share that a holdout hides."]
    holdouts: Annotated[int | None, "Disjoint holdouts to train on."]
    wanted_rows: Annotated[int | None, "Without `holdouts`, holdouts are drawn until they hold this many rows."]
    most_holdouts: Annotated[int | None, "The most holdouts that are drawn to reach `wanted_rows`."]
    hard_negatives: Annotated[float | None, "The share of negatives that are popular or read by a co-author."]
    protocol: Annotated[Literal["pairs", "rows"] | None, "`rows` holds out input rows, which leaks repeated pairs."]
    split: Annotated[Literal["auto", "random", "time"] | None, "`time` holds out, and validates on, the latest reads."]


class DemoSettings(TrainSettings, total=False):
    features: Annotated[str, "The feature set, as for `run`."]


class _ListwiseSettings(TreeSettings, total=False):
    feature_share: Annotated[float | None, "Of the columns, the share drawn for each tree."]
    patience: Annotated[int | None, "Trees without a gain on validation before `rank` stops training."]


class _DepthSettings(TypedDict, total=False):
    top: Annotated[int | None, "How far down a list LambdaRank looks. `recommend` and `topn` have their own `top`."]


class _RetrievalSettings(_ListwiseSettings, total=False):
    candidates: Annotated[int | None, "Papers retrieved for each author."]
    wanted_lists: Annotated[int | None, "Splits are drawn until they give this many lists, but 20% to 80% of `lists`."]
    negative_share: Annotated[float | None, "Of a list's false candidates, the share to train on."]
    close_rivals: Annotated[int | None, "Train on the first so many candidates of each list, and ever fewer after."]


class _EventSettings(_ListwiseSettings, _DepthSettings, total=False):
    ranker: Annotated[Literal["tree", "network", "fusion"] | None, "Trees, a set network, or their blend."]
    tree_weight: Annotated[float | Literal["fitted"] | None, "The trees' weight in the fusion."]
    training_lists: Annotated[int | None, "Lists to train on, at most."]
    shortlist: Annotated[int | None, "Without queries, the destinations that the model reorders."]
    update_every: Annotated[int | None, "Without queries, the events that history takes in at a time."]
    seeds: Annotated[int | None, "Set networks to average."]
    epochs: Annotated[int | None, "Epochs for each set network."]
    hidden: Annotated[int | None, "The width of a set network's layers."]


class ListSettings(_RetrievalSettings, total=False):
    features: Annotated[str | None, "The feature set that the ranker sees."]
    lists: Annotated[int | None, "Retrieved lists to train on, at most."]


class RecommenderSettings(ListSettings, _DepthSettings, total=False):
    pass


class AudienceSettings(TypedDict, total=False):
    candidates: Annotated[int | None, "Authors retrieved for each paper."]
    negative_share: Annotated[float | None, "Of a paper's false candidates, the share to train on."]
    lists: Annotated[int | None, "Papers to train on, at most."]
    l2: Annotated[float | None, "The penalty on the weights of the features."]
    seed: Annotated[int | None, "The seed of everything random."]


class RankSettings(_EventSettings, total=False):
    lists: Annotated[ListKind | None, "How the queries' candidates were made."]


class AblateSettings(TrainSettings, _RetrievalSettings, _EventSettings, total=False):
    lists: Annotated[int | ListKind | None, "As for `recommender`, or for `rank`."]


class ViewSettings(TypedDict, total=False):
    columns: Annotated[Mapping[str, str], "The name and description of each column that the function returns."]
    params: Annotated[Mapping[str, Any] | None, "Keywords for the function."]
    uses: Annotated[Sequence[str] | None, "What it sees of the graph."]
    depends: Annotated[Sequence[str] | None, "The views whose columns it reads."]
    files: Annotated[Sequence[FilePath] | None, "The files that it reads; a change makes its features stale."]
    version: Annotated[str | int | None, "Raise it after a change that citehop cannot see, as in an imported module."]
