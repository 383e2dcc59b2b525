"""Recommenders and rankers are judged alike: by the ranks that they give to true items, beside their baselines.

## Judging lists and rankings

**A twin stands in where the model has seen the test.** A stored recommender has learned from all the reads. So
`compare`, `ablate` and `report` train a twin with the same features and settings, on the data without the test split.
`compare --seed` draws another random split. A ranker that learned from no event of the test is judged itself. Any other
gets a twin that is trained as `rank` does without queries, and so without the view `offers`.

No stored model changes, and the store keeps a twin's ranks until the data changes. To tune many settings, use
`topn --validation` or the `validation` figures of `rank`, so that the test stays a test.

Recommenders that learned from different data are compared themselves, on the test reads that neither was trained to
find, if that leaves 30 lists. A read that either was trained to find takes no place in a list. Right after a training
on dated reads nothing is left, so compare once newer reads have come. `compare` warns where twins stand in for such
versions, since twins differ only in their settings.

**`--pairs` judges the stored models themselves**, within the lists of a labelled pair set. A list is the rows that
share an author, and any time and query. The figures are {_WITHIN_LISTS}, averaged over all orders of tied rows, so that
a constant score is at chance. A recommender's baselines are then a stacker's three.

Rows that a model may have trained on are left out: for a recommender every read that the store holds, and for a ranker
every row from before the end of its training. Only lists that still have both labels count.

A ranker scores only pairs with times. Its scores are standardised within each list, so a lone candidate gets 0. In
`explain`, the pair joins its source's shortlist, by default one usual step after the last event. The contributions are
those of the trees before the scores are standardised, and a set network has none.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy import ndarray

from citehop.featurestore.features import FeatureReader, Selection, column_names
from citehop.jobs.features.catalog import current_manifest
from citehop.jobs.judging.judge import Columns, Judge, Row, Variants
from citehop.jobs.pairs.labelled import author_groups, list_numbers
from citehop.models.rankings import TrueItems, first_of_lists, telling_rows, ties_within
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.graph import GRAPH_INPUTS
from citehop.schemas.manifest import Model, Snapshot
from citehop.schemas.progress import log
from citehop.schemas.training import DEFAULT_SEED

_VERSION = "3"  # changes whenever a model would be judged on other rows
_WITHIN_LISTS = ("mrr", "ndcg@10", "recall@10")


@dataclass(frozen=True)
class Standings:
    """The ranks of the same true items, by name."""

    truth: TrueItems
    models: Columns
    baselines: Columns
    cohorts: Columns  # masks of the lists, to split the figures by
    metrics: tuple[str, ...]
    about: str  # what the lists are, in words

    def rows(self, seed: int = DEFAULT_SEED) -> list[Row]:
        kinds = {"model": self.models, "baseline": self.baselines}
        named = [{"name": name, "kind": kind} for kind, some in kinds.items() for name in some]
        entries = [[ranks] for some in kinds.values() for ranks in some.values()]
        found = self.truth.side_by_side(entries, self.metrics, seed)
        return [names | figures for names, figures in zip(named, found, strict=True)]


class RankingJudge(Judge):
    held_out_lists: ClassVar[str]  # in words

    @abstractmethod
    def held_out(
        self, selection: Selection, variants: Variants, config: Any, seed: int, stored: Model | None = None
    ) -> Standings:
        """Train the variants without this kind's test split, which `seed` draws, and judge them on it.

        A `stored` model that was trained in just that way stands in for the only variant.
        """

    @abstractmethod
    def pair_baselines(self, pairs: str) -> Columns:
        """Scores of a pair set's rows that need no training."""

    @abstractmethod
    def as_stored(self, names: Sequence[str], seed: int) -> Standings | None:
        """The stored models themselves, on rows that none has learned from; None if there are too few such rows."""

    def standings(self, names: Sequence[str], pairs: str | None, seed: int = DEFAULT_SEED) -> Standings:
        if pairs is None:
            # Training each again would hide that they learned from different data.
            if len({self.store.manifest.model(name).graph for name in names}) > 1:
                if found := self.as_stored(names, seed):
                    return found
                log.warning(
                    "These models learned from different data, but the store has too few rows that none has seen. "
                    "So only their settings are compared. Ingest newer data, or give --pairs."
                )
            return self.one_by_one(names, seed)
        if not self.store.manifest.pair_set(pairs).labelled:
            raise ConfigError(f"The pair set {pairs!r} has no labels to judge a ranking by. Leave out --pairs.")
        found = self._within_lists(pairs, {name: self.scores(name, pairs) for name in names})
        if found is None:
            raise InputError(_no_lists(pairs))
        return found

    def one_by_one(self, names: Sequence[str], seed: int) -> Standings:
        """Each model as `held_out` judges it."""
        each = [self._of_model(name, seed) for name in names]
        return replace(each[0], models={name: own.models[name] for name, own in zip(names, each, strict=True)})

    def compare(self, names: Sequence[str], pairs: str | None, seed: int) -> list[Row]:
        standings = self.standings(names, pairs, seed)
        log.info("Comparing on %s lists: %s", f"{standings.truth.weights.sum():,.0f}", standings.about)
        return standings.rows(seed)

    def default_decision(self, model: Model, pairs: str, scored: Columns) -> tuple[ndarray, Row]:
        """A score only orders its list, so no cut holds for all lists."""
        lists, _ = self._lists_and_authors(pairs)
        return first_of_lists(scored["score"], lists, scored["known"]), {"rule": "the first of each list"}

    def against_labels(self, name: str, pairs: str, scored: Columns, predicted: ndarray) -> Row:
        figures: Row = {"trained_on": int(scored["trained_on"].sum())}
        standings = self._within_lists(pairs, {name: scored})
        if standings is None:
            log.info("%s", _no_lists(pairs))
            return figures
        own, *others = standings.rows()
        figures["lists"] = len(standings.truth.owners)
        figures |= {key: own[key] for key in ("mrr", "mrr_low", "mrr_high", *_WITHIN_LISTS)}
        return figures | {"baselines": {row["name"]: {key: row[key] for key in _WITHIN_LISTS} for row in others}}

    def prepare_ablation(self, selection: Selection, config: Any, pairs: Sequence[str]) -> dict[str, str]:
        if pairs:
            raise ConfigError("This model draws its own lists to train on. Leave out --pairs.")
        manifest = current_manifest(self.store, selection)
        return {"graph": fingerprint(_VERSION, manifest.graph_inputs(), list(map(manifest.definition, selection)))}

    def ablate(
        self, selection: Selection, variants: Variants, configs: Sequence[Any], sources: Sequence[str]
    ) -> dict[str, Row]:
        repeats = [self.held_out(selection, variants, config, DEFAULT_SEED) for config in configs]
        entries = {name: [repeat.models[name] for repeat in repeats] for name in variants}
        entries |= {name: [ranks] for name, ranks in repeats[0].baselines.items()}
        found = repeats[0].truth.side_by_side(list(entries.values()), self.metrics, configs[0].seed)
        return dict(zip(entries, found, strict=True))

    def _of_model(self, name: str, seed: int) -> Standings:
        """A model on the test split. That may take a training, so the store keeps the ranks."""
        model = self.store.manifest.model(name)

        def measure() -> Columns:
            selection, config = self.columns_to_ablate(model), self.settings(**model.config)
            whole = {"all": list(range(len(column_names(selection))))}
            found = self.held_out(selection, whole, config, seed, model)
            truth = {key: getattr(found.truth, key) for key in ("list_of", "owners", "weights")}
            parts = {"truth": truth, "models": found.models, "baselines": found.baselines, "cohorts": found.cohorts}
            return {f"{part}.{key}": array for part, arrays in parts.items() for key, array in arrays.items()}

        asked = [model.fingerprint, seed, self.store.manifest.graph_inputs()]  # with attributes and relations
        kept = self.store.pinned().fitted("held_out_ranks", asked, _VERSION, Snapshot(), GRAPH_INPUTS, measure)

        def part(wanted: str) -> Columns:
            return {key.partition(".")[2]: array for key, array in kept.items() if key.startswith(f"{wanted}.")}

        truth, ranks = TrueItems(**part("truth")), {name: kept["models.all"]}
        return Standings(truth, ranks, part("baselines"), part("cohorts"), self.metrics, self.held_out_lists)

    def _within_lists(self, pairs: str, scored: dict[str, Columns]) -> Standings | None:
        """On the rows that no model may have trained on, in the lists that then have both labels; None if none has."""
        labels = next(iter(scored.values()))["label"]
        unseen = ~np.any([own["trained_on"] | own["known"] for own in scored.values()], axis=0)
        lists, authors = self._lists_and_authors(pairs)
        rows = np.flatnonzero(telling_rows(labels, lists, unseen))
        if not len(rows):
            return None
        _, first_rows, list_of_row = np.unique(lists[rows], return_index=True, return_inverse=True)
        is_true = labels[rows]

        def true_ranks(scores: ndarray) -> ndarray:
            return ties_within(scores[rows].astype(np.float64), list_of_row)[is_true]

        return Standings(
            TrueItems.of(list_of_row[is_true], authors[rows[first_rows]]),
            {name: true_ranks(own["score"]) for name, own in scored.items()},
            {name: true_ranks(scores) for name, scores in self.pair_baselines(pairs).items()},
            {},
            _WITHIN_LISTS,
            f"those of the pair set {pairs} that have both labels, without the rows that a model may have trained on.",
        )

    def _lists_and_authors(self, pairs: str) -> tuple[ndarray, ndarray]:
        keys, _ = FeatureReader(self.store.files, self.store.manifest, pairs, {}).in_row_order()
        return list_numbers(keys), author_groups(keys)


def _no_lists(pairs: str) -> str:
    return (
        f"No list of {pairs!r} has both a true and a false row that the model cannot have trained on, so there is no "
        "ranking to judge. Bring true rows that are new to it, each beside some false candidates: for a recommender, "
        "reads that the store does not hold; for a ranker, events after its training."
    )
