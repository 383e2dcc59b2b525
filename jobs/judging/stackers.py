"""Stackers are judged by F1, out of fold."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy import ndarray

from citehop.featurestore.features import FeatureReader, Selection, column_names
from citehop.jobs.datasets.holdouts import ensure_holdouts
from citehop.jobs.judging.judge import Columns, Judge, Row, Variants
from citehop.jobs.pairs.baselines import BASELINES, classic_baselines, single_sources
from citehop.jobs.pairs.labelled import author_groups, fold_groups, materialize_labelled, training_table
from citehop.jobs.pairs.lessons import MaskedRows, slices_of, standing_of
from citehop.jobs.pairs.scoring import decide
from citehop.models.boosters import numbered_names
from citehop.models.metrics import side_by_side
from citehop.models.stacker import train_stacker
from citehop.models.verdicts import judge
from citehop.schemas.errors import InputError
from citehop.schemas.manifest import Model
from citehop.schemas.progress import log, progress
from citehop.schemas.training import TrainConfig


class StackerJudge(Judge):
    settings = TrainConfig
    metrics = ("f1", "auc")
    quick_limits = {"folds": 3}  # noqa: RUF012

    def default_decision(self, model: Model, pairs: str, scored: Columns) -> tuple[ndarray, Row]:
        return decide(self.store, self.catalog, model, pairs, scored, device=self.device)

    def against_labels(self, name: str, pairs: str, scored: Columns, predicted: ndarray) -> Row:
        if seen := int(scored["trained_on"].sum()):
            log.info(
                "The model trained on %s of these rows; each is scored by the fold that did not see it.", f"{seen:,}"
            )
        return {"trained_on": seen, **judge(scored["label"], predicted, scored["score"], scored["known"])}

    def default_pairs(self, model: Model) -> str:
        return next(iter(model.trained_on))

    def compare(self, names: Sequence[str], pairs: str | None, seed: int) -> list[Row]:
        assert pairs is not None
        manifest, scored = self.store.manifest, {name: self.scores(name, pairs) for name in names}
        unknown = ~scored[names[0]]["known"]
        if not unknown.any():
            raise InputError(f"Every pair of {pairs!r} is in the graph already, so no model has anything to decide.")
        log.info("Comparing on the %s unknown pairs of %s.", f"{unknown.sum():,}", pairs)
        if manifest.pairs[pairs].labelled:
            rows, decisions = self._with_labels(pairs, scored, seed)
        else:
            rows, decisions = [], []
            for name in names:
                predicted, rule = self.default_decision(manifest.model(name), pairs, scored[name])
                decisions.append(predicted[unknown])
                rows.append({"name": name, "kind": "model", "positives": int(decisions[-1].sum()), **rule})
        for row, own in zip(rows, decisions, strict=True):
            for name, other in zip(names, decisions, strict=False):
                row[f"agrees_with_{name}"] = float((own == other).mean())
        return rows

    def _with_labels(self, pairs: str, scored: dict[str, Columns], seed: int) -> tuple[list[Row], list[ndarray]]:
        store, first = self.store, next(iter(scored.values()))
        labels, judged = first["label"], ~first["known"] & ~self._strangers(pairs, scored)
        if len(np.unique(labels[judged])) < 2:
            raise InputError(f"The unknown pairs of {pairs!r} all have the same label. A comparison needs both.")
        views = {view: own for name in scored for view, own in store.manifest.model(name).columns.items()}
        kinds = {
            "model": {name: columns["score"] for name, columns in scored.items()},
            "baseline": classic_baselines(store, self.catalog, [pairs]),
            "source": single_sources(store, views, [pairs], labels, judged),
        }
        named = [{"name": name, "kind": kind} for kind, some in kinds.items() for name in some]
        entries = [[scores[judged]] for some in kinds.values() for scores in some.values()]
        keys, _ = FeatureReader(store.files, store.manifest, pairs, {}).in_row_order()
        found, decisions = side_by_side(labels[judged], entries, author_groups(keys)[judged], seed)
        return [names | figures for names, figures in zip(named, found, strict=True)], decisions

    def _strangers(self, pairs: str, scored: dict[str, Columns]) -> ndarray:
        """In a set that a model trained on, the rows that `train` does not count: a stranger tells the label."""
        rows, _ = training_table(self.store, {}, [pairs])
        is_stranger = np.zeros(len(rows), bool)
        for name in scored:
            model = self.store.manifest.model(name)
            if pairs in model.trained_on:
                is_stranger |= standing_of(self.store, self.catalog, model.columns, rows).is_stranger
        if is_stranger.any():
            log.info("Leaving out %s rows with a stranger, as training does.", f"{is_stranger.sum():,}")
        return is_stranger

    def prepare_ablation(self, selection: Selection, config: TrainConfig, pairs: Sequence[str]) -> dict[str, str]:
        store, views = self.store, {**selection, **self.catalog.select(BASELINES)}
        sources = pairs or ensure_holdouts(store, config)
        materialize_labelled(store, self.catalog, views, sources, executor=self.executor, device=self.device)
        return {source: store.manifest.table_fingerprint(source, views) for source in sources}

    def ablate(
        self, selection: Selection, variants: Variants, configs: Sequence[TrainConfig], sources: Sequence[str]
    ) -> dict[str, Row]:
        store, catalog = self.store, self.catalog
        rows, values = training_table(store, selection, sources)
        labels, standing = rows["label"].to_numpy(), standing_of(store, catalog, selection, rows)
        lessons = {
            config.seed: MaskedRows(store, catalog, selection, sources[0], config.seed, self.device).lessons(
                labels, standing.weights
            )
            for config in configs
        }
        groups = fold_groups(store, rows, by_author=configs[0].group_by_author)
        slices = slices_of(store, rows, configs[0])

        @cache
        def out_of_fold(chosen: tuple[int, ...]) -> list[ndarray]:
            features, names, scores = values.take(chosen, axis=1), numbered_names(column_names(selection), chosen), []
            for config in configs:
                if (own := lessons[config.seed]) is not None:
                    own = replace(own, features=own.features.take(chosen, axis=1))
                scores.append(
                    train_stacker(features, labels, groups, names, config, standing.weights, own, slices).scores
                )
            return scores

        entries = {name: out_of_fold(tuple(variants[name])) for name in progress(variants, "ablate", unit="variants")}
        entries |= {name: [scores] for name, scores in classic_baselines(store, catalog, sources).items()}
        judged = ~standing.is_stranger & ~np.isnan(next(iter(entries.values()))[0])
        repeats = [[scores[judged] for scores in own] for own in entries.values()]
        found, _ = side_by_side(labels[judged], repeats, author_groups(rows)[judged], configs[0].seed)
        return dict(zip(entries, found, strict=True))
