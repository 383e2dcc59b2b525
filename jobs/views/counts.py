"""Degrees, and counts of the short paths between an author and a paper.

In a path, A is an author and P a paper. A ratio whose denominator is 0 is 0.
"""

from collections.abc import Collection

from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.paths import matrix_of, parse_path, path_producer
from citehop.schemas.config import NoSettings
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, Context, Producer, View, selective_view

_PATHS = {"aap": "S R", "app_fwd": "R C", "app_bwd": "R C.T", "app": "R C.und", "apap": "R R.T R"}
_COLUMNS = {
    "author_reads": "Papers that the author has read",
    "author_coauthors": "The author's co-authors",
    "paper_readers": "Authors who have read the paper",
    "paper_cited_by": "Papers that cite the paper",
    "paper_references": "Papers that the paper cites",
    "aap": "A-A-P paths: co-authors who have read the paper",
    "aap_ratio": "aap / author_coauthors",
    "app_fwd": "A-P-P paths: the author's reads that cite the paper",
    "app_fwd_ratio": "app_fwd / paper_cited_by",
    "app_fwd_jaccard": "Jaccard index of the author's reads and the papers that cite the paper",
    "app_bwd": "A-P-P paths: the author's reads that the paper cites",
    "app_bwd_ratio": "app_bwd / paper_references",
    "app_bwd_jaccard": "Jaccard index of the author's reads and the paper's references",
    "app": "A-P-P paths: the author's reads that cite the paper or are cited by it",
    "app_ratio": "app / author_reads",
    "apap": "A-P-A-P paths: reads that the author shares with the paper's readers, summed over those readers",
    "apap_ratio": "apap / (author_reads × paper_readers)",
    "has_local_evidence": "1 if there is any A-A-P, A-P-P or A-P-A-P path, else 0",
}


Params = NoSettings


def declare(name: str, params: Params) -> View:
    return selective_view(name, _COLUMNS, _prepare, params, uses=("reads", "cites", "coauthors"))


def _prepare(context: Context, wanted: Collection[str]) -> Producer:
    graph = context.graph
    # A column is named after the path that it comes from.
    needed = {column.removesuffix("_ratio").removesuffix("_jaccard") for column in wanted}
    if "has_local_evidence" in wanted:
        needed |= {"aap", "app", "apap"}
    counted = {column: parse_path(text, "none") for column, text in _PATHS.items() if column in needed}
    count_paths = path_producer(graph, counted) if counted else lambda block: {}
    of_author = [matrix_of(graph, symbol).degrees for symbol in ("R", "S")]
    of_paper = [matrix_of(graph, symbol).degrees for symbol in ("R.T", "C.T", "C")]

    def produce(block: Block) -> Columns:
        paths = count_paths(block)
        reads, coauthors = (degree[block.author] for degree in of_author)
        readers, cited_by, references = (degree[block.paper] for degree in of_paper)
        degrees = {
            "author_reads": reads,
            "author_coauthors": coauthors,
            "paper_readers": readers,
            "paper_cited_by": cited_by,
            "paper_references": references,
        }
        formulas = {
            "aap_ratio": lambda: ratio(paths["aap"], coauthors),
            "app_fwd_ratio": lambda: ratio(paths["app_fwd"], cited_by),
            "app_fwd_jaccard": lambda: ratio(paths["app_fwd"], reads + cited_by - paths["app_fwd"]),
            "app_bwd_ratio": lambda: ratio(paths["app_bwd"], references),
            "app_bwd_jaccard": lambda: ratio(paths["app_bwd"], reads + references - paths["app_bwd"]),
            "app_ratio": lambda: ratio(paths["app"], reads),
            "apap_ratio": lambda: ratio(paths["apap"], reads * readers),
            "has_local_evidence": lambda: paths["aap"] + paths["app"] + paths["apap"] > 0,
        }
        ready = {**paths, **degrees}
        return {column: ready[column] if column in ready else formulas[column]() for column in wanted}

    return produce
