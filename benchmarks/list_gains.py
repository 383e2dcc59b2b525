"""Recall@20 of `topn` over several splits, by seed or by year, for each feature set.

It uses only what citehop 0.1.0 has too, so that the same command measures that release.
"""

import tempfile
import time

from measure import arguments, show

from citehop import jobs


def main():
    parser = arguments(__doc__, "what `citehop ingest` reads")
    parser.add_argument("--seeds", type=int, nargs="*", default=[], help="a random split for each")
    parser.add_argument("--years", type=int, nargs="*", default=[], help="a split that hides all from each on")
    parser.add_argument("--features", nargs="*", default=["recommend", "recommend_best"])
    given = parser.parse_args()
    splits = [{"protocol": "random", "seed": seed} for seed in given.seeds] + [{"year": year} for year in given.years]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        jobs.ingest(given.data, store=folder, threads=given.threads)
        for features in given.features:
            for split in splits:
                started = time.process_time()
                found = jobs.topn(top=[20], features=features, store=folder, threads=given.threads, **split)
                figures = {name: found[name] for name in ("authors", "recall@20", "ndcg@20")}
                figures["retrieval alone"] = found["baselines"]["retrieval"]["recall@20"]
                rows.append({"features": features, **split, **figures, "CPU s": time.process_time() - started})
                print(rows[-1], flush=True)
    show(rows)


if __name__ == "__main__":
    main()
