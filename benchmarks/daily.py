"""Day after day: how steady lists stay, how soon new data is served, and how a recommender ages."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import arguments, citehop, show
from scale import generated

from citehop import jobs
from citehop.featurestore import Store
from citehop.featurestore.readers.course import course_files
from citehop.jobs.lists.ageing import change
from citehop.jobs.lists.judging import judging_split, stored_lists
from citehop.jobs.runtime.opening import writing_job
from citehop.models.topn import ranks_in, true_items


def read_papers(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False).rename(columns={"Year": "year"}).astype({"year": int})


def first_papers(store, threads):
    lists = jobs.recommend(all=True, top=1, store=store, threads=threads, to="pandas")
    return lists.set_index("author")["paper"]


def steady(given, work):
    """Ten papers of the last year arrive in a store that has a recommender."""
    papers, store = read_papers(given.data), work / "steady"
    latest = papers[(papers["year"] == papers["year"].max()) & (papers["references"] != "")]
    news = latest.sample(10, random_state=0)
    news.to_csv(work / "news.csv", index=False)
    if not store.exists():
        jobs.ingest(papers.drop(news.index), store=store, threads=given.threads)
    before = first_papers(store, given.threads)
    copy = shutil.copytree(store, work / "copy")
    common = ("--store", copy, "--threads", given.threads, "--quiet")
    ingest, listing = citehop("ingest", work / "news.csv", *common), citehop("recommend", before.index[0], *common)
    after = first_papers(copy, given.threads)
    shutil.rmtree(copy)
    changed = (after.reindex(before.index) != before).mean()
    return [{"first papers changed, %": 100 * changed, "ingest, s": ingest.seconds, "recommend, s": listing.seconds}]


def delta(given, work):
    """The generated graph gains 0.1% of each of its relations."""
    folder, rng = generated(work, given.times), np.random.default_rng(0)
    graph, added = [], []
    for relation, file in course_files(folder).items():
        if relation != "test":
            edges = pd.read_csv(file, sep=" ", header=None)
            # Each edge's ends are drawn apart, and one in ten has an id that is new.
            new = pd.DataFrame({end: rng.choice(edges[end], len(edges) // 1000) for end in edges})
            new.iloc[::10, 1] += edges[1].max() + 1
            new.to_csv(work / f"new_{relation}.txt", sep=" ", header=False, index=False)
            graph += [f"--{relation}", file]
            added += [f"--{relation}", work / f"new_{relation}.txt"]
    rows = []
    for name, inputs in {"the folder": [folder], "its three edge lists alone": graph}.items():
        common = ("--store", work / "delta", "--threads", given.threads, "--quiet")
        full, small = citehop("ingest", *inputs, *common).seconds, citehop("ingest", *added, *common).seconds
        shutil.rmtree(work / "delta")
        rows.append({"full ingest of": name, "s": full, "delta, s": small, "share": small / full})
    return rows


def ageing(given, work):
    """Recommenders of several ages list for the same year, from the same graph. The youngest has just been trained."""
    papers = read_papers(given.data)
    year = given.year or int(papers["year"].max())
    store, models, rows = Store(work / "ageing"), {}, []
    shutil.rmtree(store.path, ignore_errors=True)
    for age in sorted(given.ages, reverse=True):
        jobs.ingest(papers[papers["year"] < year - age], store=store, replace=True, threads=given.threads)
        models[age] = jobs.recommender(store=store, retrain=True, lists=given.lists, threads=given.threads).model
    changes = {age: change(store, model) for age, model in models.items()}
    # The year's papers are folded into the youngest model's text space, and then hidden.
    jobs.ingest(papers[papers["year"] == year], store=store, threads=given.threads)
    with writing_job(store, given.threads) as opened:
        split = judging_split(opened, "year", year=year)
        authors = split.authors()
        truth = split.truth[authors]
        ranks = [
            [ranks_in(stored_lists(opened, split, models[age], authors, 20)["recommender"], truth)]
            for age in sorted(models)
        ]
    for age, figures in zip(sorted(models), true_items(truth).side_by_side(ranks, ("recall@20",), 0), strict=True):
        rows.append({"years old": age, "change, %": 100 * changes[age], "lists": len(authors), **figures})
    return rows


if __name__ == "__main__":
    parser = arguments(__doc__, "a bibliography with years, such as aan's papers.csv")
    parser.add_argument(
        "--only", nargs="+", choices=["steady", "delta", "ageing"], default=["steady", "delta", "ageing"]
    )
    parser.add_argument("--times", type=float, default=10, help="the generated graph's size, in times geo's")
    parser.add_argument("--year", type=int, help="whose reads are to be found; by default the last")
    parser.add_argument("--ages", type=int, nargs="+", default=[0, 1, 2, 3, 5], help="in years of data")
    parser.add_argument("--lists", type=int, help="to train on, at most")
    parser.add_argument("--work", type=Path, help="a folder that keeps the generated graph and the trained store")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in (steady, delta, ageing):
            if part.__name__ in given.only:
                show(part(given, given.work or Path(scratch)))
