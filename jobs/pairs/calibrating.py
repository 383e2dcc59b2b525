"""The default decision of a stored model: what its scores mean for the pairs that are being scored."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.featurestore import Store
from citehop.featurestore.snapshots import Groups, Periods
from citehop.featurestore.vocabulary import encode_pairs
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import SideKeys, ViewRunner
from citehop.jobs.training.trained import load_boosters
from citehop.models.calibration import ScoredSample, lifted
from citehop.models.decision import Decision, best_fitting_cut
from citehop.models.non_edges import octaves, pair_kinds, sample_non_edges
from citehop.schemas.errors import MissingExtraError, StaleError
from citehop.schemas.graph import RELATIONS, Block, Graph
from citehop.schemas.manifest import Model
from citehop.schemas.progress import log

_SAMPLE_VERSION = "2"


class Calibrator:
    """Finds a stacker's default cut for one pair set.

    A model learns on a graph that lacks its holdout, and scores on one that has it, where every non-edge has a
    little more evidence. EM would take that for more positives, so random non-edges are scored on the same snapshot.
    """

    def __init__(self, store: Store, catalog: Catalog, model: Model, pairs: str, device: str) -> None:
        self._store, self._catalog, self._model = store, catalog, model
        self._groups = store.groups(pairs)
        self._runner = ViewRunner.for_pairs(store, pairs, device, self._groups.snapshots[0])
        # Only citehop's own holdouts are known to have random negatives.
        self.non_edges = SideKeys(self._runner, catalog, self._draw_non_edges) if model.decision.get("drawn") else None

    def cut(self, candidates: ndarray, sample: pa.Table, known: int) -> Decision:
        """The cut of highest expected F1, for the histogram of the unknown pairs' scores and a `sample` of them."""
        positives, own_negatives = self._trained
        negatives = [own_negatives]
        if (sampled := self.scored_non_edges()) is not None:
            if self._model.config["hard_negatives"]:
                negatives = [sampled, own_negatives]
            else:
                positives, negatives = lifted(positives, own_negatives, sampled), [sampled]
        wanted = _candidate_kinds(self._store, self._groups, self._runner.graph(), sample)
        if "degrees" not in self._model.files:  # degrees in today's graph are too rough to match by
            wanted = wanted[:, :0]
        return best_fitting_cut(positives, negatives, wanted, candidates, known)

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
        trained = ScoredSample(rows["score"].to_numpy(), kinds)
        is_scored = ~np.isnan(trained.scores)  # a validation by time has no score for its earliest rows
        is_telling = np.ones(len(rows), bool)
        # Early periods of the training set are like the candidates only if those have early periods too.
        flags = {"known", "stranger"} if isinstance(self._groups, Periods) else {"known", "stranger", "early"}
        for flag in flags & set(rows.column_names):
            is_telling &= ~rows[flag].to_numpy()
        return trained.preferring(labels & is_scored, is_telling), trained.preferring(~labels & is_scored, is_telling)

    def _draw_non_edges(self) -> list[Block]:
        positives, _ = self._trained
        rows, seed = self._model.metrics["rows"], self._model.config["seed"]
        return sample_non_edges(self._runner.graph(), self._store.graph(uses=()), positives.kinds, rows, seed)


def _candidate_kinds(store: Store, groups: Groups, first_graph: Graph, sample: pa.Table) -> ndarray:
    """The kinds of the sample's rows, each in its own snapshot. Cross-fitted groups are alike, so one will do."""
    author, paper = encode_pairs(store.ids, sample)
    group = groups.of_rows(sample, store.ids)
    kinds = [pair_kinds(first_graph, author, paper)[:, group == 0]]
    if isinstance(groups, Periods):
        for number, snapshot in enumerate(groups.snapshots[1:], start=1):
            kinds.append(pair_kinds(store.graph(snapshot, ()), author, paper)[:, group == number])
    return np.hstack(kinds)
