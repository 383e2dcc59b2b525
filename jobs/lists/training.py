"""Training a recommender, on the lists that retrieval makes where some reads are hidden.

## Reading lists

A list never holds a paper that the author has read or written. An author with no reads, papers or co-authors gets the
most-read papers, with the score 0.

| column | meaning |
|---|---|
| `author`, `rank`, `paper` | `author` is empty for `--like`, and is `draft` for `--drafts`. `rank` counts from 1 |
| `score` | Higher is better. It orders a list, and is no probability |
| `title`, `year`, `doi` | Empty where the data has none |
| `reason` | Counts of real paths in the graph, of the two most direct kinds, or else whether content is close |

In BibTeX, each distinct paper is a `@misc` entry with the reason in `annote`, and TeX's special characters are escaped.
A reason says "cite" where the author's own papers do, and otherwise "read".

A list is made in three steps:

1. Retrieval scores the whole catalogue from several sources, and the best of a fixed blend become the candidates. The
   view `retrieval` shows the sources. If too few papers are reached, the most-read ones fill up.
2. The candidates get the features of a feature set, computed in memory.
3. Trees order them. They are trained with the log loss, on lists that retrieval made on up to {_MAX_SPLITS} snapshots
   without their true papers: earlier years where reads are dated, and otherwise random holdouts of {_TRAINING_SHARE:%}.
   The store keeps those true papers as the pair sets `recommender_1` and so on.

A true paper that retrieval missed is never inserted, since no list that is served would hold it. By years, a snapshot's
truth is what came before the next cut but one. If too few authors return in later years, random holdouts take over.

A dataset that gives fewer than {_LISTS_NEEDED} lists to train on stops after step 1. A small one gets fewer trees and
leaves than the settings allow, since deep trees would learn single papers. There is a tree for every
{_LISTS_PER_UNIT_OF_RATE} × `learning_rate` lists, and a leaf for every {_LISTS_PER_LEAF}, but at least
{_FEWEST_LEAVES}. Under {_LISTS_FOR_EXACT_SPLITS} lists, thresholds are drawn at random.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.features import Selection, column_names
from citehop.jobs.datasets.splits import Protocol, cut_times, default_protocol, draw_split
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import ViewRunner
from citehop.jobs.features.materializing import select_features
from citehop.jobs.lists.ageing import sample_reads
from citehop.jobs.lists.lister import LIST_INPUTS, ListConfig, Lister, in_blocks
from citehop.jobs.training.lifecycle import Learned, Plan, check_model_name, ensure_model
from citehop.jobs.training.settings import model_config, with_kept_settings
from citehop.models.ranker import CandidateLists, GatheredLists, train_ranker
from citehop.models.splits import time_cut
from citehop.schemas.manifest import Model, Snapshot
from citehop.schemas.progress import conclude

DEFAULT_NAME = "recommender"

_VERSION = "8"  # changes whenever retrieval or training would give another ranker
_TRAINING_SHARE, _MAX_SPLITS = 0.1, 5
# With fewer lists, or fewer than this per tree, a ranker learns noise.
_LISTS_NEEDED, _LISTS_PER_TREE = 100, 10
_LISTS_PER_LEAF, _FEWEST_LEAVES = 300, 6
_LISTS_PER_UNIT_OF_RATE = 60  # of small trees: with the learning rate 0.05, one for every three lists
_LISTS_FOR_EXACT_SPLITS = 10_000  # with fewer, random thresholds generalise better than the best ones
# On a few true papers per list, the plain log loss orders them as well as LambdaRank does, in less time.
_LIGHTGBM = {"objective": "binary", "extra_trees": True, "max_bin": 63, "bin_construct_sample_cnt": 20_000}


class Examples(NamedTuple):
    lists: CandidateLists | None  # None if the data is too small to learn from
    splits: list[str]
    metrics: dict[str, Any]
    labelled: pa.Table | None = None  # the reads that were to be found, as author and paper


def list_config(catalog: Catalog, given: Mapping[str, Any], where: str) -> ListConfig:
    return model_config(catalog, ListConfig, given.get("features") or ListConfig().features, given, where)


def plan_lists(store: Store, catalog: Catalog, config: ListConfig, kept: Mapping[str, Any] | None = None) -> Plan:
    rows = (_VERSION, store.manifest.graph_inputs())
    return Plan("recommender", catalog, config.features, catalog.select(config.features), config, rows, kept)


def plan_recommender(store: Store, name: str, settings: Mapping[str, Any]) -> Plan:
    """The recommender `name`, with these settings over those that it was last given."""
    check_model_name(store.manifest, name, "recommender")
    catalog = Catalog(store)
    given = with_kept_settings(store.manifest.models.get(name), ListConfig, settings, "recommend")
    return plan_lists(store, catalog, list_config(catalog, given, "recommend"), given)


def ensure_recommender(store: Store, name: str, settings: Mapping[str, Any]) -> Model:
    """The recommender `name` on today's data, trained now unless the store holds it."""
    from citehop.jobs.datasets.ingesting import refit_text_model  # a list from a stored model needs none of ingest

    refit_text_model(store)
    plan = plan_recommender(store, name, settings)

    def train() -> Learned:
        if "reads" not in store.manifest.dataset.tables:
            conclude("no trees, since the data has no references")
            return Learned([], {"lists": 0})
        catalog, config = plan.catalog, plan.config
        selection = select_features(catalog, config.features)
        splits = name if name == DEFAULT_NAME else f"{DEFAULT_NAME}_{name}"
        found = gather_examples(store, catalog, selection, config, splits, Snapshot(), default_protocol(store))
        boosters = [] if found.lists is None else [fit_recommender(found.lists, column_names(selection), config)]
        parts = {} if found.labelled is None else {"reads": sample_reads(store), "labelled": found.labelled}
        return Learned(boosters, found.metrics, trained_on=found.splits, parts=parts)

    return ensure_model(store, name, plan, train)


def gather_examples(
    store: Store,
    catalog: Catalog,
    selection: Selection,
    config: ListConfig,
    name: str,
    base: Snapshot,
    protocol: Protocol,
) -> Examples:
    """Lists of what splits of the snapshot `base` hide. Splits by year step further and further back."""
    rng, snapshot = np.random.default_rng([config.seed, 1]), base
    names: list[str] = []
    gathered = GatheredLists()
    labelled: list[pa.Table] = []
    lists, later = 0, base
    enough = max(min(config.lists * 0.8, config.wanted_lists), config.lists / 5)
    while len(names) < _MAX_SPLITS and lists < enough:
        # By year, the truth reaches two steps on: few lists are to be had, and each then holds more to learn from.
        cut = time_cut(cut_times(store, snapshot), _TRAINING_SHARE) if protocol == "year" else None
        if protocol == "year" and cut is None:
            break
        split = draw_split(store, f"{name}_{len(names) + 1}", later, protocol, _TRAINING_SHARE, rng, cut)
        if split is None:
            break
        names.append(split.name)
        if protocol == "year":
            later, snapshot = snapshot, split.snapshot
        authors = split.authors(config.lists - lists, config.seed + len(names))
        runner = ViewRunner(store, split.snapshot)
        split = replace(split, graph=runner.graph(LIST_INPUTS))  # so that one copy is held, and not two
        lister = Lister(store, catalog, split.snapshot, selection, config.candidates, runner)
        for piece in in_blocks(partial(lister.examples, split, config), authors, f"split {len(names)}"):
            gathered.add(piece)
        lists = len(gathered)
        row, paper = split.truth[authors].tocoo().coords
        ids = {"author": store.ids["author"].decode(authors[row]), "paper": store.ids["paper"].decode(paper)}
        labelled.append(pa.table(ids))
        del lister, runner, split  # the next split needs their memory
    metrics: dict[str, Any] = {"protocol": protocol, "lists": lists}
    if lists < min(_LISTS_NEEDED, config.lists / 2):
        if protocol == "year":  # too few authors return in later years
            return gather_examples(store, catalog, selection, config, name, base, "random")
        conclude(f"no trees, since {lists:,} lists are too few")
        return Examples(None, names, metrics)
    training = gathered.whole()
    wanted = pa.concat_tables(labelled)
    metrics |= {"rows": len(training.labels), "retrieved_share": float(training.labels.sum() / len(wanted))}
    return Examples(training, names, metrics, wanted)


def fit_recommender(training: CandidateLists, names: Sequence[str], config: ListConfig) -> str:
    """As `fit_lists`, with more and smaller trees where lists are few. Deep ones would learn single papers."""
    leaves = min(config.leaves, max(len(training.sizes) // _LISTS_PER_LEAF, _FEWEST_LEAVES))
    lists_per_tree = _LISTS_PER_UNIT_OF_RATE * config.learning_rate
    own = {"extra_trees": False, "max_bin": 127} if len(training.sizes) >= _LISTS_FOR_EXACT_SPLITS else {}
    settings = {"leaves": leaves, "lightgbm": {**own, **config.lightgbm}}
    return fit_lists(training, names, config.model_copy(update=settings), lists_per_tree)


def fit_lists(
    training: CandidateLists, names: Sequence[str], config: ListConfig, lists_per_tree: float = _LISTS_PER_TREE
) -> str:
    """The ranker, as LightGBM text."""
    lists = len(training.sizes)
    trees = min(config.trees, max(int(lists / lists_per_tree), 1))
    conclude(f"{trees:,} trees on {lists:,} retrieved lists")
    settings = {"trees": trees, "lightgbm": {**_LIGHTGBM, **config.lightgbm}}
    return train_ranker(training, names, config.model_copy(update=settings)).booster
