"""Negative evidence: paths that could be there and are not, and popularity or a score with no path behind it."""

import numpy as np

from citehop.jobs.views._given import ColumnOfView, given_column, split_column
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, View

_COLUMNS = {
    "missing_evidence": "How many of the three kinds of path (A-A-P, A-P-P, A-P-A-P) are absent",
    "coauthors_passed_over": "Co-authors who have not read the paper",
    "citers_unread": "Papers that cite the paper and that the author has not read",
    "references_unread": "Papers that the paper cites and that the author has not read",
    "shared_reads_shortfall": "log1p(author_reads × paper_readers) − log1p(apap)",
    "citations_shortfall": "log1p(author_reads × the paper's citations in and out) / (1 + app)",
    "popular_without_evidence": "log1p(paper_readers) × missing_evidence",
    "score_without_evidence": "The chosen score where there is no path of any kind, else 0",
}


class Params(Config):
    score: ColumnOfView = "lightgcn.lightgcn_author_pct"
    """The column, as `view.column`, that `score_without_evidence` shows."""


def declare(name: str, params: Params) -> View:
    def produce(block: Block) -> Columns:
        given = block.features
        reads, readers = given["author_reads"], given["paper_readers"]
        missing = sum((given[path] == 0).astype(np.float32) for path in ("aap", "app", "apap"))
        citations = given["paper_cited_by"] + given["paper_references"]
        return {
            "missing_evidence": np.asarray(missing),
            "coauthors_passed_over": given["author_coauthors"] - given["aap"],
            "citers_unread": given["paper_cited_by"] - given["app_fwd"],
            "references_unread": given["paper_references"] - given["app_bwd"],
            "shared_reads_shortfall": np.log1p(reads * readers) - np.log1p(given["apap"]),
            "citations_shortfall": np.log1p(reads * citations) / (1 + given["app"]),
            "popular_without_evidence": np.log1p(readers) * missing,
            "score_without_evidence": given_column(name, block, params.score) * (missing == 3),
        }

    depends = tuple(dict.fromkeys(["counts", split_column(params.score)[0]]))
    return View(name, _COLUMNS, lambda _: produce, params, uses=(), depends=depends)
