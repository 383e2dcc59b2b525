"""Who should not review a paper: recent co-authors of its authors, and people at one of its institutions.

## Conflicts

`--conflicts` leaves out two groups:

- **Recent co-authors** wrote a paper with one of its authors in the four years up to the data's latest year. For a
  stored paper, the four years up to its own year count, and all later ones. `--conflict-years` sets another span.
  Undated co-authors always count.
- **Colleagues** share an institution with the paper or with one of its authors.

Institutions come from the attribute `institutions`. An author without it has those that stand on over half of their
papers, with recent papers counting more. Of an address, the part that names a university or an institute is compared.
So `Dept. of Physics, Univ. of Bern` meets `University of Bern`, but acronyms and translations do not meet. Where an
export has no institutions, give them with `ingest --authors`, where the column may also be named `institution`,
`affiliations` or `affiliation`.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import binary, entries, row
from citehop.featurestore import Store
from citehop.models.audience.activity import Activity
from citehop.models.positives import reads_outside
from citehop.schemas.graph import Graph
from citehop.schemas.words import folded

_COLUMNS = ("institutions", "institution", "affiliations", "affiliation")
# In an address such as `Dept. of Physics, Univ. of Bern, Bern`, the part that names the institution. Best first.
_INSTITUTION_PARTS = (re.compile(r"\buniv"), re.compile(r"\b(?:inst|college|polyte|acad|hosp)"))
# The keys of what exports write where there is no institution, such as `-` or `N/A`.
_PLACEHOLDERS = {"", "n a", "na", "none", "null", "unknown", "not available", "independent", "independent researcher"}
_SPELLINGS = re.compile(r"\b(univ|inst|tech|nat)\w*|\b(?:the|of|at|and)\b")


class Conflicts:
    """Of one version of a store."""

    def __init__(self, store: Store, graph: Graph, activity: Activity) -> None:
        self._wrote, self._writers = graph.wrote, graph.wrote.T.tocsr()
        self._ages = np.nan_to_num(activity.ages)  # an undated paper may be recent
        # Co-authors that an edge list gives have no paper to date them by.
        joint = self._wrote @ self._wrote.T if "given_coauthors" in store.manifest.dataset.tables else graph.coauthors
        self._undated = reads_outside(graph.coauthors, joint) if graph.wrote.nnz else graph.coauthors
        listed = {side: _listed_institutions(store, side) for side in ("author", "paper")}
        distinct = {name for _, names in listed.values() for name in pc.unique(names).to_pylist()}
        keys = {name: _key(name) for name in distinct}
        self._columns = {key: column for column, key in enumerate(sorted(set(keys.values()) - _PLACEHOLDERS))}
        shapes = {"author": graph.n_authors, "paper": graph.n_papers}

        def matrix(side: str) -> csr_array:
            rows, names = listed[side]
            coded = names.dictionary_encode()
            by_code = np.array([self._columns.get(keys[name], -1) for name in coded.dictionary.to_pylist()], np.int64)
            columns = by_code[coded.indices.to_numpy()]
            places = rows[columns >= 0], columns[columns >= 0]
            return binary(csr_array((np.ones(len(places[0])), places), shape=(shapes[side], len(self._columns))))

        self._of_papers = matrix("paper")
        self._of_authors = _affiliations(matrix("author"), self._of_papers, binary(graph.wrote), activity.recency)
        self._members = self._of_authors.T.tocsr()

    @property
    def knows_institutions(self) -> bool:
        return bool(self._columns)

    def of(self, team: ndarray, paper: int, institutions: Sequence[str], years: int) -> ndarray:
        """The authors in conflict with a paper by this `team`. A draft brings its own `institutions`.

        Recent are the `years` up to the paper's year or the data's latest, and whatever came after them.
        """
        written = entries(self._wrote, team)[1]
        recent = written[self._ages[written] < self._ages[paper] + years]
        own = [self._columns[key] for key in map(_key, institutions) if key in self._columns]
        places = np.r_[own, row(self._of_papers, paper), entries(self._of_authors, team)[1]].astype(np.int64)
        colleagues = entries(self._members, np.unique(places))[1]
        return np.r_[entries(self._writers, recent)[1], entries(self._undated, team)[1], colleagues]


def _listed_institutions(store: Store, side: str) -> tuple[ndarray, pa.Array]:
    """Each entry of the attribute `institutions`, and the index of its author or paper."""
    file = store.manifest.dataset.tables[f"{side}s"]
    names = pq.read_schema(pa.BufferReader(store.files.read_bytes(file))).names
    column = next((name for name in _COLUMNS if name in names), None)
    if column is None:
        return np.zeros(0, np.int64), pa.array([], pa.string())
    lists = store.files.read_table(file, [column])[column].combine_chunks()
    if not pa.types.is_list(lists.type):
        lists = pc.split_pattern(lists.cast(pa.string()), ";")
    return pc.list_parent_indices(lists).to_numpy() + 1, lists.flatten()


def _affiliations(given: csr_array, of_papers: csr_array, wrote: csr_array, recency: ndarray) -> csr_array:
    """An author's own institutions if they are given; else those on over half of their papers, the late counting more.

    A paper lists its co-authors' institutions too, so one paper among several says little.
    """
    weighed = wrote.multiply(recency * (np.diff(of_papers.indptr) > 0)).tocsr()
    is_open = np.diff(given.indptr) == 0
    shares = (weighed @ of_papers).multiply((is_open / np.maximum(weighed.sum(axis=1), 1e-30))[:, None])
    return csr_array(given + (shares > 0.5))


def _key(address: str) -> str:
    """The same for one institution's addresses, however its name is abbreviated.

    >>> _key("Dept. of Physics, Univ. of Bern, Switzerland") == _key("University of Bern")
    True
    """
    parts = [folded(part) for part in address.split(",")]
    named = (part for pattern in _INSTITUTION_PARTS for part in parts if pattern.search(part))
    return " ".join(_SPELLINGS.sub(r"\1", next(named, " ".join(parts))).split())
