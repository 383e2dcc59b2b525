"""A table of pairs may bring any other columns. One that may be its time or its label is not passed over in silence.

## Other columns of pairs

Without its time a row would see the future, and without its label it would see its own read. So a job stops at a column
with an unusual name that may be either: dates such as `clicked_at`, where the data has times, or a yes and no that
tells which pairs are reads. A column that plainly describes the papers, such as the `year` beside a `title`, is passed
over.

Name the column with `--time-column` or `--label-column`, or give those options the value `none`. That also passes over
a column that only has the name of a role, such as `class`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from citehop.featurestore.files import Files
from citehop.featurestore.finder import Finder
from citehop.featurestore.readers.cells import holds_labels, says_no
from citehop.featurestore.readers.datecolumns import date_columns, varies_within
from citehop.featurestore.readers.tables import Tabular, source_name
from citehop.featurestore.snapshots import load_graph
from citehop.featurestore.timeaxis import PLAIN, load_axis
from citehop.featurestore.vocabulary import Vocabularies
from citehop.schemas.deferred import DataFrame, pd
from citehop.schemas.errors import InputError
from citehop.schemas.manifest import Manifest, Snapshot
from citehop.schemas.tables import Layout

_OWN_ANSWERS = ("known", "predicted", "has_local_evidence")  # of `score` and `export`, whose results may come back
_FEWEST_ROWS = 5  # of yes, and of no, for their agreement with the reads to be more than chance
_TELLING_GAP = 0.8  # between the share of reads among the yeses and among the noes


@dataclass(frozen=True)
class UnreadColumns:
    files: Files
    manifest: Manifest
    ids: Vocabularies
    finders: Mapping[str, Finder]
    source: Tabular
    layout: Layout

    def check(self, rows: pa.Table, others: Mapping[str, pa.Array]) -> None:
        """`rows` holds the columns that were read, by role."""
        if "time" in rows.column_names:  # its past lacks a row's own read too
            return
        if "time" not in self.layout.columns:
            self._check_for_time(rows, others)
        if "label" not in rows.column_names and "label" not in self.layout.columns:
            self._check_for_label(rows, others)

    def _check_for_time(self, rows: pa.Table, others: Mapping[str, pa.Array]) -> None:
        dates = [name for name in date_columns(others) if not _describes_papers(name, rows, others)]
        is_index_of_dates = isinstance(self.source, DataFrame) and isinstance(self.source.index, pd.DatetimeIndex)
        if not (dates or is_index_of_dates) or load_axis(self.files, self.manifest.dataset).unit == PLAIN:
            return
        if dates:
            raise InputError(
                f"{source_name(self.source)}: the column {dates[0]!r} holds dates. If each row is to see the graph as "
                "of that date, call it `time` or name it with --time-column. "
                "For the whole graph, leave it out or give --time-column none."
            )
        raise InputError(
            "The table's index holds dates. If each row is to see the graph as of that date, name the index `time`. "
            "For the whole graph, give --time-column none."
        )

    def _check_for_label(self, rows: pa.Table, others: Mapping[str, pa.Array]) -> None:
        answers = {
            name: says_no(cells, binary=True)
            for name, cells in others.items()
            if name not in _OWN_ANSWERS and _is_yes_or_no(cells)
        }
        answers = {name: is_no for name, is_no in answers.items() if min(is_no.sum(), (~is_no).sum()) >= _FEWEST_ROWS}
        if not answers:
            return
        author, paper = (self.finders[side].encode(rows[side]) for side in ("author", "paper"))
        is_read = load_graph(self.files, self.manifest, self.ids, Snapshot(), ()).has_read(author, paper)
        for name, is_no in answers.items():
            if np.abs(is_read[is_no].mean() - is_read[~is_no].mean()) >= _TELLING_GAP:
                raise InputError(
                    f"{source_name(self.source)}: the column {name!r} tells which pairs are reads, and so would "
                    "their features. If it is the label, name it with --label-column. If not, leave it out."
                )


def _is_yes_or_no(cells: pa.Array) -> bool:
    kinds = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating, pa.types.is_dictionary)
    is_plain = any(is_kind(cells.type) for is_kind in kinds) or cells.type in (pa.string(), pa.large_string())
    return is_plain and holds_labels(cells[:200]) and holds_labels(cells)


def _describes_papers(name: str, rows: pa.Table, others: Mapping[str, pa.Array]) -> bool:
    """As the `year` beside a `title` in a reading list, or a date that varies for an author but for no paper."""
    if name.lower() == "year" and "title" in map(str.lower, others):
        return True
    author, paper = (rows[side].combine_chunks() for side in ("author", "paper"))
    are_papers_repeated = 2 * len(paper.unique()) <= len(paper)
    return are_papers_repeated and varies_within(others[name], author) and not varies_within(others[name], paper)
