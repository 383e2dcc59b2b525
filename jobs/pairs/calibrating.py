"""The default decision of a stored model: what its scores mean for the pairs that are being scored.

## The decision

A stacker's score is the mean of its folds' models. A pair that is in the graph is `known` and always positive, except
that a model trained on timed pairs says of timed pairs whether they will occur again.

A score is a probability only where half of the pairs are positive, as in training. So without `--threshold` or
`--positive-rate`, citehop finds the cut from the candidates' own scores. It never reads their labels.

1. It calibrates the scores by isotonic regression, on out-of-fold positives against up to 131,072 random non-edges.
   Those are scored on the graph that the candidates see, which is denser than the training graph and lifts every score
   a little. Where it lifts them a lot, the positives are lifted alike. A model trained on your own pairs uses its own
   negatives instead, and one trained with hard negatives uses whichever fit the candidates better.
2. It estimates the share of positives among the unknown candidates, by label-shift EM. Both samples are weighed so that
   their degrees are like the candidates', who may all be active authors in a graph of idle ones. Pairs with a stranger
   are taken to have the same share. But for timed pairs, a model that was split by time expects as many positives with
   a stranger, in proportion, as its latest rows had.
3. It cuts where the expected F1 of all rows, known ones included, is highest. There is one cut for all authors.

The estimate assumes that the candidates' positives and negatives are like those of training, in another proportion.
Negatives that were picked for looking plausible make it too high. Two Kolmogorov–Smirnov distances check that, and a
notice of drift is printed if `score_misfit` is above 0.05 or `graph_misfit` above 0.07. Then train with
`--hard-negatives` or on pairs like your own, or give `--positive-rate`. `report` shows which features differ.

A score depends on its pair alone. The cut depends on all the candidates, and is rough with only a few hundred. For one
rule across several pair sets, give `--threshold`.
"""

from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.featurestore import Store
from citehop.featurestore.groups import Groups, Periods
from citehop.featurestore.vocabulary import encode_pairs
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import SideKeys, ViewRunner
from citehop.jobs.training.trained import load_boosters
from citehop.models.calibration import ScoredSample, histogram, lifted
from citehop.models.decision import Decision, Strangers, best_fitting_cut
from citehop.models.non_edges import octaves, pair_kinds, sample_non_edges
from citehop.models.strangers import known_nodes
from citehop.schemas.errors import MissingExtraError, StaleError
from citehop.schemas.graph import RELATIONS, Block
from citehop.schemas.manifest import Model
from citehop.schemas.progress import log

_SAMPLE_VERSION = "2"
_FEW_STRANGERS, _ENOUGH_OTHERS = 0.01, 100  # a share of the sample, and a number of its rows


class Calibrator:
    """Finds a stacker's default cut for one pair set.

    A model learns on a graph that lacks its holdout, and scores on one that has it, where every non-edge has a
    little more evidence. EM would take that for more positives, so random non-edges are scored on the same snapshot.
    """

    def __init__(self, store: Store, catalog: Catalog, model: Model, pairs: str, device: str) -> None:
        self._store, self._catalog, self._model = store, catalog, model
        self._groups, self._is_timed = store.groups(pairs), store.manifest.pairs[pairs].snapshot.before is not None
        self._runner = ViewRunner.for_pairs(store, pairs, device, self._groups.snapshots[0])
        # Only citehop's own holdouts are known to have random negatives.
        self.non_edges = SideKeys(self._runner, catalog, self._draw_non_edges) if model.decision.get("drawn") else None
        self.lacks_non_edges = False  # they were wanted, but a view is out of reach

    def cut(self, candidates: ndarray, sample: pa.Table, known: int) -> Decision:
        """The cut of highest expected F1, for the unknown pairs' histogram and a `sample` of them with scores."""
        positives, own_negatives = self._trained
        negatives = [own_negatives]
        if (sampled := self.scored_non_edges()) is not None:
            if self._model.config["hard_negatives"]:
                negatives = [sampled, own_negatives]
            else:
                positives, negatives = lifted(positives, own_negatives, sampled), [sampled]
        wanted, scores, is_stranger = _in_own_snapshots(self._store, self._groups, sample)
        strangers = None
        if is_stranger.sum() > _FEW_STRANGERS * len(scores) and (~is_stranger).sum() >= _ENOUGH_OTHERS:
            # Only the sample tells who is a stranger, so it stands for all the rows.
            known = round(known * len(scores) / candidates.sum())
            odds = self._model.decision.get("stranger_odds") if self._is_timed else None
            strangers = Strangers(histogram(scores[is_stranger]), odds)
            wanted, candidates = wanted[:, ~is_stranger], histogram(scores[~is_stranger])
        if "degrees" not in self._model.files:  # degrees in today's graph are too rough to match by
            wanted = wanted[:, :0]
        return best_fitting_cut(positives, negatives, wanted, candidates, known, strangers)

    def scored_non_edges(self) -> ScoredSample | None:
        """The store keeps their scores. None if they cannot be had."""
        catalog, model, non_edges = self._catalog, self._model, self.non_edges
        if non_edges is None or not non_edges.blocks:
            return None

        def fit() -> dict[str, ndarray]:
            # Each positive has one fold's score, which spreads wider than their mean. So must each non-edge.
            return {"scores": load_boosters(self._store, model).predict_in_turn(non_edges.features(model.columns))}

        uses = {use for view in catalog.with_dependencies(model.columns) for use in catalog.record(view).uses}
        try:
            context = self._runner.context(tuple(sorted({*RELATIONS, *uses})), _SAMPLE_VERSION)
            scores = context.fitted("non_edge_scores", model.fingerprint, fit)["scores"]
        except (StaleError, MissingExtraError) as error:
            log.info("The decision rests on the training pairs alone. %s", error)
            self.lacks_non_edges = True
            return None
        kinds = [pair_kinds(self._runner.graph(), block.author, block.paper) for block in non_edges.blocks]
        return ScoredSample(scores, np.hstack(kinds))

    @cached_property
    def _trained(self) -> tuple[ScoredSample, ScoredSample]:
        """The out-of-fold scores of the positives, and of the negatives."""
        store, files = self._store, self._model.files
        rows = store.files.read_table(files["oof"])
        labels = rows["label"].to_numpy() == 1
        if "degrees" in files:
            kinds = octaves(store.files.read_array(files["degrees"]))
        else:  # store format 1 did not keep them
            author, paper = encode_pairs(store.ids, rows)
            kinds = pair_kinds(self._runner.graph(), author, paper)
        # The trees that validate by time are not the model's, and their scores lie on another scale.
        trained = ScoredSample(rows["fold_score" if "fold_score" in rows.column_names else "score"].to_numpy(), kinds)
        is_telling = np.ones(len(rows), bool)
        # Early periods of the training set are like the candidates only if those have early periods too.
        flags = {"known", "stranger"} if isinstance(self._groups, Periods) else {"known", "stranger", "early"}
        for flag in flags & set(rows.column_names):
            is_telling &= ~rows[flag].to_numpy()
        return trained.preferring(labels, is_telling), trained.preferring(~labels, is_telling)

    def _draw_non_edges(self) -> list[Block]:
        positives, _ = self._trained
        rows, seed = self._model.metrics["rows"], self._model.config["seed"]
        return sample_non_edges(self._runner.graph(), self._store.graph(uses=()), positives.kinds, rows, seed)


def _in_own_snapshots(store: Store, groups: Groups, sample: pa.Table) -> tuple[ndarray, ndarray, ndarray]:
    """The sample's kinds and scores, and which rows have a stranger. Cross-fitted groups are alike, so one will do."""
    author, paper = encode_pairs(store.ids, sample)
    group = groups.of_rows(sample, store.ids)
    numbers = np.unique(group) if isinstance(groups, Periods) else [0]
    kinds, is_stranger = np.zeros((2, len(sample)), np.int32), np.zeros(len(sample), bool)
    for number in numbers:
        graph, own = store.graph(groups.snapshots[number], ["described"]), group == number
        kinds[:, own] = pair_kinds(graph, author[own], paper[own])
        is_stranger[own] = ~known_nodes(graph).hold(author[own], paper[own])
    kept = np.isin(group, numbers)
    return kinds[:, kept], sample["score"].to_numpy()[kept], is_stranger[kept]
