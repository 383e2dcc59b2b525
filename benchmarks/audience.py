"""How well `citehop audience` finds who cites a paper later, beside rules that need no training, and how fast.

The store holds the papers before `--year`. The drafts are that year's papers, and the stored papers those of the year
before. An author is right if the store knows them and they first cite the paper from `--year` on.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import arguments, milliseconds_of, show
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import citehop

TOP = 20
POOL = 300  # authors, each scored for every draft
RECORDS = """
SELECT paper::TEXT AS id, title, coalesce(abstract, '') AS abstract, year,
    (SELECT list(author::TEXT) FROM wrote WHERE wrote.paper = papers.paper) AS authors,
    coalesce((SELECT list(cited::TEXT) FROM cites WHERE citing = paper), []) AS references
FROM papers WHERE title IS NOT NULL AND year <= ? AND authors IS NOT NULL
"""


def load_records(data, folder, until):
    citehop.ingest(data, store=Path(folder, "all"), text_model="none")
    return citehop.sql(RECORDS, [until], store=Path(folder, "all"), to="pandas")


def citations(records):
    """A row for each author and a paper that they cite."""
    return records[["authors", "references", "year"]].explode("authors").explode("references").dropna()


class Task:
    """Papers × known authors: who is right, and who may not be listed."""

    def __init__(self, records, year, papers):
        self.past, self.papers = records[records.year < year], papers
        self.authors = pd.Index(sorted(set(self.past.authors.explode())))
        teams = papers[["id", "authors"]].explode("authors")
        before, ever = citations(self.past), citations(records)
        self.banned = self.marks(teams.id, teams.authors) | self.marks(before.references, before.authors)
        self.truth = self.marks(ever.references, ever.authors) & ~self.banned
        self.pool = np.random.default_rng(0).permutation(np.flatnonzero(self.truth.any(axis=0)))[:POOL]

    def marks(self, papers, authors, values=True, empty=False):
        rows, columns = pd.Index(self.papers.id).get_indexer(papers), self.authors.get_indexer(authors)
        is_known = (rows >= 0) & (columns >= 0)
        matrix = np.full((len(self.papers), len(self.authors)), empty)
        matrix[rows[is_known], columns[is_known]] = np.broadcast_to(values, len(rows))[is_known]
        return matrix

    def scores_of(self, table):
        return self.marks(table.paper.astype(str), table.author.astype(str), table.score.to_numpy(), -1.0)

    def judge(self, scores):
        """Over the papers that somebody known goes on to cite."""
        cited = self.truth.any(axis=1)
        best = np.argsort(-np.where(self.banned, -np.inf, scores)[cited], axis=1, kind="stable")[:, :TOP]
        hits, wanted = np.take_along_axis(self.truth[cited], best, axis=1), self.truth[cited].sum(axis=1)
        gains = 1 / np.log2(np.arange(TOP) + 2)
        ideal = gains.cumsum()[wanted.clip(max=TOP) - 1]
        return {f"recall@{TOP}": np.mean(hits.sum(axis=1) / wanted), f"ndcg@{TOP}": np.mean(hits @ gains / ideal)}

    def judge_by_author(self, scores):
        """How often a paper that an author cites scores above one that they do not: what an assignment needs."""
        lists = ((self.truth[~self.banned[:, own], own], scores[~self.banned[:, own], own]) for own in self.pool)
        return {"auc by author": np.mean([roc_auc_score(*own) for own in lists])}

    def rules(self):
        """Scores by activity and by text."""
        past, shape = self.past, self.truth.shape
        wrote = past[["authors"]].reset_index(drop=True).explode("authors")
        late = past[past.year >= past.year.max() - 2]
        counts = {
            "most papers": wrote.authors,
            "most papers in 3 years": late.authors.explode(),
            "most references in 3 years": citations(late).authors,
        }
        rules = {
            name: np.broadcast_to(some.value_counts().reindex(self.authors, fill_value=0).to_numpy(), shape)
            for name, some in counts.items()
        }
        texts = [some.title + " " + some.abstract for some in (past, self.papers)]
        tfidf = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit(pd.concat(texts))
        known, asked = map(tfidf.transform, texts)
        cosines, own_papers = (asked @ known.T).toarray(), wrote.groupby("authors").groups
        closest = [np.sort(cosines[:, own_papers[author]])[:, -3:] for author in self.authors]
        rules["mean of 3 closest papers"] = np.column_stack([three.mean(axis=1) for three in closest])
        rules["sum of 3 closest papers"] = np.column_stack([three.sum(axis=1) for three in closest])
        written = pd.get_dummies(wrote.authors, sparse=True).sparse.to_coo().T.astype(float) @ known[wrote.index]
        rules["cosine with all own papers"] = (asked @ normalize(written).T).toarray()
        return rules


def compare(label, task, tables):
    scores = task.rules() | {name: task.scores_of(table) for name, table in tables.items()}
    print(
        f"{label}: {task.truth.any(axis=1).sum():,} of {len(task.papers):,} are cited by {len(task.authors):,} authors"
    )
    show([{"order": name, **task.judge(own)} for name, own in scores.items()])
    return scores


def calibration(task, table):
    """Scores beside the share of those authors who did cite the paper, in however many years the data has left."""
    scores = task.scores_of(table)
    pairs = pd.DataFrame({"mean score": scores[scores >= 0], "share who cite": task.truth[scores >= 0]})
    bins = pairs.groupby(pd.cut(pairs["mean score"], [0, 0.01, 0.02, 0.05, 0.1, 0.2, 1]), observed=True)
    show(bins.mean().assign(pairs=bins.size()).to_dict("records"))


def milliseconds(request, inputs):
    request(inputs[0])
    times = milliseconds_of(request, inputs)
    return {"median ms": np.median(times), "95% ms": np.quantile(times, 0.95)}


def speed(finder, stored, drafts):
    one_by_one = [drafts[row : row + 1] for row in range(min(len(drafts), 100))]
    many = drafts.sample(1000, replace=True, random_state=0).assign(id=range(1000))
    requests = {
        "a stored paper": (finder.audience, list(stored.id[:100])),
        "a draft": (lambda draft: finder.audience(drafts=draft), one_by_one),
        "a draft, leaving out conflicts": (lambda draft: finder.audience(drafts=draft, conflicts=True), one_by_one),
        "1,000 drafts": (lambda some: finder.audience(drafts=some), [many]),
    }
    show([{"request": name, **milliseconds(*request)} for name, request in requests.items()])


def main():
    parser = arguments(__doc__, "a bibliography with years and references")
    parser.add_argument("--year", type=int, required=True)
    parser.add_argument("--until", type=int, default=9999, help="leave out later papers, to choose settings")
    parser.add_argument("--part", choices=["accuracy", "no-references", "speed"], action="append")
    given = parser.parse_args()
    parts = given.part or ["accuracy", "no-references", "speed"]
    with tempfile.TemporaryDirectory() as folder:
        records, year = load_records(given.data, folder, given.until), given.year
        past = records[records.year < year]
        drafts, stored = records[records.year == year], records[records.year == year - 1]
        task, bare = Task(records, year, drafts), drafts.drop(columns="references")
        anonymous = bare.drop(columns="authors")
        # Authors who are not given cannot be left out, so a few more are asked for.
        ask = {"top": TOP + 10, "to": "pandas"}
        if {"accuracy", "speed"} & set(parts):
            citehop.ingest(past, store=Path(folder, "past"), text_model="none")
            started = time.perf_counter()
            finder = citehop.audience_finder(store=Path(folder, "past"), threads=given.threads)
            print(f"Trained and loaded in {time.perf_counter() - started:.1f} s\n")
        if "accuracy" in parts:
            forms = {"citehop": drafts, "citehop, no references given": bare, "citehop, text alone": anonymous}
            tables = {name: finder.audience(drafts=some, **ask) for name, some in forms.items()}
            compare("Drafts", task, tables)
            calibration(task, tables["citehop"])
            compare("Stored papers", Task(records, year, stored), {"citehop": finder.audience(stored.id, **ask)})
        if "speed" in parts:
            speed(finder, stored, drafts)
        if "no-references" in parts:
            citehop.ingest(past.drop(columns="references"), store=Path(folder, "bare"), text_model="none")
            finder = citehop.audience_finder(store=Path(folder, "bare"))
            forms = {"citehop": bare, "citehop, text alone": anonymous}
            tables = {name: finder.audience(drafts=some, **ask) for name, some in forms.items()}
            scores = compare("Drafts, with no references in the store", task, tables)
            pool = {"pool": list(task.authors[task.pool]), "top": POOL}
            pooled = {name: task.scores_of(finder.audience(drafts=some, **pool)) for name, some in forms.items()}
            pooled = {"mean of 3 closest papers": scores["mean of 3 closest papers"], **pooled}
            show([{"a pool, scored in full": name, **task.judge_by_author(own)} for name, own in pooled.items()])


if __name__ == "__main__":
    main()
