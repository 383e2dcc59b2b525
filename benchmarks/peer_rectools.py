"""RecTools' two-stage ranker on a train and test file of `user item item …` lines, tuned on a tenth of the former.

RecTools needs numpy<2, so this imports nothing of citehop: run it in a venv with `rectools[catboost]`.
Its first stage is item kNN, ALS and PureSVD. Its EASE inverts a dense items × items matrix, which does not fit here.
"""

import argparse
import json
import resource
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRanker
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender
from rectools import Columns
from rectools.dataset import Dataset
from rectools.metrics import NDCG, Recall, calc_metrics
from rectools.model_selection import RandomSplitter
from rectools.models import ImplicitALSWrapperModel, ImplicitItemKNNWrapperModel, PureSVDModel
from rectools.models.ranking import (
    CandidateFeatureCollector,
    CandidateGenerator,
    CandidateRankingModel,
    CatBoostReranker,
    PerUserNegativeSampler,
)
from threadpoolctl import threadpool_limits

TOP, CANDIDATES, NEGATIVES = 20, 100, 30
METRICS = {"recall": Recall(TOP), "ndcg": NDCG(TOP, divide_by_achievable=True)}
# Each search starts from the middle value.
GRIDS = {
    "knn": {"K": [200, 800, 3200], "B": [0, 0.1, 0.25, 0.5, 0.75], "K1": [0.3, 1.2, 10]},
    "als": {"alpha": [30, 100, 300], "regularization": [30, 100, 300], "factors": [128, 256]},
    "svd": {"factors": [128, 256, 512]},
    "reranker": {"loss": ["Logloss", "QuerySoftMax"], "depth": [4, 6, 8], "iterations": [100, 300, 900]},
}


class Degrees(CandidateFeatureCollector):
    def _get_user_features(self, users, dataset, fold_info):
        return dataset.get_raw_interactions().groupby(Columns.User).size().rename("user_degree").reset_index()

    def _get_item_features(self, items, dataset, fold_info):
        return dataset.get_raw_interactions().groupby(Columns.Item).size().rename("item_degree").reset_index()


class Als(ImplicitALSWrapperModel):
    def fit(self, *arguments):
        with threadpool_limits(1, "blas"):  # as implicit advises; its own threads then take under a third of the time
            return super().fit(*arguments)


def read(path):
    lines = [np.array(line.split(), np.int64) for line in path.read_text().splitlines()]
    users = np.concatenate([np.full(len(line) - 1, line[0]) for line in lines])
    pairs = pd.DataFrame({Columns.User: users, Columns.Item: np.concatenate([line[1:] for line in lines])})
    return pairs.assign(**{Columns.Weight: 1.0, Columns.Datetime: pd.Timestamp(0)})


def first_stage(name, settings, threads):
    if name == "knn":
        return ImplicitItemKNNWrapperModel(BM25Recommender(**settings, num_threads=threads))
    if name == "als":
        als = AlternatingLeastSquares(**settings, iterations=10, random_state=0, num_threads=threads, use_gpu=False)
        return Als(als, recommend_n_threads=threads)
    return PureSVDModel(**settings, recommend_n_threads=threads)


def reranker(settings, threads):
    kind = CatBoostClassifier if settings["loss"] == "Logloss" else CatBoostRanker
    trees = {"depth": settings["depth"], "iterations": settings["iterations"], "learning_rate": 0.08}
    quiet = {"verbose": False, "allow_writing_files": False}
    return CatBoostReranker(kind(loss_function=settings["loss"], thread_count=threads, **trees, **quiet))


def two_stages(settings, threads):
    generators = [
        CandidateGenerator(first_stage(name, settings[name], threads), CANDIDATES, keep_ranks=True, keep_scores=True)
        for name in ("knn", "als", "svd")
    ]
    second = reranker(settings["reranker"], threads)
    sampler = PerUserNegativeSampler(NEGATIVES, random_state=0)
    return CandidateRankingModel(generators, RandomSplitter(0.1, random_state=0), second, sampler, Degrees())


def search(name, lists_of, truth):
    """Each setting in turn walks from the middle of its values, in either direction, while recall rises."""

    @cache
    def recall(**settings):
        found = calc_metrics(METRICS, lists_of(settings), truth)["recall"]
        print(f"  validation: {name} {settings} {found:.4f}", flush=True)
        return found

    best = {key: values[(len(values) - 1) // 2] for key, values in GRIDS[name].items()}
    for key, values in GRIDS[name].items():
        start = best[key]
        for step in (1, -1):
            at = values.index(start) + step
            while 0 <= at < len(values) and recall(**{**best, key: values[at]}) > recall(**best):
                best[key], at = values[at], at + step
            if best[key] != start:
                break
    return best


def tune(train, most_users, threads):
    rng = np.random.default_rng(0)
    is_hidden = rng.random(len(train)) < 0.1
    dataset, truth = Dataset.construct(train[~is_hidden]), train[is_hidden]
    users = rng.permutation(np.intersect1d(truth[Columns.User], dataset.user_id_map.external_ids))[:most_users]
    truth = truth[truth[Columns.User].isin(users)]
    settings = {}
    for name in ("knn", "als", "svd"):

        def lists_of(own, name=name):
            return first_stage(name, own, threads).fit(dataset).recommend(users, dataset, TOP, filter_viewed=True)

        settings[name] = search(name, lists_of, truth)
    # The first stage is fitted once, and only the reranker anew for each of its settings.
    model = two_stages(settings | {"reranker": {key: own[0] for key, own in GRIDS["reranker"].items()}}, threads)
    rows = model.get_train_with_targets_for_reranker(dataset)
    model.is_fitted = True

    def reranked(own):
        model.reranker = reranker(own, threads)
        model.reranker.fit(rows)
        return model.recommend(users, dataset, TOP, filter_viewed=True)

    return settings | {"reranker": search("reranker", reranked, truth)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with train.txt and test.txt")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tuning-users", type=int, default=4000)
    parser.add_argument("--settings", type=json.loads, help="as an earlier run printed them, to skip the tuning")
    given = parser.parse_args()
    with threadpool_limits(given.threads):
        settings = given.settings or tune(read(given.data / "train.txt"), given.tuning_users, given.threads)
        print(json.dumps(settings), flush=True)
        started, cpu_before = time.perf_counter(), time.process_time()
        dataset = Dataset.construct(read(given.data / "train.txt"))
        model = two_stages(settings, given.threads).fit(dataset)
        lists = model.recommend(dataset.user_id_map.external_ids, dataset, TOP, filter_viewed=True)
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_before
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(calc_metrics(METRICS, lists, read(given.data / "test.txt")))
    print(f"From the file to every user's list: {seconds:.0f} s, {cpu_seconds:.0f} s of CPU, {peak:.1f} GiB")


if __name__ == "__main__":
    main()
